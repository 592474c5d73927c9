"""Settle every setting of a command: flags over a file, over a saved run, over the preset."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from playloop.agents import registry as agents
from playloop.config import flags, general, presets, refusals, saved_runs, trust
from playloop.config.commands import COMMANDS, CommandSpec
from playloop.config.flags import Catalogue, Given
from playloop.config.selection import Selection, select
from playloop.config.settings import PlaySettings, RunSettings, TrainSettings
from playloop.config.source import Source
from playloop.models.settings import NetworkSettings
from playloop.plugins import registry
from playloop.plugins.contract import Game
from playloop.plugins.errors import RunError, UserError
from playloop.plugins.plugin import Launch
from playloop.plugins.settings import Setting, declared
from playloop.system.environment import say

Section = TypeVar("Section")
Values = dict[str, Any]


@dataclass(frozen=True)
class Config:
    """A command's settings, checked and complete."""

    catalogue: Catalogue
    values: Values
    typed: Values  # Those that the user gave.
    selection: Selection | None = None
    source: Source | None = None  # The run or weights that the command goes on from.
    changed: tuple[str, ...] = ()  # The typed settings that differ from what they would have been.
    given: tuple[list[Given], ...] = ()  # As they came, in layers of which the last wins.

    def section(self, settings_class: type[Section]) -> Section:
        return settings_class(**{name: self.values[name] for name in declared(settings_class)})

    def value_of(self, setting: Setting) -> Any:
        """For code that goes through every setting. Code that reads one takes it from its `section`."""
        return self.values[setting.name]

    def replaced(self, **values: Any) -> "Config":
        """With other values for these settings, which are not checked again."""
        return replace(self, values=self.values | values)

    def refuse_ignored(self, **values: Any) -> None:
        """Refuse what the user set in vain, now that these `auto` settings have become definite."""
        refusals.refuse_ignored(self.catalogue, self.values | values, self.changed)

    @property
    def seed(self) -> int:
        return self.values["seed"]

    @property
    def output_dir(self) -> Path:
        return Path(self.values["output_dir"])

    @property
    def models_folder(self) -> Path:
        return Path(self.values.get("checkpoint_path") or self.output_dir / "models")

    @property
    def summaries_folder(self) -> Path:
        return Path(self.values.get("summary_path") or self.output_dir / "summaries")

    @property
    def run_name(self) -> str | None:
        """--model_name with the label of --machine. A name that already holds the label keeps it."""
        name, machine = self.values.get("model_name"), self.values.get("machine")
        return f"{name}-{machine}" if name and machine and f"-{machine}-" not in f"{name}-" else name

    @property
    def curriculum(self) -> str | None:
        """The agent's level curriculum, if it has one."""
        return None if (name := self.values.get("curriculum", "none")) == "none" else name

    @property
    def demonstrations(self) -> Path | None:
        """The recording that the agent learns from, if it has one."""
        return Path(path) if (path := self.values.get("demonstrations")) else None

    @property
    def schedules_follow_clock(self) -> bool:
        """Whether --max_minutes is the only length that the user gave. A continued run goes by steps alone."""
        lengths = (
            self.typed.get(name) for name in ("total_steps", "num_updates", "K_batches", "schedule_steps")
        )
        has_length = any(length is not None and length > 0 for length in lengths)
        return bool(self.values.get("max_minutes")) and not has_length and not self.continues

    @property
    def selected(self) -> Selection:
        assert self.selection is not None
        return self.selection

    @property
    def continues(self) -> bool:
        return self.source is not None and self.source.purpose == "continue"

    @property
    def remembered(self) -> Values:
        """What a run stores."""
        return {
            name: self.values[name] for name, setting in self.catalogue.settings.items() if setting.remembered
        }

    @property
    def restated(self) -> Values:
        """What a run stores and whatever else was typed, in a form that can be given again."""
        settings = self.catalogue.settings
        values = self.remembered | {name: self.values[name] for name in self.typed if name != "config"}
        if values.get("seeds"):
            del values["seed"]
        # Of settings that say the same thing only one may be given: the one in force.
        for group in {setting.group for setting in settings.values()} - {None}:
            names = [name for name in values if settings[name].group == group]
            set_apart = [name for name in names if values[name] not in (None, settings[name].default)]
            in_force = (set_apart or names)[0]
            values = {name: value for name, value in values.items() if name == in_force or name not in names}
        return values

    @property
    def title(self) -> str:
        """The map and its backend, for every message that gives a score."""
        return f"{self.map_title} on {self.selected.backend.label}"

    def title_with(self, facts: Mapping[str, str | float]) -> str:
        """The title, and those of a game's facts that are words, such as "stepped clock"."""
        words = [f"{value} {name}" for name, value in facts.items() if isinstance(value, str)]
        return ", ".join([self.title, *words])

    @property
    def map_title(self) -> str:
        """The map's name, or what a setting plays in its place."""
        for name, setting in self.catalogue.settings.items():
            if setting.replaces_map and (value := self.values[name]):
                return ", ".join(map(str, value)) if isinstance(value, tuple) else Path(str(value)).name
        return self.selected.choice.map_name

    def overridden(self, command: CommandSpec, values: Values) -> "Config":
        """Settled anew, with these values on top of what the user gave."""
        layers = [*self.given, flags.from_values(values, "--")]
        return _settle(command, layers, find_source=True, lenient=False)

    def build_game(self, n_envs: int, evaluation: bool, pictures: bool = False) -> Game:
        plugin, choice = self.selected.plugin, self.selected.choice
        settings: tuple[Any, Any] = (
            self.section(plugin.settings),
            self.section(self.selected.backend.settings),
        )
        pictures = pictures or bool(self.values.get("visualize"))
        launch = Launch(choice.map_name, *settings, n_envs, self.seed, evaluation, pictures)
        return registry.build(plugin, choice.backend, launch)


