"""A desktop game as data: how it starts, where its window is, and how it is read, played and restarted."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.actions import Buttons, Click, Macro, Pointer, Until, When, all_steps
from playloop.plugins.screen.description.checks import located, within
from playloop.plugins.screen.description.conditions import Readings, check_conditions
from playloop.plugins.screen.description.picture import LARGEST_FRAME, Box, Picture, Point
from playloop.plugins.screen.description.rules import Rules
from playloop.plugins.screen.reading.digits import Digits
from playloop.plugins.screen.reading.readers import Reader
from playloop.plugins.screen.reading.referee import Referee
from playloop.plugins.settings import setting
from playloop.plugins.specs import GameSpec, RewardTerm

OBSERVATION = "screen"
ClockChoice = Literal["auto", "stepped", "real"]
# Steam's program or address, also inside a shell's line or as a Flatpak. A folder of that name is not.
_STEAM = re.compile(
    r"(^|[\s/\\'\"]|com\.valvesoftware\.)steam(\.sh|\.exe|\.app)?($|[\s'\"]|://)", re.IGNORECASE
)


@dataclass(frozen=True)
class ScreenSettings:
    """The `Backend.settings` of a screen game."""

    headless: bool = setting(False, "Give each game an invisible display of its own (Linux, with Xvfb).")
    focus_seconds: float = setting(
        600.0, "Stop when the game's window has been without the focus for this long.", above=0
    )
    clock: ClockChoice | None = setting(
        None,
        "stepped runs the game as fast as it can, and only while it is being played (Linux); real lets it keep "
        "its own time; auto is stepped for a headless game where that works. By default, the game file's or auto.",
        formerly="real",
    )


@dataclass(frozen=True)
class Program:
    """How the game is started: by `command`, which no shell reads, or through Steam.

    In `command` and `environment`, `{seed}` becomes a seed of this launch's own, `{index}` the game's
    number, `{python}` this Python, and `{scratch}` an empty folder that is deleted afterwards.
    """

    command: tuple[str, ...] = ()
    steam_id: int | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    folder: Path | None = None  # The working folder.

    def __post_init__(self) -> None:
        if bool(self.command) == (self.steam_id is not None):
            raise UserError("Give either command or steam_id.")
        within(self, 1, 2**64, "steam_id")
        texts = [*self.command, *self.environment, *self.environment.values()]
        if any("\0" in text for text in texts) or any("=" in name or not name for name in self.environment):
            raise UserError("A command cannot hold a null character, nor a variable's name an = sign.")


@dataclass(frozen=True)
class Window:
    """The title is literal text. The size is the client area's; by default, what it is when found."""

    title: str
    width: int | None = None
    height: int | None = None
    match: Literal["exact", "start", "anywhere"] = "exact"
    wait_seconds: float = 30.0

    def __post_init__(self) -> None:
        if not self.title.strip():
            raise UserError("title is empty. `playloop capture --list` shows the windows' titles.")
        if (self.width is None) != (self.height is None):
            raise UserError("Give both width and height, or neither.")
        within(self, 8, LARGEST_FRAME, "width", "height")
        within(self, 0.1, 3600, "wait_seconds")

    @property
    def shape(self) -> tuple[int, int] | None:
        return (self.height, self.width) if self.height and self.width else None

    def is_titled(self, title: str) -> bool:
        if self.match == "exact":
            return title == self.title
        return title.startswith(self.title) if self.match == "start" else self.title in title


@dataclass(frozen=True)
class Restart:
    """Run `steps`, then wait until every reader is readable and `ready` holds.

    After `attempts` tries of `wait_seconds` each, the game is launched again.
    """

    steps: Macro = ()
    ready: tuple[str, ...] = ()
    wait_seconds: float = 10.0
    attempts: int = 3
    # Whether every episode starts in a new process. With None, a stepped game's does now and then.
    relaunch: bool | None = None

    def __post_init__(self) -> None:
        within(self, 0.1, 3600, "wait_seconds")
        within(self, 1, 100, "attempts")


