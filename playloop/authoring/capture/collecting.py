"""`playloop capture --collect`: gather the glyphs that a number's box shows while the game is played."""

import sys
import time
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from playloop.authoring.capture.editing import game_flag
from playloop.authoring.capture.labelling import Collection, ask_for_labels, label, show
from playloop.authoring.capture.pictures import Result, Shot, save_sheet
from playloop.authoring.capture.playing import RandomPlayer
from playloop.authoring.capture.saved import load_frames
from playloop.authoring.capture.settings import CaptureSettings
from playloop.plugins import UserError
from playloop.plugins.screen import Box, Digits, ScreenGame
from playloop.plugins.screen.reading.digits import DIGITS, check_number_box, load_glyph
from playloop.plugins.screen.reading.gathering import Glyph, color_shares, gather, propose_pen
from playloop.plugins.screen.reading.ink import SAME, Pen, difference
from playloop.plugins.screen.reading.pixels import Color, common_colors
from playloop.plugins.screen.runtime.choices import with_display
from playloop.plugins.screen.runtime.session import Session

_STUCK_SECONDS = 20  # With nothing new in the box for this much game time, the game is probably over.
_LONGEST_EPISODE_SECONDS = 300
_OPENING_SECONDS = 4  # What the box looks like this early in an episode is taken to be play.
_LEAST_LIKENESS = 0.5
_FIRST_LOOK_SECONDS = 60  # The glyphs are counted after this much game time, and again each time it doubles.
_MOST_BYTES = 200e6
_MOST_CROPS = 1500
_FEWEST_FRAMES = 3  # What is seen less often is taken for something that passed through the box.
_SIGN_SHARE = 0.02  # The same for a shape that is not the size of a digit, as a share of all frames.
_MOST_OFFERED = 20
_EXAMPLES = 300
_EPISODES_SHOWN = 3

Frames = Generator[tuple[np.ndarray, bool], None, None]  # Each with whether it shows the game in play.


def collect(settings: CaptureSettings, game: ScreenGame, folder: Path) -> Result:
    assert settings.collect and settings.game
    name, game_file = settings.collect, Path(settings.game)
    store = folder / f"{game_file.stem}-{name}.npz"
    flags = " --headless" * settings.headless  # Without it, the next command would take over the desktop.
    if settings.labels is not None:
        return label(Collection.load(store), settings.labels, game_file, name, flags)

    collector = Collector(settings, game)
    result: Result = {}
    if settings.image:
        for frame in load_frames(settings.image, game, collector.box):
            collector.add(frame, _FEWEST_FRAMES)
    elif shots := _play(collector, settings, game):
        result["frames"] = save_sheet(game, shots, folder / "played.png")
        print(f"See {result['frames']} for frames of the games that were played.")
    collection = collector.finish()
    result |= {"colors": collection.pen.colors, "glyphs": len(collection.glyphs)}
    if not collection.glyphs:
        print(f"The box showed no glyph that readers.{name} lacks.")
        return result
    collection.save(store)
    result["sheet"] = show(collection, store.with_suffix(".png"))
    if sys.stdin and sys.stdin.isatty() and (labelled := ask_for_labels(collection, game_file, name, flags)):
        return result | labelled
    print(
        f"Next, say what the {len(collection.glyphs)} glyphs are, in their order, with x for one to leave out:\n"
        f"playloop capture {game_flag(game_file)} --collect {name} --labels LABELS{flags}"
    )
    return result


