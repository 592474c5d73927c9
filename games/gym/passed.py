"""Names for the environments, classes and functions that a program passes as `game=`. Needs no Gymnasium.

Settings are text, so such a game is called `gym:@NAME`, and this process keeps what the name stands for.
"""

import inspect
import re
import sys
from typing import Any

from playloop.plugins.passed import importable_module, note_new_game

_LATEST: dict[str, Any] = {}


def name_of(thing: Any) -> str:
    """What `--game` says for it. Another process can find a module's own class or function by that name."""
    if (module := importable_module(thing)) is not None:
        return f"gym:{module}:{thing.__name__}"
    name = "@" + (re.sub(r"[^\w./-]", "", _title(thing)) or "game")
    if _LATEST.get(name) is not thing and not is_id(name):
        note_new_game(f"gym:{name}")
    _LATEST[name] = thing
    return f"gym:{name}"


def latest(name: str) -> Any:
    return _LATEST.get(name)


def is_id(name: str) -> bool:
    return bool(re.search(r"-v\d+$", name))


def _title(thing: Any) -> str:
    """An environment goes by its id only if that id makes the same one, since a later command will make it."""
    if not hasattr(thing, "unwrapped") or inspect.isclass(thing):
        function = getattr(thing, "func", thing)
        return str(getattr(function, "__name__", type(function).__name__)).replace("<lambda>", "game")
    spec = getattr(thing, "spec", None)
    if spec and (registered := sys.modules["gymnasium"].registry.get(spec.id)):
        options = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
        ours = options, spec.max_episode_steps, spec.additional_wrappers
        # Atari's id stands for the preprocessed game.
        is_same = repr(ours) == repr(
            (registered.kwargs, registered.max_episode_steps, registered.additional_wrappers)
        )
        if is_same and "ale_py" not in str(spec.entry_point):
            return spec.id
    return type(getattr(thing.unwrapped, "envs", [thing])[0].unwrapped).__name__
