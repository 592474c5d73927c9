"""The check command: hold a plugin to the contract, on each of its maps."""

from collections.abc import Iterator
from typing import Any

from playloop import failures
from playloop.authoring import play_checks, spec_checks
from playloop.authoring.settings import CheckSettings
from playloop.commands import COMMANDS
from playloop.config import Config, resolve
from playloop.flags import Given
from playloop.players import on_host
from playloop.plugins.contract import JaxGame
from playloop.plugins.errors import RunError, UserError


def check(config: Config) -> dict[str, Any]:
    selected, problems = config.selected, []
    maps = [selected.choice.map_name]
    if "map_name" not in config.typed:
        maps = [name for name in selected.plugin.maps if name in maps or _is_offered(config.typed, name)]
    for map_name in maps:
        found = list(dict.fromkeys(_guarded(_faults(config.typed | {"map_name": map_name}))))
        print(f"{map_name} on {selected.backend.label}: {'broken' if found else 'keeps the contract'}.")
        for problem in found:
            print(f"  {problem}")
        problems += [f"{map_name}: {problem}" for problem in found]
    return {
        "game": selected.plugin.name,
        "backend": selected.choice.backend,
        "maps": maps,
        "problems": problems,
    }


def _is_offered(typed: dict[str, Any], map_name: str) -> bool:
    """A backend may refuse some of its game's maps, with a reason."""
    try:
        _resolve("check", typed | {"map_name": map_name}).build_game(1, evaluation=False)
    except UserError as error:
        print(f"{map_name}: not checked. {error}")
        return False
    except Exception:  # The check itself will name it.
        pass
    return True


def _guarded(faults: Iterator[str]) -> Iterator[str]:
    """A game that raises has one more fault, and the last that can be found."""
    try:
        yield from faults
    except Exception as error:
        known = error if isinstance(error, UserError | RunError) else failures.explained(error)
        yield str(known or f"{type(error).__name__}: {error}")


def _faults(typed: dict[str, Any]) -> Iterator[str]:
    config = _resolve("check", typed)
    settings, seed = config.section(CheckSettings), config.values["seed"]
    for preset in ("fast", "reference"):
        chosen = {name: config.values[name] for name in ("game", "map_name", "backend")}
        _resolve("train", chosen | {"preset": preset})

    game = config.build_game(settings.n_envs, evaluation=False)
    if config.build_game(settings.n_envs, evaluation=True).spec != game.spec:
        yield "The spec changes with launch.evaluation, so trained weights would not fit. Keep it the same."
    # Each stage relies on the one before it.
    faults = list(spec_checks.faults(game.spec))
    if isinstance(game, JaxGame) and not faults:
        from playloop.authoring import jax_checks

        faults = list(jax_checks.faults(game))
    yield from faults or play_checks.faults(on_host(game, settings.n_envs, seed), settings.n_steps, seed)


def _resolve(word: str, values: dict[str, Any]) -> Config:
    given = [Given(name.lower(), value, f"--{name}") for name, value in values.items()]
    return resolve(COMMANDS[word], given, find_source=False)
