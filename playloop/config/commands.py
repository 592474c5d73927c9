"""The command words, and the settings that each takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from playloop.config.settings import (
    DoctorSettings,
    EvalSettings,
    ListSettings,
    OutputSettings,
    PlayerSettings,
    PlaySettings,
    PlotSettings,
    RecordSettings,
    RunSettings,
    SeedSettings,
    TrainSettings,
    WatchSettings,
)
from playloop.models.settings import NetworkSettings
from playloop.plugins import registry
from playloop.plugins.plugin import Command


@dataclass(frozen=True)
class CommandSpec:
    """A command: its settings, and where its code is."""

    summary: str
    # The "module:name" of a function from a `Config` to a result for --json. Loaded only to run it.
    run: str
    own_sections: tuple[type | str, ...] = ()  # Settings classes, or their "module:name".
    aliases: Mapping[str, str] = field(default_factory=dict)
    standalone: bool = False  # `run` takes the one section's settings and the output folder instead.
    # The setting that a word without a flag gives, and how --help shows that word.
    operand: tuple[str, str] | None = None
    passes_on: bool = False  # `run` also takes the flags that are not the command's own.
    # With `RunSettings`: the "module:name" of the function that finds the run named on the command line.
    find_source: str = "playloop.runs.lookup:find_to_play"
    implied: Mapping[str, str] = field(default_factory=dict)  # Settings that count as typed, unless they are.

    @property
    def usage(self) -> str:
        return f" {self.operand[1]}" if self.operand else ""

    @property
    def sections(self) -> tuple[type, ...]:
        """With `PlaySettings` among them, the command also takes its game's and its backend's."""
        own = (
            registry.load(section) if isinstance(section, str) else section for section in self.own_sections
        )
        return (*own, OutputSettings)


_PLAYING = (PlaySettings, RunSettings, PlayerSettings, NetworkSettings)
_PLAYING_ALIASES = {"run": "model_name", "s": "seed", "d": "deterministic", "env": "game"}

COMMANDS = {
    "train": CommandSpec(
        "Train an agent. This is the default.",
        "playloop.training.command:train",
        (
            PlaySettings,
            RunSettings,
            TrainSettings,
            WatchSettings,
            "playloop.stream.settings:TrainStreamSettings",
            NetworkSettings,
            SeedSettings,
        ),
        {"d": "num_devices", "n": "model_name", "name": "model_name", "m": "machine"},
        find_source="playloop.compute.cluster.joining:find_source",
    ),
    "eval": CommandSpec(
        "Score a run, the shipped weights, or random or scripted play.",
        "playloop.play.evaluation:evaluate",
        (*_PLAYING, EvalSettings),
        _PLAYING_ALIASES | {"n": "n_envs", "steps": "num_eval_steps", "n_steps": "num_eval_steps"},
    ),
    "record": CommandSpec(
        "Write a GIF or MP4 of play.",
        "playloop.play.recording:record",
        (*_PLAYING, RecordSettings),
        _PLAYING_ALIASES | {"o": "out_path", "steps": "n_steps", "nx": "n_envs_x", "ny": "n_envs_y"},
    ),
    "runs": CommandSpec(
        "List the runs, with their scores and the settings that differ.",
        "playloop.runs.listing:list_runs",
        (ListSettings,),
    ),
    "plot": CommandSpec(
        "Draw runs' learning curves, with a median and a band over seeds.",
        "playloop.runs.plot:plot",
        (PlotSettings,),
        operand=("runs", "RUN..."),
    ),
    "demonstrate": CommandSpec(
        "Record your own play, or a script's, for an agent to learn from.",
        "playloop.demonstrating.command:demonstrate",
        (
            PlaySettings,
            RunSettings,
            "playloop.demonstrating.settings:DemonstrateSettings",
            NetworkSettings,
        ),
        _PLAYING_ALIASES | {"o": "out_path"},
        implied={"policy": "human"},
    ),
    "stream": CommandSpec(
        "Show play live: on a page, over RTMP, or into a recording.",
        "playloop.stream.command:stream",
        (*_PLAYING, "playloop.stream.settings:StreamSettings"),
        _PLAYING_ALIASES,
    ),
    "sweep": CommandSpec(
        "Train over a grid, or a random or TPE search, of settings and seeds.",
        "playloop.sweep.command:sweep",
        ("playloop.sweep.settings:SweepFile", "playloop.sweep.settings:SweepSettings"),
        operand=("file", "FILE.toml"),
        passes_on=True,
    ),
    "export": CommandSpec(
        "Write a policy as a .keras file and a SavedModel, which load without Playloop.",
        "playloop.export.command:export",
        (*_PLAYING, "playloop.export.settings:ExportSettings"),
        {"run": "model_name", "env": "game", "o": "out_path"},
    ),
    "capture": CommandSpec(
        "Describe a desktop game: start its file, collect its digits, and check it before training.",
        "playloop.authoring.capture.command:run",
        ("playloop.authoring.capture.settings:CaptureSettings",),
        standalone=True,
    ),
    "new-game": CommandSpec(
        "Write a small working game to start your own from.",
        "playloop.authoring.new_game:new_game",
        ("playloop.authoring.settings:NewGameSettings",),
        standalone=True,
        operand=("name", "NAME"),
    ),
    "check": CommandSpec(
        "Hold a game to the contract, by inspecting it and playing it at random.",
        "playloop.authoring.check:check",
        (PlaySettings, "playloop.authoring.settings:CheckSettings"),
    ),
    "games": CommandSpec("List the games and their maps.", "playloop.cli.game_list:list_games"),
    "doctor": CommandSpec("Check the installation.", "playloop.cli.doctor:doctor", (DoctorSettings,)),
}


def all_commands() -> dict[str, CommandSpec]:
    """Ours, then those that games add."""
    added: dict[str, Command] = {}
    for plugin in registry.available().values():
        added |= plugin.commands
    return COMMANDS | {
        word: CommandSpec(command.summary, command.run, (command.settings,), standalone=True)
        for word, command in added.items()
        if word not in COMMANDS
    }
