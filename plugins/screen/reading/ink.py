"""Separate writing from its background, and compare the glyphs in it.

Ink is a float picture: 1 where a pixel is wholly written on, and 0 where it is background.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.reading.pixels import TOLERANCE, Color, distances, load_image, matches

_FAINTEST, _FULL = 0.3, 0.8  # The shares of a blended pixel that count as no ink, and as all ink.
SAME = 0.04  # The most that two pictures of one glyph differ by. A bold 6 and 8 can be within 0.1.
_LABEL_MISMATCH = 0.25


@dataclass(frozen=True)
class Pen:
    """How a game writes: in which colours, and whether the edges blend into the background."""

    colors: tuple[Color, ...]
    tolerance: int = TOLERANCE
    antialiased: bool = False

    def ink(self, pixels: np.ndarray) -> np.ndarray:
        """`[height, width, 3]` RGB to `[height, width]` ink."""
        if not self.antialiased:
            return matches(pixels, self.colors, self.tolerance).astype(np.float32)
        # A blended pixel lies part of the way from the background to the pen, whatever the background is.
        away = distances(pixels, self.colors)
        others = away[away > self.tolerance]
        if not others.size or away.min() > 2 * self.tolerance:
            return np.zeros(away.shape, np.float32)
        share = 1 - away / np.median(others)
        return np.clip((share - _FAINTEST) / (_FULL - _FAINTEST), 0, 1).astype(np.float32)

    def load(self, path: Path) -> np.ndarray:
        """The ink of an image file, in which transparent pixels are background."""
        image = load_image(path)
        opacity = image[..., 3] / 255 if self.antialiased else image[..., 3] > 127
        is_cut_out = (image[..., 3] < 255).any()
        pen = Pen(self.colors, self.tolerance) if is_cut_out else self
        ink = (pen.ink(image[..., :3]) * opacity).astype(np.float32)
        if not trimmed(ink).size:
            raise UserError(f"{path} has no pixel of the reader's colors. Correct them, or cut it again.")
        return ink

    def image(self, ink: np.ndarray) -> np.ndarray:
        """RGBA that `load` turns back into this ink."""
        ink = np.pad(ink, 1)
        return np.dstack([np.full((*ink.shape, 3), self.colors[0]), np.rint(255 * ink)]).astype(np.uint8)


def trimmed(ink: np.ndarray) -> np.ndarray:
    """Ink without its blank margins."""
    rows, columns = (np.flatnonzero((ink > 0.5).any(axis)) for axis in (1, 0))
    return ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] if rows.size else ink[:0, :0]


def spans(ink: np.ndarray) -> list[slice]:
    """The runs of columns that have ink: one for each glyph, unless glyphs touch."""
    edges = np.flatnonzero(np.diff((ink > 0.5).any(0), prepend=False, append=False)).reshape(-1, 2)
    return [slice(start, end) for start, end in edges.tolist()]


def following(label: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """The columns to the right of a label such as "Score:", or none if the label is not there."""
    import cv2

    errors = cv2.matchTemplate(ink, label, cv2.TM_SQDIFF).min(0)
    if errors.min() > _LABEL_MISMATCH * np.square(label).sum():
        return ink[:, :0]
    return ink[:, errors.argmin() + label.shape[1] :]


def difference(first: np.ndarray, second: np.ndarray) -> float:
    """The share of two trimmed glyphs' ink that differs, with the one laid over the other as well as can be."""
    shape = np.maximum(first.shape, second.shape)
    fixed = np.zeros(shape + 2, np.float32)
    fixed[1 : 1 + first.shape[0], 1 : 1 + first.shape[1]] = first
    overlap = np.einsum("ijkl,kl->ij", np.lib.stride_tricks.sliding_window_view(fixed, second.shape), second)
    energy = np.square(first).sum() + np.square(second).sum()
    return float(2 * (energy - 2 * overlap.max()) / energy)


class Glyphs:
    """Trimmed glyphs, laid out at every height of a box so that one product compares them all."""

    def __init__(self, glyphs: Sequence[np.ndarray], height: int) -> None:
        # The widest come first, and so win a tie: a 1 can be the side of a 0.
        order = sorted(range(len(glyphs)), key=lambda index: -glyphs[index].shape[1])
        places = [(index, top) for index in order for top in range(height - len(glyphs[index]) + 1)]
        self._index = [index for index, _ in places]
        self._width = np.array([glyphs[index].shape[1] for index in self._index])
        self._placed = np.zeros((len(places), self._width[0], height), np.float32)  # Columns come first.
        for placed, (index, top) in zip(self._placed, places, strict=True):
            rows, columns = glyphs[index].shape
            placed[:columns, top : top + rows] = glyphs[index].T
        self._energy = np.square(self._placed).sum((1, 2))

    def fit(self, ink: np.ndarray) -> tuple[float, int]:
        """For the glyph that best fits the left end of `ink`: the share of it that differs, and its index."""
        seen = ink[:, : self._width[0]].T
        overlap = np.einsum("pcr,cr->p", self._placed[:, : len(seen)], seen)
        seen_energy = np.square(seen).sum(1).cumsum()[np.minimum(self._width, len(seen)) - 1]
        mismatch = (seen_energy - 2 * overlap + self._energy) / self._energy
        best = np.where(self._width <= len(seen), mismatch, np.inf).argmin()
        return (float(mismatch[best]) if self._width[best] <= len(seen) else np.inf), self._index[best]
