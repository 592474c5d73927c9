"""Gymnasium's observation spaces as Playloop's observations.

A run's weights depend on this reading, so a change to it needs a new `spaces_version`.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from playloop.plugins import Image, Layer, UserError, Vector
from playloop.plugins.conversion.observations import Conversion, Path
from playloop.plugins.specs import Observable

_MOST_ONE_HOT_CLASSES = 1024
_EMBEDDING_WIDTH = 64
_MOST_CLASSES = 2**22  # Their learnt vectors take a gigabyte.
_LARGEST_REAL_BOUND = 1e4  # A larger one stands for "unbounded", and dividing by it would erase the value.
_MOST_BOARD_CLASSES = 32
_MOST_BOARD_PLANES = 8
_SMALLEST_PICTURE = 24  # Pixels on a side.
_MOST_COLOURS = 4
_WORD_BUCKETS = 128


class Part(NamedTuple):
    """One observation of the spec."""

    name: str
    kind: Observable
    conversion: Conversion


def leaves(space: spaces.Space, path: Path = ()) -> Iterator[tuple[Path, spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in named_parts(space) if isinstance(space, spaces.Dict) else enumerate(space):
            yield from leaves(inner, (*path, key))
    else:
        yield path, space


def named_parts(space: spaces.Dict) -> list[tuple[Any, spaces.Space]]:
    """A checkpoint stores the keys as JSON."""
    if odd := [key for key in space.spaces if not isinstance(key, str | int | np.integer)]:
        raise UserError(f"A Dict space has the key {odd[0]!r}. Name its parts with text or whole numbers.")
    return list(space.items())


def is_text(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Text) or (space.dtype is not None and space.dtype.kind == "U")


def parts_of(space: spaces.Space, path: Path = (), version: int = 2) -> list[Part]:
    """What one array of an observation becomes."""
    if version > 1 and 0 in (space.shape or ()):  # Such as the places of no obstacles.
        return []
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return _classes(space, path, version)
    if isinstance(space, spaces.MultiBinary):
        is_grid = version > 1 and len(space.shape) > 1
        space = spaces.Box(0, 1, space.shape, np.uint8 if is_grid else np.float32)
    if isinstance(space, spaces.Box):
        return _box(space, path) if version > 1 else [_first_box(space, path)]
    if is_text(space):
        return [_part(Vector((_WORD_BUCKETS,)), Conversion((_WORD_BUCKETS,), "float32", path, is_text=True))]
    raise UserError(
        f"{Conversion((), '', path).title} is a {type(space).__name__} space, which Playloop cannot read. Wrap "
        "the game to give Box, Discrete, MultiDiscrete, MultiBinary or Text spaces, alone or in a Dict or Tuple."
    )


def planes(conversion: Conversion, grid: tuple[int, ...], classes: dict[str, int]) -> list[Part]:
    """A layer of class ids for each channel of a grid, by the channel's name."""
    return [
        Part(
            f"{conversion.source}/{name}",
            Layer(grid, count, grid=conversion.source),
            conversion._replace(pick=(channel,)),
        )
        for channel, (name, count) in enumerate(classes.items())
    ]


def _part(kind: Observable, conversion: Conversion) -> Part:
    return Part(conversion.source, kind, conversion)


def _classes(space: spaces.Discrete | spaces.MultiDiscrete, path: Path, version: int) -> list[Part]:
    sizes = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    start = np.asarray(space.start, np.int64)
    conversion = Conversion(sizes.shape, "int64", path, offset=start if start.any() else None)
    distinct = np.unique(sizes).tolist()
    if version > 1 and distinct[-1] > _MOST_CLASSES:
        raise UserError(
            f"{conversion.title} has {distinct[-1]:,} classes, too many to learn about one by one. "
            "Declare a Box if it is a quantity, or else split it into the parts that it encodes."
        )

    def layer(shape: tuple[int, ...], classes: int, **grid: Any) -> Layer:
        return Layer(shape, classes, embedding=_EMBEDDING_WIDTH * (classes > _MOST_ONE_HOT_CLASSES), **grid)

    if version > 1 and sizes.ndim == 2 and min(sizes.shape) > 1:
        return [_part(layer(sizes.shape, distinct[-1], grid=conversion.source), conversion)]
    if version > 1 and sizes.ndim == 1 and len(distinct) > 1:
        # Elements of one size go together, so that a small one is not as wide as the largest.
        picks = {size: tuple(np.flatnonzero(sizes == size).tolist()) for size in distinct}
        return [
            Part(f"{conversion.source}/of_{size}", layer((len(pick),), size), conversion._replace(pick=pick))
            for size, pick in picks.items()
        ]
    return [_part(layer((sizes.size,) if sizes.ndim else (), distinct[-1]), conversion)]