@dataclass(frozen=True)
class ScreenGame:
    """Everything that the screen bridge knows about a game."""

    window: Window
    launch: Program | None = None  # Without one, the window must be open already.
    picture: Picture = Picture()
    readers: Mapping[str, Reader] = field(default_factory=dict)
    heads: Mapping[str, Buttons | Pointer] = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)
    start: Macro = ()  # Run once after each launch, before the first restart.
    restart: Restart = Restart()
    pause: Macro = ()  # For learning under the real clock. Without one, a launched game is frozen.
    resume: Macro | None = None  # By default, `pause` again.
    decisions_per_second: float = 8.0
    tap_seconds: float = 0.05  # How long a macro holds a tapped or typed key.
    unreadable_seconds: float = 10.0  # Unreadable for this long, the episode is cut.
    frozen_seconds: float | None = 60.0  # With a picture unchanged for this long, the game has hung.
    regions: Mapping[str, Box] = field(default_factory=dict)  # Named boxes, for `playloop capture`.
    referee: Callable[[Rules, Readings], Referee] = Referee
    clock: ClockChoice = "auto"  # `ScreenSettings.clock` overrides it.

    def __post_init__(self) -> None:
        within(self, 0.1, 120, "decisions_per_second")
        within(self, 0.001, 5, "tap_seconds")
        within(self, 0.1, 86_400, "unreadable_seconds", "frozen_seconds")
        self.rules.check(self.readers, self.heads)
        with located("restart.ready"):
            check_conditions(self.restart.ready, self.readers)
        for place, macro in self._macros().items():
            with located(place):
                for step in all_steps(macro):
                    check_conditions(step.when if isinstance(step, Until) else (), self.readers)
                    self.rules.check_shown(step.conditions if isinstance(step, When) else (), self.readers)
        if self.resume and not self.pause:
            raise UserError("There are steps to resume but none to pause. Add them, or remove resume.")
        if self.restart.relaunch and not (self.launch and self.launch.command):
            raise UserError("restart.relaunch needs a launch.command to run.")
        self.check_fits(self.window.shape)

    @property
    def is_ours(self) -> bool:
        """Whether Playloop itself runs the game. One that Steam starts, or that was open, is never touched."""
        command = self.launch.command if self.launch else ()
        return bool(command) and not any(map(_STEAM.search, command))

    def check_fits(self, frame_shape: tuple[int, ...] | None) -> None:
        """Refuse any box or point that lies outside a frame of this shape."""
        for place, box in self.boxes().items():
            with located(place):
                box.check(frame_shape)
        for place, (row, column) in self._points():
            height, width = frame_shape[:2] if frame_shape else (np.inf, np.inf)
            if not (0 <= row < height and 0 <= column < width):
                raise UserError(
                    f"{place}: The point {[row, column]} is outside the frame. It is [row, column]."
                )

    def boxes(self) -> dict[str, Box]:
        """Every box, by its place in a game file."""
        parts: dict[str, object] = {f"readers.{name}": reader for name, reader in self.readers.items()}
        parts |= {f"heads.{name}": head for name, head in self.heads.items()} | {"picture": self.picture}
        boxes = {f"regions.{name}": box for name, box in self.regions.items()}
        return boxes | {place: box for place, part in parts.items() if (box := getattr(part, "box", None))}

    def read(self, frame: np.ndarray) -> dict[str, float | None]:
        """What each reader makes of a full RGB frame."""
        return {name: reader(frame) for name, reader in self.readers.items()}

    @property
    def spec(self) -> GameSpec:
        """Heads share one reward channel, unless a reward names heads: then each has its own."""
        rewards = self.rules.rewards
        if not self.heads or not rewards:
            lacking = "rewards" if self.heads else "heads"
            raise UserError(
                f"The game has no {lacking} yet, so it cannot be played. Add a [{lacking}.NAME] table."
            )
        for name, reader in self.readers.items():
            if isinstance(reader, Digits) and reader.missing:
                raise UserError(
                    f"readers.{name}: {reader.templates} has no template for {', '.join(reader.missing)}. "
                    f"Gather them with `playloop capture --game FILE --collect {name} --seconds 300`."
                )
        separate = any(reward.heads for reward in rewards.values())
        channel = {name: name if separate else "reward" for name in self.heads}
        terms = {
            name: RewardTerm(
                reward.pay, tuple(dict.fromkeys(map(channel.__getitem__, reward.heads or channel)))
            )
            for name, reward in rewards.items()
        }
        for name in self.heads:
            if not any(channel[name] in term.channels for term in terms.values()):
                raise UserError(f"No reward is paid to the head {name!r}. Add it to a reward's heads.")
        seen = self.picture.box or (Box(0, 0, *self.window.shape) if self.window.shape else None)
        return GameSpec(
            observations={OBSERVATION: self.picture.image},
            heads={name: head.head(channel[name], seen) for name, head in self.heads.items()},
            terms=terms,
            metrics=self.rules.metrics(self.readers),
            steps_per_second=self.decisions_per_second,
        )

    def _macros(self) -> dict[str, Macro]:
        return {
            "start": self.start,
            "restart": self.restart.steps,
            "pause": self.pause,
            "resume": self.resume or (),
        }

    def _points(self) -> list[tuple[str, Point]]:
        clicks = [
            (place, step.point)
            for place, macro in self._macros().items()
            for step in all_steps(macro)
            if isinstance(step, Click)
        ]
        return clicks + [
            (f"heads.{name}.{label}", action.point)
            for name, head in self.heads.items()
            if isinstance(head, Buttons)
            for label, action in head.actions.items()
            if action.point
        ]
