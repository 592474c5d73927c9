"""Settle every setting of a command: flags over a file, over a saved run, over the preset."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from playloop import flags, sources, trust
from playloop.agents.levels.settings import RECIPES
from playloop.agents.settings import AGENTS
from playloop.commands import COMMANDS, CommandSpec
from playloop.flags import Catalogue, Given
from playloop.plugins import registry
from playloop.plugins.contract import Game
from playloop.plugins.errors import UserError, match
from playloop.plugins.plugin import Backend, Choice, Launch, Plugin
from playloop.plugins.settings import declared
from playloop.settings import PlaySettings, TrainSettings, WatchSettings

Section = TypeVar("Section")
Values = dict[str, Any]


@dataclass(frozen=True)
class Selection:
    """The game, and the choices that decide which other settings exist."""

    game: str
    plugin: Plugin
    choice: Choice

    @property
    def backend(self) -> Backend:
        return self.plugin.backends[self.choice.backend]

    def sections(self, command: CommandSpec) -> tuple[type, ...]:
        agent = (AGENTS[self.choice.agent_mode].settings,) if TrainSettings in command.sections else ()
        return (*command.sections, *agent, self.plugin.settings, self.backend.settings)

    def catalogue(self, command: CommandSpec) -> Catalogue:
        return Catalogue(self.sections(command), {**command.aliases, **self.plugin.aliases})

    def values(self) -> Values:
        return {"game": self.game, **dataclasses.asdict(self.choice)}


@dataclass(frozen=True)
class Config:
    """A command's settings, checked and complete."""

    catalogue: Catalogue
    values: Values
    typed: Values  # Those that the user gave.
    selection: Selection | None = None
    source: sources.Source | None = None  # The run or weights that the command goes on from.

    def section(self, settings_class: type[Section]) -> Section:
        return settings_class(**{name: self.values[name] for name in declared(settings_class)})

    @property
    def selected(self) -> Selection:
        assert self.selection is not None
        return self.selection

    @property
    def remembered(self) -> Values:
        """What a run stores."""
        return {
            name: self.values[name] for name, setting in self.catalogue.settings.items() if setting.remembered
        }

    @property
    def title(self) -> str:
        """The map and its backend, for every message that gives a score."""
        return f"{self.selected.choice.map_name} on {self.selected.backend.label}"

    def build_game(self, n_envs: int, evaluation: bool) -> Game:
        selected = self.selected
        settings: tuple[Any, Any] = (
            self.section(selected.plugin.settings),
            self.section(selected.backend.settings),
        )
        launch = Launch(selected.choice.map_name, *settings, n_envs, self.values["seed"], evaluation)
        return registry.build(selected.plugin, selected.choice.backend, launch)


def resolve(command: CommandSpec, given: list[Given], find_source: bool = True) -> Config:
    """Check everything that can be checked without importing JAX or TensorFlow."""
    catalogue = Catalogue(command.sections, command.aliases)
    file_name = catalogue.read(given).get("config")
    layers = [flags.from_file(Path(file_name)) if file_name else [], given]
    early = _merge(catalogue, *map(catalogue.read, layers))
    if PlaySettings not in command.sections:
        _refuse_unknown(layers[0] + given, catalogue, None)
        return Config(catalogue, _merge(catalogue, _defaults(catalogue), early), early)

    training = TrainSettings in command.sections
    trust.approve(early)
    try:
        source = sources.find(early, training) if find_source else None
    except UserError:
        # A slip in --pretrained is better named than the missing run that it leads to.
        _refuse_unknown([item for item in given if not _owners(item)], catalogue, None)
        raise
    saved = _inherited(source.settings, early, training) if source else {}
    selection = select(saved | early)
    catalogue = selection.catalogue(command)
    _refuse_unknown(layers[0] + given, catalogue, selection)
    typed = _merge(catalogue, *(_with_recipe(catalogue.read(layer)) for layer in layers))
    typed |= {name: value for name, value in selection.values().items() if name in typed}
    if source and source.variants:
        source = source.variant_for(typed)
        saved = _inherited(source.settings, early, training)

    preset = _preset(selection, catalogue, training)
    saved = _known(catalogue, saved, "The saved setting")
    # Text could name a command to launch, and loading a run must execute nothing that it chose.
    for name in declared(selection.backend.settings):
        if isinstance(saved.get(name), str | tuple | dict):
            del saved[name]
    if training and source:
        _refuse_changes(catalogue, saved, typed)
    values = _merge(catalogue, _defaults(catalogue), preset, saved, typed) | selection.values()
    if (
        values.get("curriculum") == "none"
        and "curriculum" not in typed
        and typed.keys() & RECIPES["dr"].keys()
    ):
        values["curriculum"] = "custom"
    _refuse_ignored(catalogue, values, typed)
    config = Config(catalogue, values, typed, selection, source)
    for section in selection.sections(command):
        config.section(section)
    return config


