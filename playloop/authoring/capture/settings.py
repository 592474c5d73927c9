"""The settings of `playloop capture`. Reading them loads no OpenCV."""

import re
from dataclasses import dataclass

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.actions import Click, Macro, Tap, Wait
from playloop.plugins.screen.description.game import ClockChoice, ScreenSettings
from playloop.plugins.screen.description.keys import key_name
from playloop.plugins.screen.description.picture import Box, Point
from playloop.plugins.screen.reading.pixels import Color
from playloop.plugins.settings import declared, setting


@dataclass(frozen=True)
class CaptureSettings:
    """Each of --command, --collect, --ending, --report, --list and --image chooses a tool."""

    game: str | None = setting(None, "A game file, finished or not, or a game that has a window.")
    backend: str | None = setting(None, "Which of that game's window backends.")
    window: str | None = setting(None, "With no game: the title of an open window.")
    list: bool = setting(False, "List the windows, after launching the game if one is given.")
    headless: bool = setting(False, "Launch the game on an invisible display.")
    restart: bool = setting(False, "First run the game's start and restart steps.")
    keys: tuple[str, ...] = setting((), "First tap these keys. One written ROW:COLUMN is a click.")
    play: bool = setting(False, "Take random actions, and restart the game whenever it ends.")
    frames: int = setting(1, "Frames to save.", at_least=1, at_most=10_000)
    every: float = setting(1.0, "Seconds before each frame.", at_least=0, at_most=3600)
    image: tuple[str, ...] = setting((), "Work on these saved frames instead of a window.")
    box: tuple[int, ...] = setting(
        (), "TOP,LEFT,BOTTOM,RIGHT: enlarge this part and list its colours.", at_least=0
    )
    out: str | None = setting(None, "Cut the box into this sprite file, or with --digits into this folder.")
    digits: str | None = setting(None, "The number that the box shows, as written, such as 003150.")
    color: tuple[int, ...] = setting((), "RED,GREEN,BLUE of the pixels to cut.", at_least=0, at_most=255)
    overwrite: bool = setting(False, "Replace the game file, sprite or templates, if they exist.")
    command: str | None = setting(
        None, "Start the file --game by launching this command and finding its window."
    )
    controls: tuple[str, ...] = setting(
        ("left", "right", "up", "down", "space"),
        "The new file's keys for the agent. `mouse` clicks anywhere, and `mouse_row` moves only sideways.",
    )
    collect: str | None = setting(
        None, "Gather the digits in --box while the game is played, for a reader of this name."
    )
    after: str | None = setting(None, "In a line of text, the sprite of the label that the number follows.")
    labels: str | None = setting(
        None, "What the collected glyphs are, in their order, with x for one to leave out."
    )
    ending: str | None = setting(
        None, "Add an ending of this name, which holds when --box looks as in --image."
    )
    report: bool = setting(False, "Play a finished file at random, and say whether it is ready for training.")
    episodes: int = setting(5, "Episodes to play for the report.", at_least=1, at_most=10_000)
    seconds: float = setting(
        60.0, "The longest that collecting or the report plays.", above=0, at_most=86_400
    )
    clock: ClockChoice | None = setting(None, "The clock for random play, as in training.")

    def __post_init__(self) -> None:
        given = {
            name for name, rule in declared(CaptureSettings).items() if getattr(self, name) != rule.default
        }
        for name in sorted(given):
            if name in _NEEDS and not any(given >= set(option.split()) for option in _NEEDS[name]):
                options = (" and ".join(f"--{each}" for each in option.split()) for option in _NEEDS[name])
                raise UserError(f"--{name} needs {', or '.join(options)}.")
            for other in sorted(given & set(_EXCLUDES.get(name, ()))):
                raise UserError(f"--{other} does nothing with --{name}. Leave one of them out.")
        for name, parts in {"box": Box._fields, "color": Color._fields}.items():
            if name in given and len(getattr(self, name)) != len(parts):
                raise UserError(f"--{name} must be {','.join(parts).upper()}.")
        if self.digits is not None and not re.fullmatch(r"[^\w\s]*[0-9]([0-9]|[^\w\s])*", self.digits):
            raise UserError(f"--digits must be digits and separators such as 1,250, not {self.digits!r}.")
        if (
            len(self.image) > 1
            and self.box
            and (self.digits or not (self.out or self.ending or self.collect))
        ):
            raise UserError("Only a sprite is cut from several frames at once. Give --image one frame.")
        if self.out and not self.digits and not self.out.lower().endswith(".png"):
            raise UserError(f"A sprite is saved as a PNG, so --out must end in .png, unlike {self.out!r}.")
        self._check_game_file_flags(given)

    def _check_game_file_flags(self, given: set[str]) -> None:
        for name in sorted(given & {"command", "collect", "ending"}):
            if not str(self.game).lower().endswith(".toml"):
                raise UserError(
                    f"--{name} writes to a game file, so --game must end in .toml, unlike {self.game!r}."
                )
        for name, value in {"collect": self.collect, "ending": self.ending}.items():
            if value is not None and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", value):
                raise UserError(
                    f"--{name} takes a name: a letter, then letters, digits, - or _, not {value!r}."
                )
        if self.command is not None and not self.command.strip():
            raise UserError("--command is empty. Give what you would type to start the game.")
        for name in set(self.controls) - {"mouse", "mouse_row"}:
            key_name(name)
        if {"mouse", "mouse_row"} <= set(self.controls):
            raise UserError("--controls takes mouse or mouse_row, but not both. Leave one of them out.")
        if self.collect and self.keys and not (self.play or self.headless):
            raise UserError(
                "--keys does nothing while you play the game yourself. Add --play, or leave it out."
            )
        self.first_steps()  # Checks the keys' names.

    def screen(self) -> ScreenSettings:
        return ScreenSettings(self.headless, clock=self.clock)

    def first_steps(self) -> tuple[Tap | Click, ...]:
        clicks = {key: re.fullmatch(r"\s*(\d{1,5}):(\d{1,5})\s*", key) for key in self.keys}
        return tuple(
            Click(Point(int(click[1]), int(click[2]))) if (click := clicks[key]) else Tap(key)
            for key in self.keys
        )

    def first_macro(self) -> Macro:
        return tuple(each for step in self.first_steps() for each in (step, Wait(0.2)))


