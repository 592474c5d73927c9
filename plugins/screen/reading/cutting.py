"""Cut what the readers need out of saved frames: sprites and digit templates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.reading.digits import DIGITS
from playloop.plugins.screen.reading.ink import SAME, difference, spans, trimmed
from playloop.plugins.screen.reading.pixels import TOLERANCE, Color, matches

_SCENERY_SHARE = 0.5
_FEWEST_PIXELS = 10
_ALIKE = 0.25  # Glyphs that differ by more are in different styles, and say nothing about each other.


class Labelled(NamedTuple):
    """A trimmed glyph, what it is said to be, and how a message points it out."""

    text: str
    ink: np.ndarray
    place: str


def cut_sprite(crops: Sequence[np.ndarray], colors: Sequence[Color] = ()) -> np.ndarray:
    """RGBA from the same box of several frames. Scenery, which differs between them, is left transparent.

    With `colors`, so is every pixel of another colour.
    """
    opaque = (np.ptp(np.stack(crops), axis=0) <= TOLERANCE).all(-1)
    if colors:
        opaque &= matches(crops[0], colors, TOLERANCE)
    if not opaque.any():
        raise UserError(
            "No pixel of the box is the same in every frame and of the colour asked for. Check --box."
        )
    return _cut_out(crops[0], opaque)


def without_scenery(sprite: np.ndarray, crops: Sequence[np.ndarray]) -> np.ndarray:
    """The sprite without the pixels that its box usually has anyway, to judge by crops that lack the sprite."""
    opaque = sprite[..., 3] > 0
    alike = [(np.abs(crop.astype(int) - sprite[..., :3]) <= TOLERANCE).all(-1) for crop in crops]
    lacking = [each for each in alike if np.count_nonzero(opaque & ~each) >= _FEWEST_PIXELS]
    if not lacking:
        raise UserError(
            "The box looks the same in every saved frame, so it cannot tell an ending from play. "
            "Check --box, or first save frames of play with --play."
        )
    opaque &= np.mean(lacking, axis=0) < _SCENERY_SHARE
    if opaque.sum() < _FEWEST_PIXELS:
        raise UserError("Hardly a pixel of the box differs from the other saved frames. Check --box.")
    return _cut_out(sprite[..., :3], opaque)


def cut_digits(pixels: np.ndarray, text: str, colors: Sequence[Color]) -> dict[str, np.ndarray]:
    """An RGBA template for each character of `text`, which the box shows, by the name of its file."""
    ink = matches(pixels, colors, TOLERANCE)
    found = spans(ink)
    if len(found) != len(text) and ink.shape[1] % len(text) == 0:
        pitch = ink.shape[1] // len(text)  # Glyphs that touch are told apart by their even spacing.
        cells = [slice(start, start + pitch) for start in range(0, ink.shape[1], pitch)]
        if len(found) < len(text) and all(ink[:, cell].any() for cell in cells) and not _has_gap(ink, cells):
            found = cells
    if len(found) != len(text):
        raise UserError(
            f"The box holds {len(found)} separate glyphs of that colour, but {text!r} has {len(text)}. Check "
            "--digits and --color. Where glyphs touch, make the box exactly as wide as their equal cells."
        )
    glyphs = [trimmed(ink[:, span]).astype(np.float32) for span in found]
    check_labels([Labelled(text[place], glyph, f"glyph #{place + 1}") for place, glyph in enumerate(glyphs)])
    templates: dict[str, np.ndarray] = {}
    for place, (character, span) in enumerate(zip(text, found, strict=True)):
        name = template_name(character, is_leading=not any(map(str.isdigit, text[:place])))
        templates.setdefault(name, _cut_out(pixels[:, span], ink[:, span]))
    return templates


def template_name(character: str, is_leading: bool = True) -> str:
    """A dash after a digit is a separator, and not a minus sign."""
    if character == "-" and is_leading:
        return "minus"
    return character if character.isdigit() else f"skip-{ord(character)}"


def check_labels(new: Sequence[Labelled], known: Sequence[Labelled] = ()) -> None:
    """Refuse two labels for one glyph, and a digit's second glyph where that looks like a slip of the finger."""
    firsts = {each.text: each for each in reversed(known) if each.text in set(DIGITS)}
    gaps = sorted(set(DIGITS) - {each.text for each in (*new, *known)})
    for glyph in (each for each in new if each.text in set(DIGITS)):
        apart = {text: difference(glyph.ink, first.ink) for text, first in firsts.items()}
        nearest = min(apart, key=apart.__getitem__, default=glyph.text)
        is_repeat = firsts.setdefault(glyph.text, glyph) is not glyph
        if nearest != glyph.text and apart[nearest] <= (_ALIKE if is_repeat and not gaps else SAME / 2):
            raise UserError(
                f"The label {glyph.text} of {glyph.place} seems wrong: it looks like {firsts[nearest].place}, "
                f"which is labelled {nearest}. Correct one of them."
            )
        if is_repeat and gaps and apart[glyph.text] > 2 * SAME:
            lacking = f", and none is labelled {' or '.join(gaps)}" if len(gaps) <= 3 else ""
            raise UserError(
                f"Two different glyphs are labelled {glyph.text}, {firsts[glyph.text].place} and {glyph.place}"
                f"{lacking}. Correct one of them, or leave it out."
            )


def _cut_out(pixels: np.ndarray, opaque: np.ndarray) -> np.ndarray:
    """RGBA that keeps nothing of the other pixels."""
    return np.dstack([pixels, np.full(opaque.shape, 255, np.uint8)]) * opaque[..., None]


def _has_gap(ink: np.ndarray, cells: list[slice]) -> bool:
    """Whether a cell holds parts of two glyphs, which means that the cells are wrong."""
    return any((np.diff(np.flatnonzero(ink[:, cell].any(0))) > 1).any() for cell in cells)