def resolve(
    command: CommandSpec,
    given: list[Given],
    find_source: bool = True,
    lenient: bool = False,
    below: Sequence[Given] = (),
) -> Config:
    """Settle a command's settings, and check what can be checked without JAX or TensorFlow.

    `lenient` passes over training's settings. `below` count as a file's do, so that `given` overrides them.
    """
    catalogue = Catalogue(command.sections, command.aliases)
    file_name = (catalogue.read(below) | catalogue.read(given)).get("config")
    from_file = flags.from_file(Path(file_name)) if file_name else []
    layers = [flags.from_values(command.implied, "--"), from_file, list(below), given]
    with refusals.naming_files([item for layer in layers for item in layer]):
        if PlaySettings in command.sections:
            return _settle(command, layers, find_source, lenient)
        return _settle_without_game(command, layers, announce=find_source)


def _settle_without_game(command: CommandSpec, layers: list[list[Given]], announce: bool) -> Config:
    catalogue = Catalogue(command.sections, command.aliases)
    typed = catalogue.merge(*map(catalogue.read, layers))
    refusals.refuse_unknown(itertools.chain(*layers), catalogue)
    values = catalogue.merge(catalogue.defaults, typed)
    changed = [name for name in typed if values[name] != catalogue.settings[name].default]
    values |= _from_variables(catalogue, values, typed, announce)
    if not command.passes_on:  # A sweep checks this later, together with its own file.
        refusals.refuse_ignored(catalogue, values, changed)
    return Config(catalogue, values, typed)


def _settle(command: CommandSpec, layers: list[list[Given]], find_source: bool, lenient: bool) -> Config:
    # The command's own settings choose the run, the game and the agent, which bring the other settings.
    own = Catalogue(command.sections, command.aliases)
    early = own.merge(*map(own.read, layers))
    code = trust.approve(early)
    source = _source(command, own, early, layers[-1]) if find_source else None
    selection = select(saved_runs.inherited(source, early) | early)
    catalogue, everything = selection.catalogue(command), list(itertools.chain(*layers))
    unused = _of_training(everything, catalogue, selection) if lenient else []
    refusals.refuse_unknown([item for item in everything if item not in unused], catalogue, selection)

    # Read what the user, the saved run and the preset each give.
    typed_layers, settled = _read_layers(catalogue, layers), code | selection.values()
    typed = {name: settled.get(name, value) for name, value in catalogue.merge(*typed_layers).items()}
    fixed = {name: value for name, value in typed.items() if catalogue.settings[name].fixed}
    source = source and source.variant_for(fixed)
    saved = saved_runs.restored(source, early, catalogue, selection)
    preset = presets.preset_values(selection, command)
    if "network" not in saved | typed:  # Trusting a game includes the network that its preset names.
        preset |= trust.approve(preset)
        if preset.get("network") == "vision" and "convolutions" in typed:  # vision sizes its own layers.
            preset |= {"network": "conv", "foci": 0}
    trust.approve({"agent_mode": selection.choice.agent_mode})  # It may be the game's own choice.
    if source:
        saved_runs.refuse_misfits(source.purpose, catalogue, saved, typed)
        if source.purpose == "play" and not lenient:
            saved_runs.refuse_another_agent(source, typed)
    elif typed.get("policy", "network") != "network" and (
        names := typed.keys() & declared(NetworkSettings).keys()
    ):
        raise UserError(f"--policy {typed['policy']} plays without a network. Leave out --{min(names)}.")

    # Lay them over each other. `base` is what would hold had the user typed nothing.
    # A saved table replaces the preset's, so that a run gains no key that the preset has gained since.
    base = catalogue.merge(catalogue.defaults, preset, saved) | saved
    new_curriculum = {typed.get("curriculum")} - {saved.get("curriculum")}
    expanded = [
        presets.with_recipe(layer) if layer.get("curriculum") in new_curriculum else layer
        for layer in typed_layers
    ]
    values = catalogue.merge(base, *expanded) | settled
    if not (source and source.purpose == "continue"):
        values |= _from_variables(catalogue, values, typed, announce=find_source)
    # JaxUED's command lines choose a curriculum by these flags alone.
    asks_for_levels = typed.get("use_accel") or typed.keys() & {"replay_prob", "exploratory_grad_updates"}
    if values.get("curriculum") == "none" and "curriculum" not in typed and asks_for_levels:
        values["curriculum"] = "custom"
    config = Config(catalogue, values, typed, selection, source, given=tuple(layers))
    if TrainSettings in command.sections and not (config.continues or presets.is_tuned(selection)):
        _check_sections(config, selection.plugin.settings, selection.backend.settings)
        fitting = _general(config, catalogue.merge(preset, saved, *expanded), must_build=find_source)
        base, values = catalogue.merge(base, fitting), catalogue.merge(values, fitting)

    changed = () if lenient else tuple(name for name in typed if values[name] != base[name])
    refusals.refuse_ignored(catalogue, values, changed)
    if source and source.purpose != "start":
        saved_runs.mention_lost_text(source, selection, values, typed)
    config = replace(config, values=values, changed=changed)
    _check_sections(config, *selection.sections(command))
    return config


