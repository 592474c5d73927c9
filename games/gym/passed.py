"""Names for the environments, classes and functions that a program passes as `game=`. Needs no Gymnasium.

Settings are text, so such a game is called `gym:@NAME`, and this process keeps what the name stands for.
"""

import inspect
import re
import sys
from pathlib import Path
from typing import Any

_LATEST: dict[str, Any] = {}


def name_of(thing: Any) -> str:
    """What `--game` says for it. Another process can find a module's own class or function by that name."""
    if (module := importable_module(thing)) is not None:
        return f"gym:{module}:{thing.__name__}"
    name = "@" + (re.sub(r"[^\w./-]", "", _title(thing)) or "game")
    _LATEST[name] = thing
    return f"gym:{name}"


def latest(name: str) -> Any:
    return _LATEST.get(name)


def importable_module(thing: Any) -> str | None:
    """The module in which another process would find this class or function, if there is one."""
    if not (inspect.isclass(thing) or inspect.isfunction(thing)) or thing.__module__ == "__main__":
        return None
    module = sys.modules.get(thing.__module__)
    if getattr(module, thing.__qualname__, None) is not thing or not (
        file := getattr(module, "__file__", None)
    ):
        return None
    # The name of a file that was loaded by its path does not lead to it.
    parts, names = Path(file).with_suffix("").parts, tuple(thing.__module__.split("."))
    parts = parts[:-1] if parts[-1] == "__init__" else parts
    root, folders = Path(*parts[: -len(names)]).resolve(), {Path(folder).resolve() for folder in sys.path}
    return thing.__module__ if parts[-len(names) :] == names and root in folders else None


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