_SHOTS = ("restart", "frames", "every")
_LIVE = (*_SHOTS, "keys", "play")
# For each flag, the alternatives that give it a meaning, each a set of flags.
_NEEDS: dict[str, tuple[str, ...]] = dict.fromkeys(("keys", "frames", "every"), ("game", "window"))
_NEEDS |= dict.fromkeys(("backend", "headless", "restart", "play", "command", "collect", "report"), ("game",))
_NEEDS |= {
    "box": ("image", "collect"),
    "out": ("image box",),
    "digits": ("out color",),
    "color": ("out", "collect", "ending"),
    "overwrite": ("out", "command", "ending"),
    "controls": ("command",),
    "after": ("collect color",),
    "labels": ("collect",),
    "ending": ("game image box",),
    "episodes": ("report",),
    "seconds": ("collect", "report"),
    "clock": ("play", "collect", "report"),
}
_EXCLUDES = {
    "game": ("window",),
    "list": ("window", *_LIVE, "command", "collect", "report"),
    "image": ("window", "list", "headless", *_LIVE, "command", "report", "seconds", "clock"),
    "command": (*_SHOTS, "play", "collect", "report", "backend"),
    "collect": (*_SHOTS, "report", "out", "ending"),
    "labels": ("box", "color", "after", "image", "keys", "play", "seconds", "clock"),
    "ending": ("out",),
    "report": _LIVE,
}
