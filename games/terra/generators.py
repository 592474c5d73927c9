"""Random squares, trenches and foundations. Sizes are Terra's, in tiles of a 64 x 64 map, bounds included."""

import zlib
from collections.abc import Callable
from functools import partial

import numpy as np

from playloop.games.terra.site import Map
from playloop.plugins.errors import UserError

Span = tuple[int, int]
_CLUTTER_COUNT, _CLUTTER_SIDE = (1, 3), (2, 8)
_PLACEMENT_TRIES = 100


class _Draughtsman:
    """Random whole numbers, and lengths scaled to the map's size."""

    def __init__(self, random: np.random.Generator, side: int) -> None:
        self.random, self.side = random, side

    def between(self, low: int, high: int) -> int:
        return low + int(self.random.random() * (high - low + 1))

    def scaled(self, tiles: int) -> int:
        return max(1, round(tiles * self.side / 64))

    def length(self, span: Span) -> int:
        return self.scaled(self.between(*span))

    def blank(self) -> np.ndarray:
        return np.zeros((self.side, self.side), bool)


def _square(draw: _Draughtsman, side: int) -> Map:
    """A pit inside a rectangular dump zone, two of whose margins are the widest allowed."""
    size = draw.scaled(side)
    margins = [draw.scaled(15), draw.scaled(15), draw.length((3, 15)), draw.length((3, 15))]
    top, bottom, left, right = draw.random.permutation(margins)
    x, y = draw.between(top, draw.side - size - bottom), draw.between(left, draw.side - size - right)
    dig, zone = draw.blank(), draw.blank()
    dig[x : x + size, y : y + size] = True
    zone[x - top : x + size + bottom, y - left : y + size + right] = True
    return _cluttered(draw, dig, zone, roads=False)


def _trenches(draw: _Draughtsman, count: int, width: Span, length: Span) -> Map:
    """Rectangles, each at a right angle to the one before and starting on a tile of it."""
    border = draw.scaled(9)
    while True:
        along_rows = draw.between(0, 1)
        x, y = (draw.between(border, draw.side - border - 1) for _ in range(2))
        dig, axes = draw.blank(), []
        for _ in range(count):
            across, along = draw.length(width), draw.length(length)
            rows, columns = (along, across) if along_rows else (across, along)
            if max(x + rows, y + columns) > draw.side - border:
                break
            dig[x : x + rows, y : y + columns] = True
            axes.append((1, 0, -y - (columns - 1) / 2) if along_rows else (0, 1, -x - (rows - 1) / 2))
            x, y, along_rows = draw.between(x, x + rows - 1), draw.between(y, y + columns - 1), 1 - along_rows
        else:
            return _cluttered(draw, dig, _band(draw), roads=True)._replace(axes=np.array(axes, float))


def _foundation(draw: _Draughtsman) -> Map:
    """A stand-in for Terra's OpenStreetMap outlines: a block, L, T, U or courtyard at any angle.

    Its sides are 20-60 m, and it is shrunk to span 20-32 tiles in the middle of the map.
    """
    half = draw.random.uniform(20, 60, 2) / 2
    angle = draw.random.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    half *= draw.length((20, 32)) / 2 / (abs(turn.T) @ half).max()
    offsets = np.indices((draw.side, draw.side)) - (draw.side - 1) / 2
    u, v = np.tensordot(turn, offsets, 1) / half[:, None, None]  # Each runs from -1 to 1 across the block.
    a, b = draw.random.uniform(0.25, 0.55, 2)
    cut_outs = (
        False,
        (u > 1 - 2 * a) & (v > 1 - 2 * b),
        (abs(u) > 1 - a) & (v > 1 - 2 * b),
        (abs(u) < a) & (v > 1 - 2 * b),
        (abs(u) < a) & (abs(v) < b),
    )
    dig = (abs(u) <= 1) & (abs(v) <= 1) & np.logical_not(cut_outs[draw.between(0, len(cut_outs) - 1)])
    return _cluttered(draw, dig, _band(draw), roads=True)


def _band(draw: _Draughtsman) -> np.ndarray:
    """Four fifths of the map, from one of its sides."""
    zone = draw.blank()
    if draw.between(0, 1):
        zone[: int(0.8 * draw.side)] = True
    else:
        zone[int(0.2 * draw.side) :] = True
    return zone.T if draw.between(0, 1) else zone


def _cluttered(draw: _Draughtsman, dig: np.ndarray, zone: np.ndarray, roads: bool) -> Map:
    obstacles, no_dump = draw.blank(), draw.blank()
    for _ in range(draw.between(*_CLUTTER_COUNT)):
        _place(draw, obstacles, avoid=dig, is_road=False)
    for _ in range(draw.between(*_CLUTTER_COUNT)):
        _place(draw, no_dump, avoid=dig | obstacles, is_road=roads and bool(draw.between(0, 1)))
    return Map(np.where(dig, -1, zone).astype(np.int8), obstacles, ~no_dump)


def _place(draw: _Draughtsman, layer: np.ndarray, avoid: np.ndarray, is_road: bool) -> None:
    """Add a rectangle, or a road across the whole map, that is clear of `avoid`."""
    for _ in range(_PLACEMENT_TRIES):
        sizes = [draw.length(_CLUTTER_SIDE), draw.length(_CLUTTER_SIDE)]
        if is_road:
            sizes[draw.between(0, 1)] = draw.side
        starts = [draw.between(0, draw.side - size) for size in sizes]
        area = tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))
        if not avoid[area].any():
            layer[area] = True
            return


_SIZES = {"small": ((3, 5), (9, 12)), "medium": ((5, 6), (12, 25)), "large": ((7, 7), (19, 32))}
_COUNTS = {"easy": 1, "medium": 2, "hard": 3}
GENERATORS: dict[str, Callable[[_Draughtsman], Map]] = {
    **{f"squares/64x64/{side}": partial(_square, side=side) for side in (1, 2, 3, 5, 8, 13)},
    **{
        f"trenches/{name}_size_{size}": partial(_trenches, count=count, width=width, length=length)
        for name, count in _COUNTS.items()
        for size, (width, length) in _SIZES.items()
    },
    **{
        f"terra/trenches/{name}": partial(_trenches, count=count, width=(3, 6), length=(9, 25))
        for name, count in _COUNTS.items()
    },
    "foundations": _foundation,
    "terra/foundations": _foundation,
}


def generate(folder: str, count: int, side: int = 64, seed: int = 0, held_out: bool = False) -> list[Map]:
    """The first maps of a level. Held-out maps come from a random stream that training never reads."""
    if folder not in GENERATORS:
        raise UserError(
            f"There is no generator for the level {folder!r}. Give --dataset_path to read it from a dataset, "
            f"or choose from: {', '.join(GENERATORS)}."
        )
    draw = _Draughtsman(np.random.default_rng([zlib.crc32(folder.encode()), held_out, seed]), side)
    return [GENERATORS[folder](draw) for _ in range(count)]