class Collector:
    """Counts the distinct pictures of one box. A reader that exists already gives the box and the pen."""

    def __init__(self, settings: CaptureSettings, game: ScreenGame) -> None:
        name, reader = settings.collect, game.readers.get(settings.collect or "")
        if reader is not None and (not isinstance(reader, Digits) or reader.sheet):
            raise UserError(
                f"readers.{name} does not read from a folder of digits. Give --collect another name."
            )
        if reader and (settings.color or settings.after):
            raise UserError(
                f"readers.{name} exists, and sets its own colors and after. Change them in the file."
            )
        if not (reader or settings.box):
            raise UserError(f"There is no readers.{name} yet, so give its --box TOP,LEFT,BOTTOM,RIGHT.")
        self._reader, self._colors = reader, [Color(*settings.color)] if settings.color else []
        self.box = reader.box if reader and not settings.box else Box(*settings.box)
        self._after = reader.after if reader and not settings.box else settings.after and Path(settings.after)
        check_number_box(self.box)
        self.box.check(game.window.shape)
        self._frames: Counter[bytes] = Counter()
        self._examples: list[bytes] = []  # The first few, in their order.

    @property
    def is_full(self) -> bool:
        return len(self._frames) * self.box.height * self.box.width * 3 > _MOST_BYTES

    def add(self, frame: np.ndarray, weight: int = 1) -> None:
        self.box.check(frame.shape)
        crop = self.box.cut(frame).tobytes()
        self._frames[crop] += weight
        if len(self._examples) < _EXAMPLES and self._examples[-1:] != [crop]:
            self._examples.append(crop)

    def count_digits(self) -> int:
        """How many digits there seem to be, with those that the reader has."""
        known = len(DIGITS) - len(self._reader.missing) if self._reader else 0
        return known + sum(glyph.is_digit_sized for glyph in self._gather()[1])

    def finish(self) -> Collection:
        pen, glyphs = self._gather()
        if not (self._reader or any(glyph.is_digit_sized for glyph in glyphs)):
            common = ", ".join(str(color) for color, _ in common_colors(self._pictures(self._examples), 5))
            raise UserError(
                f"Nothing like a digit showed in the box {list(self.box)}, whose commonest colours are {common}. "
                "Check --box on a -read.png, and that the restart steps start a game. Or give the digits' --color."
            )
        inks = [glyph.ink for glyph in glyphs[:_MOST_OFFERED]]
        return Collection(self.box, pen, self._after or None, inks, self._pictures(self._examples))

    def _pictures(self, crops: Sequence[bytes]) -> np.ndarray:
        return np.frombuffer(b"".join(crops), np.uint8).reshape(-1, self.box.height, self.box.width, 3)

    def _gather(self) -> tuple[Pen, list[Glyph]]:
        """The pen, and the lasting glyphs that the reader lacks."""
        # Over a moving background every crop is new, and a number still lasts for several of them.
        kept = list(self._frames)[:: len(self._frames) // _MOST_CROPS + 1]
        crops, frames = list(self._pictures(kept)), [self._frames[crop] for crop in kept]
        pen = self._reader.pen if self._reader else propose_pen(crops, frames, self._colors)
        after = load_glyph(self._after, pen, self.box) if self._after else None
        known = [ink for _, ink in self._reader.glyphs] if self._reader else []
        return pen, [
            glyph
            for glyph in gather(crops, frames, pen, after)
            if glyph.frames >= max(_FEWEST_FRAMES, 0 if glyph.is_digit_sized else _SIGN_SHARE * sum(frames))
            and all(difference(glyph.ink, ink) > SAME for ink in known)
        ]


class Episode:
    """Tells from the box alone whether a game is still being played, since the file may have no ending yet."""

    def __init__(self, rate: float) -> None:
        self._rate, self.steps, self._last_news = rate, 0, 0
        self._seen: set[int] = set()
        self._openings: list[np.ndarray] = []

    @property
    def seems_over(self) -> bool:
        is_stuck = self.steps - self._last_news > _STUCK_SECONDS * self._rate
        return is_stuck or self.steps > _LONGEST_EPISODE_SECONDS * self._rate

    def shows_play(self, crop: np.ndarray) -> bool:
        """Count a step. A box whose colours are unlike those of the episode's opening shows a menu or the like."""
        self.steps += 1
        shares = color_shares(crop)
        if self.steps <= max(1, _OPENING_SECONDS * self._rate):
            self._openings.append(shares)
        if np.minimum(self._openings, shares).sum(1).max() < _LEAST_LIKENESS:
            return False
        if (key := hash(crop.tobytes())) not in self._seen:
            self._seen.add(key)
            self._last_news = self.steps
        return True


def _play(collector: Collector, settings: CaptureSettings, game: ScreenGame) -> list[Shot]:
    """Collect until ten digits have shown and no more come, or time is up. Returns frames worth a look."""
    screen, rate = with_display(game, settings.screen()), game.decisions_per_second
    shots: list[Shot] = []
    is_random = settings.play or screen.headless
    if is_random:
        frames = _random_frames(
            RandomPlayer(game, screen, settings.first_macro()), collector.box, rate, shots
        )
    else:
        frames = _watched_frames(game, settings)
    print(
        f"{'Playing at random' if is_random else 'Play the game yourself'} for up to {settings.seconds:g} seconds.",
        flush=True,
    )
    digits, next_look, deadline = 0, _FIRST_LOOK_SECONDS * rate, None
    with closing(frames):
        for step, (frame, shows_play) in enumerate(frames):
            deadline = deadline or time.monotonic() + settings.seconds
            if shows_play:
                collector.add(frame)
            if step >= next_look:
                before, digits, next_look = digits, collector.count_digits(), 2 * next_look
                if len(DIGITS) <= digits <= before:
                    break
            if time.monotonic() > deadline or collector.is_full:
                break
    print(f"Watched {step / rate:.0f} seconds of the game.")
    return [*shots, ("the last frame", frame)]


def _random_frames(player: RandomPlayer, box: Box, rate: float, shots: list[Shot]) -> Frames:
    """It adds a few frames of the first episodes to `shots`."""
    episode, number = Episode(rate), 1
    with closing(player.frames()) as frames:
        for frame in frames:
            if player.episodes != number:
                episode, number = Episode(rate), player.episodes
            box.check(frame.shape)
            yield frame, episode.shows_play(box.cut(frame))
            note = (
                f"second {episode.steps / rate:.0f}"
                if episode.steps in (round(rate), round(5 * rate))
                else ""
            )
            if player.ending:
                note = f"ending {player.ending}"
            elif episode.seems_over:
                note = "given up, and perhaps over"
                player.give_up()
            if note and number <= _EPISODES_SHOWN:
                shots.append((f"game {number}, {note}", frame))


def _watched_frames(game: ScreenGame, settings: CaptureSettings) -> Frames:
    with Session(game, settings.screen()) as session:
        while True:
            yield session.frame().pixels, True
            session.wait_for_tick()