def _box(space: spaces.Box, path: Path) -> list[Part]:
    """A board of classes, a picture, or else a vector."""
    conversion = Conversion(space.shape, "float32", path)
    vector = [_part(Vector((math.prod(space.shape),)), conversion)]
    if len(space.shape) not in (2, 3, 4) or not space.low.size:
        return vector
    axes = _picture_axes(space.shape)
    height, width, *rest = (space.shape[axis] for axis in axes)
    channels, name = math.prod(rest), conversion.source
    conversion = conversion._replace(axes=None if axes == tuple(sorted(axes)) else axes)
    low, high = float(space.low.min()), float(space.high.max())
    is_whole, is_large = space.dtype.kind != "f", min(height, width) >= _SMALLEST_PICTURE
    if min(height, width) == 1:
        return vector

    # Two classes are a picture of one channel already.
    if is_whole and 2 < (classes := int(high - low) + 1) <= _MOST_BOARD_CLASSES:
        board = conversion._replace(dtype="int64", offset=np.array(int(low)) if low else None)
        if channels == 1:
            return [_part(Layer((height, width), classes, grid=name), board)]
        if len(rest) == 1 and channels <= _MOST_BOARD_PLANES:
            return planes(board, (height, width), dict.fromkeys(map(str, range(channels)), classes))

    # A table of floats has a meaning for each cell, where a picture's cells all mean the same.
    is_even = (space.low == low).all() and (space.high == high).all() and _is_real(max(-low, high))
    if not (is_whole or ((is_large or bool(rest)) and is_even) or (is_large and rest)):
        return vector
    # A picture stays in bytes. A small grid is cheap as floats, which the policy brings to scale by itself.
    is_bytes = is_whole and low >= 0 and 0 < high <= 255 and (is_large or high == 1)
    dtype, scale = ("uint8", high) if is_bytes else ("float32", 1.0)
    return [
        _part(Image((height, width, channels), dtype, scale, grid=name), conversion._replace(dtype=dtype))
    ]


def _picture_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The axes of rows and columns, and then those that become channels. A stack of frames leads."""
    if len(shape) == 2:
        return 0, 1
    if len(shape) == 4:
        rows, columns, colours = (axis + 1 for axis in _picture_axes(shape[1:]))
        return rows, columns, 0, colours
    first, middle, last = shape
    if first == middle or middle == last:
        leads = first != middle
    elif (first <= _MOST_COLOURS) != (last <= _MOST_COLOURS):
        leads = first <= _MOST_COLOURS
    else:  # Rows and columns are the two that are more alike.
        leads = max(middle / last, last / middle) < max(first / middle, middle / first)
    return (1, 2, 0) if leads else (0, 1, 2)


def _first_box(space: spaces.Box, path: Path) -> Part:
    """A Box as version 1 reads it: divided by its bounds, since those runs have no running normalisation."""
    bounds = np.maximum(np.abs(space.low.astype(float)), np.abs(space.high.astype(float)))
    if not (len(space.shape) == 3 or (len(space.shape) == 2 and space.dtype == np.uint8)):
        scale = np.asarray(1 / np.where(_is_real(bounds), bounds, 1), np.float32)
        return _part(Vector((scale.size,)), Conversion(space.shape, "float32", path, scale=scale))
    first, *_, last = space.shape
    leads = len(space.shape) == 3 and first <= 16 and first < last == space.shape[1]
    dtype = "uint8" if space.dtype in (np.uint8, np.bool_) else "float32"
    height, width, channels = (*space.shape[1:], first) if leads else (*space.shape, 1)[:3]
    high = float(bounds.max()) if _is_real(bounds.max()) else 1.0
    conversion = Conversion(space.shape, dtype, path, axes=(1, 2, 0) if leads else None)
    return _part(Image((height, width, channels), dtype, high, grid=conversion.source), conversion)


def _is_real(bound: Any) -> Any:
    return (bound > 0) & (bound <= _LARGEST_REAL_BOUND)