def _source(command: CommandSpec, catalogue: Catalogue, early: Values, given: list[Given]) -> Source | None:
    """The run or the weights that the command names, if it takes any."""
    if RunSettings not in command.sections:
        return None
    request = Config(catalogue, catalogue.merge(catalogue.defaults, early), early)
    try:
        return registry.load(command.find_source)(request)
    except UserError:
        # If --pretrained was misspelt, say so, and not that there is no run.
        refusals.refuse_nonexistent(given, catalogue)
        raise


def _read_layers(catalogue: Catalogue, layers: list[list[Given]]) -> list[Values]:
    """Each layer's values. A later layer's --seed displaces an earlier layer's --seeds."""
    values = [catalogue.read(layer) for layer in layers]
    for earlier, later in itertools.combinations(values, 2):
        if "seed" in later:
            earlier.pop("seeds", None)
    if any("seed" in layer and layer.get("seeds") for layer in values):
        raise UserError("--seed and --seeds set the same thing. Give only one.")
    return values


def _check_sections(config: Config, *sections: type) -> None:
    for section in sections:
        with flags.concerning(*declared(section).values()):
            config.section(section)


def _general(config: Config, chosen: Values, must_build: bool) -> Values:
    """The general defaults for the settings that nobody has `chosen`.

    They depend on the game. Without `must_build`, as for --help, a game that cannot be built gives none.
    """
    settings = config.catalogue.settings
    try:
        game = config.build_game(1, evaluation=False)
        defaults = general.training_defaults(game, config.selected.agent.settings, chosen)
    except (UserError, RunError):
        if must_build:
            raise
        return {}
    groups = {settings[name].group for name in chosen} - {None}
    left_open = {
        name: value
        for name, value in defaults.items()
        if name not in chosen and settings[name].group not in groups
    }
    in_force = config.values | left_open
    return {name: value for name, value in left_open.items() if not settings[name].unmet_need(in_force)}


def _of_training(given: list[Given], catalogue: Catalogue, selection: Selection) -> list[Given]:
    """What an evaluation passes over, in a command line that also serves for training."""
    others = [
        selection.catalogue(COMMANDS["train"]),
        *(Catalogue([agent.settings]) for agent in agents.available().values()),
    ]
    unused = [item for item in given if item not in catalogue and any(item in other for other in others)]
    if unused:
        say(f"Evaluating, so passing over {', '.join(item.origin for item in unused)}.")
    return unused


def _from_variables(catalogue: Catalogue, values: Values, typed: Values, announce: bool) -> Values:
    """What environment variables give, for settings that were not typed and would have an effect."""
    taken: Values = {}
    for name, setting in catalogue.settings.items():
        text = setting.variable and os.environ.get(setting.variable)
        if text and name not in typed and not setting.unmet_need(values | taken):
            taken[name] = setting.read(text, setting.variable)
            if announce:
                say(f"Taking --{name} {taken[name]} from {setting.variable}.")
    return taken