def select(values: Mapping[str, Any]) -> Selection:
    game, map_name = values.get("game"), values.get("map_name")
    if game is None:
        game = registry.DEFAULT_GAME if map_name is None else registry.owner(map_name)
    plugin = registry.find(game)
    preset = values.get("preset", "fast")
    map_name = map_name or plugin.default_maps.get(preset, plugin.maps[0])
    choice = Choice(
        preset=preset,
        map_name=match(f"{plugin.name} map", map_name, plugin.maps),
        backend=match(
            f"{plugin.name} backend", values.get("backend") or next(iter(plugin.backends)), plugin.backends
        ),
        agent_mode=match("agent mode", values.get("agent_mode") or plugin.agent_mode, AGENTS),
    )
    return Selection(registry.canonical(game), plugin, choice)


def _inherited(saved: Values, early: Values, training: bool) -> Values:
    """What a command takes from a run. Playing takes only what the weights depend on."""
    if training:
        inherited = saved
    else:
        of_training = {*declared(TrainSettings), *declared(WatchSettings), "seed"}
        inherited = {name: value for name, value in saved.items() if name not in of_training}
    if (
        "game" in early
        and registry.canonical(early["game"]) != saved["game"]
        and not registry.is_file(early["game"])
    ):
        raise UserError(
            f"Those weights were trained on {saved['game']}, not {early['game']}. Choose another run."
        )
    trust.require({name: value for name, value in inherited.items() if name not in early})
    return inherited


def _preset(selection: Selection, catalogue: Catalogue, training: bool) -> Values:
    """The preset's values for the settings in `catalogue`. A game file may use any spelling of them."""
    origin = f"The preset of {selection.game}:"
    given = [
        Given(flags.normalize(name), value, f"{origin} {name}")
        for name, value in selection.plugin.preset(selection.choice).items()
    ]
    for_training = selection.catalogue(COMMANDS["train"])
    strays = [item for item in given if item not in for_training and not _owners(item, selection)]
    _refuse_unknown(strays, for_training, selection)
    values = _with_recipe(_merge(catalogue, *(catalogue.read([item]) for item in given)))
    return {name: value for name, value in values.items() if training or name not in declared(WatchSettings)}


def _with_recipe(values: Values) -> Values:
    return RECIPES.get(values.get("curriculum", ""), {}) | values


def _defaults(catalogue: Catalogue) -> Values:
    return {name: setting.default for name, setting in catalogue.settings.items()}


def _known(catalogue: Catalogue, values: Values, origin: str) -> Values:
    settings = catalogue.settings
    return {
        name: settings[name].read(value, f"{origin} {name}")
        for name, value in values.items()
        if name in settings
    }


def _merge(catalogue: Catalogue, *layers: Values) -> Values:
    """Later layers win. Tables merge by key, and a setting displaces the others of its group."""
    merged: Values = {}
    for layer in layers:
        groups = {catalogue.settings[name].group for name in layer} - {None}
        for name in merged:
            setting = catalogue.settings[name]
            if setting.group in groups:
                merged[name] = None if setting.is_optional else setting.default
        for name, value in layer.items():
            merged[name] = merged.get(name, {}) | value if isinstance(value, dict) else value
    return merged


def _refuse_unknown(given: list[Given], catalogue: Catalogue, selection: Selection | None) -> None:
    for item in given:
        if item in catalogue:
            continue
        if owners := _owners(item, selection):
            raise UserError(
                f"{item.origin} would be ignored here: it is for {' or '.join(owners)}. Leave it out."
            )
        suggestion = catalogue.suggest(item)
        advice = f"Did you mean --{suggestion}?" if suggestion else "--help lists the settings."
        raise UserError(f"Unknown setting {item.origin}. {advice}")


def _owners(item: Given, selection: Selection | None = None) -> list[str]:
    """Where a setting does apply."""
    places = {
        f"the {word} command": Catalogue(spec.sections, spec.aliases) for word, spec in COMMANDS.items()
    }
    places |= {
        f"training with --agent_mode {mode}": Catalogue([agent.settings]) for mode, agent in AGENTS.items()
    }
    plugins = registry.available() | ({selection.game: selection.plugin} if selection else {})
    for game, plugin in plugins.items():
        places[f"--game {game}"] = Catalogue([plugin.settings])
        for name, backend in plugin.backends.items():
            places[f"--game {game} --backend {name}"] = Catalogue([backend.settings])
    aliased = [
        f"training --game {game}" for game, plugin in plugins.items() if item.spelling in plugin.aliases
    ]
    return [place for place, catalogue in places.items() if item in catalogue] or aliased


def _refuse_changes(catalogue: Catalogue, saved: Values, typed: Values) -> None:
    changes = [
        f"{name} is {saved[name]} there, not {value}"
        for name, value in typed.items()
        if catalogue.settings[name].fixed
        and name in saved
        and saved[name] != value
        # A game's file may have moved. The specs are checked when the weights load.
        and not (name == "game" and registry.is_file(value))
    ]
    if changes:
        raise UserError(
            f"The run cannot continue with other settings: {'; '.join(changes)}. "
            "Leave those out, or start a new run with --init_from."
        )


def _refuse_ignored(catalogue: Catalogue, values: Values, typed: Values) -> None:
    for name, value in typed.items():
        setting = catalogue.settings[name]
        if value is not None and (unmet := setting.unmet_need(values)):
            raise UserError(f"--{name} would be ignored: it needs {unmet}. Set that too, or leave it out.")
