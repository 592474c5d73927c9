"""Find the distinct glyphs in many pictures of one number's box, and the pen that wrote them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from playloop.plugins.screen.reading.ink import SAME, Glyphs, Pen, difference, following, spans, trimmed
from playloop.plugins.screen.reading.pixels import TOLERANCE, Color, common_colors, distances, matches

_SHORTEST = 5  # No font draws ten distinct digits in fewer rows.
_MOST_GLYPHS = 60  # Beyond these, a pen is picking up scenery.
_FIRST_SAMPLES, _FINALISTS, _PEN_SAMPLES = (
    8,
    5,
    50,
)  # Every pen is tried on a few crops, and the best on more.
_PEN_COLORS = 8
_SHADED_TOLERANCE = 90  # For digits that are drawn in several shades of one colour.
_FILLED = 0.9  # A box with more ink than this shows a flash or a plain background, and no writing.
_WIDEST = 1.25  # A glyph that is wider than this many times its height is several that touch.


@dataclass
class Glyph:
    """One shape that may be a digit."""

    ink: np.ndarray
    frames: int = 0  # How often it was seen.
    is_digit_sized: bool = False


def gather(
    crops: Sequence[np.ndarray], frames: Sequence[int], pen: Pen, label: np.ndarray | None = None
) -> list[Glyph]:
    """The distinct glyphs, digit-sized and common ones first. Each crop was shown for that many `frames`."""
    shapes: dict[tuple[int, bytes], Glyph] = {}
    for crop, count in zip(crops, frames, strict=True):
        for ink in _shapes(pen.ink(crop), label):
            shapes.setdefault((len(ink), ink.tobytes()), Glyph(ink)).frames += count
    height = _usual_height(list(shapes.values()))
    glyphs: list[Glyph] = []
    for shape in _separated(sorted(shapes.values(), key=lambda shape: -shape.frames), height):
        rows, columns = shape.ink.shape
        if twin := next((glyph for glyph in glyphs if _is_same(glyph.ink, shape.ink)), None):
            twin.frames += shape.frames
        elif len(glyphs) < _MOST_GLYPHS:
            fits = abs(rows - height) <= max(1, height / 6) and columns <= _WIDEST * height
            glyphs.append(Glyph(shape.ink, shape.frames, fits))
    return sorted(glyphs, key=lambda glyph: (not glyph.is_digit_sized, -glyph.frames))


def propose_pen(crops: Sequence[np.ndarray], frames: Sequence[int], colors: Sequence[Color] = ()) -> Pen:
    """The pen under which the crops look most like a changing number. It has `colors`, if any are given."""
    # A fade makes many distinct crops, so those that lasted are sampled more.
    weights = np.sqrt(frames).cumsum()
    samples = [
        crops[index] for index in np.unique(weights.searchsorted(np.linspace(0, weights[-1], _PEN_SAMPLES)))
    ]
    palettes = [tuple(colors)] if colors else _palettes(np.stack(samples))
    pens = [
        pen
        for palette in palettes
        for pen in (Pen(palette), Pen(palette, antialiased=True), Pen(palette, _SHADED_TOLERANCE))
    ]
    few = samples[:: -(-len(samples) // _FIRST_SAMPLES)]
    finalists = sorted(pens, key=lambda pen: _merit(few, pen), reverse=True)[:_FINALISTS]
    return max(finalists, key=lambda pen: _merit(samples, pen))


def color_shares(pixels: np.ndarray) -> np.ndarray:
    """The share of the pixels in each of 64 coarse colours. It hardly changes while a background scrolls."""
    coarse = (pixels.reshape(-1, 3)[::3] >> 6) @ np.array([16, 4, 1], np.uint8)
    return np.bincount(coarse, minlength=64) / len(coarse)


def _palettes(crops: np.ndarray) -> list[tuple[Color, ...]]:
    """Colours that might be the writing's: the common ones, and the one least like the background."""
    pixels = crops.reshape(-1, 3)
    pixels = pixels[:: max(1, len(pixels) // 100_000) | 1]
    away = distances(pixels, [np.median(pixels, axis=0).tolist()])
    # Small smooth writing has few pixels of its true colour, and they are the farthest from the background.
    colors = [Color(*common_colors(pixels[away >= np.quantile(away, 0.998)], 1)[0][0])]
    while len(colors) < _PEN_COLORS and (pixels := pixels[~matches(pixels, colors[-1:], TOLERANCE)]).size:
        colors.append(Color(*common_colors(pixels, 1)[0][0]))
    # Writing of several colours, as with a gradient, is in those that the box's edge does not have.
    edge = np.concatenate([crops[:, (0, -1)].reshape(-1, 3), crops[:, :, (0, -1)].reshape(-1, 3)])
    inner = tuple(color for color in colors if matches(edge, [color], TOLERANCE).mean() < 0.02)
    return [(color,) for color in colors] + [inner] * (len(inner) > 1)


def _merit(crops: Sequence[np.ndarray], pen: Pen) -> tuple[float, int, int]:
    """How much of the ink ten digits explain; then how many are told apart; then how bold they are."""
    inks = [pen.ink(crop) > 0.5 for crop in crops]
    if np.mean(inks) > 0.5:
        return 0, 0, 0
    glyphs = gather(crops, [1] * len(crops), pen)
    digits = [glyph for glyph in glyphs if glyph.is_digit_sized][:10]
    if not digits:
        return 0, 0, 0
    explained = sum(glyph.frames for glyph in digits) / sum(glyph.frames for glyph in glyphs)
    shown = np.mean([ink.any() for ink in inks])
    # Scenery reaches the box's edges, and a fixed label never changes.
    clear = np.mean([not (side[0].any() and side[-1].any()) for ink in inks for side in (ink, ink.T)])
    changes = len({ink.tobytes() for ink in inks if ink.any()}) > 1
    merit = explained * np.sqrt(shown) * (1 + clear) * (1 + changes) / 4
    boldness = np.mean([np.count_nonzero(glyph.ink > 0.5) for glyph in digits])
    return round(float(merit), 1), len(digits), int(boldness)


def _shapes(ink: np.ndarray, label: np.ndarray | None) -> list[np.ndarray]:
    """What lies between blank columns. With a label, only in the word after it."""
    if ink.mean() > _FILLED:
        return []
    ink = ink if label is None else following(label, ink)
    found = spans(ink)
    if label is not None:
        gaps = [after.start - before.stop for before, after in pairwise(found)]
        found = found[: next((count for count, gap in enumerate(gaps, 1) if gap > 0.6 * len(label)), None)]
    return [trimmed(ink[:, span]) for span in found]


def _usual_height(shapes: Sequence[Glyph]) -> int:
    heights: Counter[int] = Counter()
    for shape in shapes:
        heights[len(shape.ink)] += shape.frames * (len(shape.ink) >= _SHORTEST)
    return max(_SHORTEST, *(height for height, _ in heights.most_common(1)), 0)


def _is_same(first: np.ndarray, second: np.ndarray) -> bool:
    is_near_in_size = abs(len(first) - len(second)) <= 2 and abs(first.shape[1] - second.shape[1]) <= 2
    return is_near_in_size and difference(first, second) <= SAME


def _separated(shapes: Sequence[Glyph], height: int) -> Iterator[Glyph]:
    """The shapes, with those that are several digits that touch cut apart."""
    tall = [shape.ink for shape in shapes if abs(len(shape.ink) - height) <= 1]
    if not tall:
        yield from shapes
        return
    narrow = [ink for ink in tall if ink.shape[1] <= _WIDEST * height][:12]
    # A 1 is often much narrower than the other digits.
    widths = [ink.shape[1] for ink in narrow if ink.shape[1] >= 0.45 * height]
    width = int(np.quantile(widths, 0.4, method="lower")) if widths else _pitch(tall, height)
    singles = [ink for ink in narrow if ink.shape[1] <= 1.35 * width]
    for shape in shapes:
        is_several = abs(len(shape.ink) - height) <= 2 and shape.ink.shape[1] > 1.35 * width
        parts = _cut_apart(shape.ink, singles, width) if is_several else [shape.ink]
        yield from (Glyph(part, shape.frames) for part in map(trimmed, parts) if part.size)


def _pitch(shapes: Sequence[np.ndarray], height: int) -> int:
    """Where all digits touch, the width that cuts them into the fewest kinds of cell."""

    def kinds(width: int) -> float:
        cells = [ink[:, left : left + width] for ink in shapes for left in range(0, ink.shape[1], width)]
        return len({cell.tobytes() for cell in cells}) / len(cells) / width

    return min(range(max(2, round(0.45 * height)), int(_WIDEST * height) + 1), key=kinds)


def _cut_apart(ink: np.ndarray, singles: Sequence[np.ndarray], width: int) -> list[np.ndarray]:
    """Take glyphs that were seen alone off either end. If neither end is known, cut into equal cells."""
    singles = [single for single in singles if len(single) <= len(ink)]
    if ink.shape[1] <= 1.35 * width:
        return [ink]
    for way in (1, -1) if singles else ():
        mismatch, index = Glyphs([single[:, ::way] for single in singles], len(ink)).fit(ink[:, ::way])
        if mismatch <= 2 * SAME:
            known, rest = np.split(ink[:, ::way], [singles[index].shape[1]], axis=1)
            return [known[:, ::way], *_cut_apart(rest[:, ::way], singles, width)]
    return np.array_split(ink, max(2, round(ink.shape[1] / width)), axis=1)
