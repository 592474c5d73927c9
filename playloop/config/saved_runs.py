"""Which settings a command takes from the run or the weights that it starts from, and which it may not change."""

from dataclasses import MISSING
from typing import Any

from playloop.config import refusals, trust
from playloop.config.flags import Catalogue
from playloop.config.selection import Selection
from playloop.config.settings import PlaySettings, TrainSettings
from playloop.config.source import Purpose, Source
from playloop.models.settings import NetworkSettings
from playloop.plugins import registry
from playloop.plugins.errors import UserError
from playloop.plugins.settings import Setting, declared
from playloop.system.environment import say

Values = dict[str, Any]


def inherited(source: Source | None, early: Values) -> Values:
    """A run's settings, if they are for this game and name no code that the user has not."""
    if source is None:
        return {}
    saved = dict(source.settings)
    # These are used before the rest can be read.
    for name, setting in (declared(PlaySettings) | declared(TrainSettings)).items():
        if setting.fixed and name in saved:
            saved[name] = _read_saved(setting, source)
    saved["game"] = str(saved["game"])
    game = registry.canonical(early["game"]) if early.get("game") else saved["game"]
    # A game's file may have moved. The specs are checked when the weights load.
    if game != saved["game"] and registry.may_be_renamed(game, saved["game"]):
        saved.pop("map_name", None)
        saved["game"] = game
    elif game != saved["game"] and not (registry.is_file(game) and registry.is_file(saved["game"])):
        if source.purpose != "start":
            raise UserError(f"Those weights were trained on {saved['game']}, not {game}. Choose another run.")
        saved = {name: saved[name] for name in declared(NetworkSettings) if name in saved}
    trust.require({name: value for name, value in saved.items() if name not in early})
    return saved


def restored(source: Source | None, early: Values, catalogue: Catalogue, selection: Selection) -> Values:
    if source is None:
        return {}
    of_weights = declared(NetworkSettings) | declared(selection.plugin.settings)
    of_backend = declared(selection.backend.settings)

    def is_taken(name: str) -> bool:
        setting = catalogue.settings.get(name)
        if setting is None or not setting.remembered:
            return False
        # A backend's text could be a command to launch, and opening a run must never execute one.
        if name in of_backend:
            return source.purpose != "start" and not setting.holds_text
        if source.purpose == "continue":
            return True
        if setting.replaces_map and early.get("map_name"):
            return False
        return name in of_weights and (source.purpose == "play" or setting.fixed)

    former = {
        name: setting.formerly
        for name, setting in catalogue.settings.items()
        if setting.formerly is not MISSING and name not in source.settings and is_taken(name)
    }
    return former | {
        name: _read_saved(catalogue.settings[name], source)
        for name in inherited(source, early)
        if is_taken(name)
    }


def mention_lost_text(source: Source, selection: Selection, values: Values, typed: Values) -> None:
    for name, setting in declared(selection.backend.settings).items():
        is_left = setting.holds_text and name in source.settings and name not in typed
        if is_left and _read_saved(setting, source) != values[name]:
            say(f"The run had another --{name}, which is not restored. Give it again if it is needed.")


def _read_saved(setting: Setting, source: Source) -> Any:
    return setting.read(source.settings[setting.name], f"{source.path}: the saved setting {setting.name}")


def refuse_another_agent(source: Source, typed: Values) -> None:
    """An agent given as code is let through, since its file may have moved."""
    if ":" not in str(typed.get("agent_mode")):
        problem = "The weights are another agent's"
        refusals.refuse_changes(["agent_mode"], source.settings, typed, problem, "Leave that out.")


def refuse_misfits(purpose: Purpose, catalogue: Catalogue, saved: Values, typed: Values) -> None:
    """Refuse to change what the run or the weights depend on. A file of code may have moved."""
    moved = {name for name, _ in trust.code(typed)} & {name for name, _ in trust.code(saved)}
    if purpose == "continue":
        fixed = [name for name, setting in catalogue.settings.items() if setting.fixed and name not in moved]
        # Without a curriculum, the next saves would drop the level buffer.
        fixed += ["curriculum"] * (typed.get("curriculum") == "none")
        fix = "Leave those out, or start a new run with --init_from."
        refusals.refuse_changes(fixed, saved, typed, "The run cannot continue with other settings", fix)
    else:
        network = [name for name in declared(NetworkSettings) if name not in moved]
        refusals.refuse_changes(
            network, saved, typed, "The weights are for another network", "Leave those out."
        )
