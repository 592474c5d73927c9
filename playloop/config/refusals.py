"""Refuse settings that do not exist, would be ignored, or do not fit a saved run."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from playloop.config.flags import Catalogue, Given, SettingError, normalize
from playloop.config.selection import Selection, owners
from playloop.plugins.errors import UserError

Values = Mapping[str, Any]

# These choose the game, the agent and the run, and with them the preset.
_BEFORE_PRESETS = {
    *("game", "map_name", "backend", "preset", "agent_mode", "config"),
    *("model_name", "machine", "output_dir", "checkpoint_path", "if_output_exists", "init_from"),
}


@contextlib.contextmanager
def naming_files(given: Sequence[Given]) -> Iterator[None]:
    """Where a file gave the setting that is refused, name that file and its key."""
    try:
        yield
    except SettingError as error:
        origins = []
        for setting in error.settings:
            spellings = set(map(normalize, (setting.name, *setting.aliases)))
            in_force = [item for item in given if item.spelling in spellings][-1:]
            origins += [item.origin for item in in_force if item.is_from_file]
        if not origins:
            raise UserError(str(error)) from error.__cause__
        if len(error.settings) == 1:
            raise UserError(f"{origins[0]}: {error}") from None
        raise UserError(f"{error} Related settings come from {', '.join(origins)}.") from None


def refuse_unknown(given: Iterable[Given], catalogue: Catalogue, selection: Selection | None = None) -> None:
    for item in given:
        if item in catalogue:
            continue
        if places := owners(item, selection):
            raise UserError(
                f"{item.origin} would be ignored here: it is for {' or '.join(places)}. Leave it out."
            )
        suggestion = catalogue.suggest(item)
        dashes = "" if item.is_from_file else "--"
        advice = f"Did you mean {dashes}{suggestion}?" if suggestion else "--help lists the settings."
        fault = f"{item.origin} is no setting" if item.is_from_file else f"Unknown setting {item.origin}"
        raise UserError(f"{fault}. {advice}")


def refuse_nonexistent(
    given: Iterable[Given], catalogue: Catalogue, selection: Selection | None = None
) -> None:
    """Refuse only what is a setting nowhere."""
    strays = [item for item in given if item not in catalogue and not owners(item, selection)]
    refuse_unknown(strays, catalogue, selection)


def refuse_choosing(preset: Iterable[Given], catalogue: Catalogue) -> None:
    for item in preset:
        for name in catalogue.read([item]).keys() & _BEFORE_PRESETS:
            raise UserError(
                f"{item.origin} would be ignored, since it is needed before that is read. Give it as --{name}."
            )


def refuse_ignored(catalogue: Catalogue, values: Values, changed: Iterable[str]) -> None:
    for name in changed:
        if values[name] is not None and (unmet := catalogue.settings[name].unmet_need(values)):
            problem = f"--{name} would be ignored: it needs {unmet}. Change that, or leave it out."
            raise SettingError(problem, catalogue.settings[name])


def refuse_changes(names: Iterable[str], saved: Values, typed: Values, problem: str, fix: str) -> None:
    changes = [
        f"{name} is {saved[name]} there, not {typed[name]}"
        for name in names
        if name in saved and name in typed and saved[name] != typed[name]
    ]
    if changes:
        raise UserError(f"{problem}: {'; '.join(changes)}. {fix}")
