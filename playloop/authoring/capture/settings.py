"""The settings of `playloop capture`. Reading them loads no OpenCV."""

import re
from dataclasses import dataclass

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.picture import Box
from playloop.plugins.screen.reading.pixels import Color
from playloop.plugins.settings import declared, setting


@dataclass(frozen=True)
class CaptureSettings:
    game: str | None = setting(None, "A game file, finished or not, or a game that has a window.")
    backend: str | None = setting(None, "Which of that game's window backends.")
    window: str | None = setting(None, "With no game: the title of an open window.")
    list: bool = setting(False, "List the windows, after launching the game if one is given.")
    headless: bool = setting(False, "Launch the game on an invisible display.")
    restart: bool = setting(False, "First run the game's start and restart steps.")
    keys: tuple[str, ...] = setting((), "First tap these keys.")
    play: bool = setting(False, "Restart, then take random actions between frames.")
    frames: int = setting(1, "Frames to save.", at_least=1, at_most=10_000)
    every: float = setting(1.0, "Seconds before each frame.", at_least=0, at_most=3600)
    image: tuple[str, ...] = setting((), "Work on these saved frames instead of a window.")
    box: tuple[int, ...] = setting(
        (), "TOP,LEFT,BOTTOM,RIGHT: enlarge this part and list its colours.", at_least=0
    )
    out: str | None = setting(None, "Cut the box into this sprite file, or with --digits into this folder.")
    digits: str | None = setting(None, "The number that the box shows, as written, such as 003150.")
    color: tuple[int, ...] = setting((), "RED,GREEN,BLUE of the pixels to cut.", at_least=0, at_most=255)
    overwrite: bool = setting(False, "Replace sprites and templates that exist.")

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
        if len(self.image) > 1 and self.box and (self.digits or not self.out):
            raise UserError("Only a sprite is cut from several frames at once. Give --image one frame.")
        if self.out and not self.digits and not self.out.lower().endswith(".png"):
            raise UserError(f"A sprite is saved as a PNG, so --out must end in .png, unlike {self.out!r}.")


_LIVE = ("restart", "keys", "play", "frames", "every")
# For each flag, the alternatives that give it a meaning, each a set of flags.
_NEEDS: dict[str, tuple[str, ...]] = dict.fromkeys(("keys", "frames", "every"), ("game", "window"))
_NEEDS |= dict.fromkeys(("backend", "headless", "restart", "play"), ("game",))
_NEEDS |= {
    "box": ("image",),
    "out": ("image box",),
    "digits": ("out color",),
    "color": ("out",),
    "overwrite": ("out",),
}
_EXCLUDES = {"game": ("window",), "list": ("window", *_LIVE), "image": ("window", "list", "headless", *_LIVE)}
