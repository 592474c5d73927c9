"""How a game introduces itself: its maps, backends, settings and presets.

A `Plugin` is read for `--help` and for checking flags, so the module that defines one should import
nothing heavy. Name the game's code by a string and it is loaded on use.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

from playloop.plugins.contract import Game
from playloop.plugins.errors import UserError


@dataclass(frozen=True)
class NoSettings:
    """For a game or backend with nothing to set."""


@dataclass(frozen=True)
class Launch:
    """Everything a backend needs to build its game."""

    map_name: str
    settings: Any = NoSettings()  # An instance of `Plugin.settings`.
    backend_settings: Any = NoSettings()  # An instance of `Backend.settings`.
    n_envs: int = 1
    seed: int = 0
    # True for evaluation and recording: use held-out maps and no curriculum. The spec must not change.
    evaluation: bool = False
    # True where people will watch, for a game that must be made ready to draw at some cost.
    pictures: bool = False


@dataclass(frozen=True)
class Backend:
    """One way to run a game."""

    # Printed beside every score, such as "Playloop's StarCraft II simulator, not the real game".
    label: str
    # A function from a `Launch` to a `JaxGame` or `HostGames`, or its "module:name".
    build: str | Callable[[Launch], Game]
    settings: type = NoSettings
    # The extra that installs what `build` imports, named when that import fails.
    extra: str | None = None
    # For a game that is installed apart from Playloop. `detect` quickly says where it is, or None, so
    # that runs on the other backends can mention it. `check` says so for doctor, or raises `UserError`.
    detect: Callable[[], str | None] = lambda: None
    check: Callable[[], str] | None = None


@dataclass(frozen=True)
class Choice:
    """What a preset may depend on."""

    preset: str  # "fast" or "reference".
    map_name: str
    backend: str
    agent_mode: str
    network: str | None = None  # The one that the user or a saved run names, if either does.


@dataclass(frozen=True)
class Command:
    """A command word that a game adds to the command line."""

    summary: str
    settings: type
    # The "module:name" of a function from those settings and the output folder to a result for --json.
    run: str


@dataclass(frozen=True)
class Plugin:
    """A game, as the registry knows it. The first map and the first backend are the defaults."""

    name: str
    summary: str
    maps: tuple[str, ...]
    backends: Mapping[str, Backend]
    # A frozen dataclass of `setting` fields. Each becomes a flag.
    settings: type = NoSettings
    agent_mode: str = "ppo"
    default_maps: Mapping[str, str] = field(default_factory=dict)  # By preset, where it is not the first.
    # Values for any settings, by name. Those that the chosen agent or backend lacks are passed over.
    preset: Callable[[Choice], Mapping[str, Any]] = lambda choice: {}
    # More spellings of settings, for this game only. "name.key" spells one entry of a table.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # A folder of shipped weights: `<map_name>.npz`, and `<map_name>.<variant>.npz` for other settings.
    # `default` in place of a map's name serves every map that has none of its own.
    pretrained: Path | None = None
    commands: Mapping[str, Command] = field(default_factory=dict)
    # For a family of games: the plugin of `--game NAME:ID`, from its ID. An ID with a colon of its own
    # is taken to name code, which a stored run may not load until the user has named it too.
    member: Callable[[str], "Plugin"] | None = None
    # False fills in what the preset leaves out from the general defaults, which follow from the game's
    # specs. By default, a preset counts as tuned if it sets the learning rate.
    tuned: bool | None = None

    def __post_init__(self) -> None:
        if isinstance(self.maps, str) or not self.maps:
            raise UserError(f"A Plugin's maps are a tuple of one or more names, such as ({self.name!r},).")
        backends = self.backends.values() if isinstance(self.backends, Mapping) else ()
        if not backends or not all(isinstance(backend, Backend) for backend in backends):
            raise UserError("A Plugin's backends are a dict of one or more, such as {'sim': Backend(...)}.")
        for settings in (self.settings, *(backend.settings for backend in backends)):
            if not (isinstance(settings, type) and is_dataclass(settings)):
                raise UserError(f"Settings are declared by a class marked @dataclass, not by {settings!r}.")
        if not callable(self.preset):
            raise UserError("A Plugin's preset is a function, such as lambda choice: {'n_envs': 16}.")
