"""Cut what the readers need out of saved frames: colours, sprites and digit templates."""

from collections.abc import Sequence

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.reading.pixels import TOLERANCE, Color, matches


def common_colors(pixels: np.ndarray, most: int = 8) -> list[tuple[list[int], int]]:
    """The commonest colours and their counts."""
    colors, counts = np.unique(pixels.reshape(-1, 3), axis=0, return_counts=True)
    return [
        (colors[index].tolist(), int(counts[index])) for index in np.argsort(-counts, kind="stable")[:most]
    ]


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


def cut_digits(pixels: np.ndarray, text: str, colors: Sequence[Color]) -> dict[str, np.ndarray]:
    """An RGBA template for each character of `text`, which the box shows, by the name of its file."""
    ink = matches(pixels, colors, TOLERANCE)
    edges = np.flatnonzero(np.diff(ink.any(0), prepend=False, append=False)).reshape(-1, 2)
    spans = [slice(start, end) for start, end in edges]
    if len(spans) != len(text) and ink.shape[1] % len(text) == 0:
        pitch = ink.shape[1] // len(text)  # Glyphs that touch are told apart by their even spacing.
        cells = [slice(start, start + pitch) for start in range(0, ink.shape[1], pitch)]
        if len(spans) < len(text) and all(ink[:, cell].any() for cell in cells) and not _has_gap(ink, cells):
            spans = cells
    if len(spans) != len(text):
        raise UserError(
            f"The box holds {len(spans)} separate glyphs of that colour, but {text!r} has {len(text)}. Check "
            "--digits and --color. Where glyphs touch, make the box exactly as wide as their equal cells."
        )
    templates: dict[str, np.ndarray] = {}
    for place, (character, span) in enumerate(zip(text, spans, strict=True)):
        name = character if character.isdigit() else f"skip-{ord(character)}"
        if character == "-" and not any(map(str.isdigit, text[:place])):
            name = "minus"
        templates.setdefault(name, _cut_out(pixels[:, span], ink[:, span]))
    return templates


def _cut_out(pixels: np.ndarray, opaque: np.ndarray) -> np.ndarray:
    """RGBA that keeps nothing of the other pixels."""
    return np.dstack([pixels, np.full(opaque.shape, 255, np.uint8)]) * opaque[..., None]


def _has_gap(ink: np.ndarray, cells: list[slice]) -> bool:
    """Whether a cell holds parts of two glyphs, which means that the cells are wrong."""
    return any((np.diff(np.flatnonzero(ink[:, cell].any(0))) > 1).any() for cell in cells)
