"""The check command: hold a plugin to the contract, on each of its maps."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from playloop.authoring import play_checks, spec_checks
from playloop.authoring.settings import CheckSettings
from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import Config, resolve
from playloop.config.selection import Selection
from playloop.play.players import on_host
from playloop.plugins.contract import JaxGame
from playloop.plugins.errors import UserError, wants_traceback
from playloop.plugins.specs import SpecError
from playloop.system import failures


class _NotOfferedError(Exception):
    """A backend may refuse some of its game's maps, with a reason."""


def check(config: Config) -> dict[str, Any]:
    selected, maps, problems = config.selected, [], []
    chosen = selected.choice.map_name
    for map_name in [chosen] if "map_name" in config.typed else selected.plugin.maps:
        try:
            faults = _faults(config, map_name, may_refuse=map_name != chosen)
            found = list(dict.fromkeys(_guarded(faults)))
        except _NotOfferedError as reason:
            print(f"{map_name}: not checked. {reason}")
            continue
        maps.append(map_name)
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


def _guarded(faults: Iterator[str]) -> Iterator[str]:
    """A game that raises has one more fault, and the last that can be found."""
    try:
        yield from faults
    except _NotOfferedError:
        raise
    except Exception as error:
        explanation = failures.explained(error)
        if explanation is None and wants_traceback():
            raise
        yield str(explanation or f"{type(error).__name__}: {error}")


def _faults(asked: Config, map_name: str, may_refuse: bool) -> Iterator[str]:
    _read_presets(asked.selected, map_name)
    try:
        config = _resolve("check", asked.typed | {"map_name": map_name})
        game = config.build_game(config.section(CheckSettings).n_envs, evaluation=False)
    except UserError as error:
        if may_refuse and not isinstance(error, SpecError):
            raise _NotOfferedError(error) from None
        raise
    settings, seed = config.section(CheckSettings), config.seed
    if config.build_game(settings.n_envs, evaluation=True).spec != game.spec:
        yield "The spec changes with launch.evaluation, so trained weights would not fit. Keep it the same."
    # Each stage relies on the one before it.
    faults = list(spec_checks.faults(game.spec))
    if isinstance(game, JaxGame) and not faults:
        from playloop.authoring import jax_checks

        faults = list(jax_checks.faults(game))
    yield from faults or play_checks.faults(on_host(game, settings.n_envs, seed), settings.n_steps, seed)


def _read_presets(selected: Selection, map_name: str) -> None:
    """Raises what training would, for each preset that the game does not itself refuse."""
    for preset in ("fast", "reference"):
        choice = replace(selected.choice, preset=preset, map_name=map_name)
        try:
            selected.plugin.preset(choice)
        except UserError:
            continue
        _resolve("train", replace(selected, choice=choice).values())


def _resolve(word: str, values: dict[str, Any]) -> Config:
    return resolve(COMMANDS[word], flags.from_values(values, "--"), find_source=False)
