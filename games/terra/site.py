"""A map: as people and files hold it, and packed for the simulator."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playloop.games.terra import bits
from playloop.games.terra.machine import Machine
from playloop.plugins.contract import Array

MOST_AXES = 3
_PACKED_AT_ONCE = 256  # Packing takes several times the memory of the maps themselves.


class Map(NamedTuple):
    """`[N, N]` layers, indexed `[x, y]` = `[row, column]`."""

    target: np.ndarray  # int8: -1 is to be dug, and 1 is the dump zone.
    occupancy: np.ndarray  # True on obstacles.
    dumpability: np.ndarray  # True where soil may land.
    axes: np.ndarray = np.zeros((0, 3))  # [axes, 3]: each trench's centre line, Ay + Bx + C = 0.


class Site(NamedTuple):
    """What never changes in an episode. The layers are boards."""

    dig: Array
    zone: Array
    open: Array  # Not an obstacle. Stored this way round, so that tiles off the map read as blocked.
    dumpable: Array
    axes: Array  # [3, 3], filled up with rows of zeros.
    extent: Array  # [2]: the rows and columns that the machine may start in.


def pack_maps(maps: Sequence[Map], machine: Machine) -> Site:
    """The maps as one `Site` of NumPy arrays with a leading axis."""
    starts = range(0, len(maps), _PACKED_AT_ONCE)
    parts = [_pack(maps[start : start + _PACKED_AT_ONCE], machine) for start in starts]
    return Site(*map(np.concatenate, zip(*parts, strict=True)))


def _pack(maps: Sequence[Map], machine: Machine) -> Site:
    target, occupancy, dumpability = (np.stack([one[layer] for one in maps]) for layer in range(3))
    axes = np.zeros((len(maps), MOST_AXES, 3), np.float16)  # Terra rounds its axes to float16.
    for rows, one in zip(axes, maps, strict=True):
        rows[: len(one.axes)] = one.axes
    dig, zone, is_open, dumpable = map(bits.pack, (target < 0, target > 0, ~occupancy, dumpability))
    extents = np.array([_spawn_extent(layer, machine) for layer in occupancy], np.int32)
    return Site(dig, zone, is_open, dumpable, axes.astype(np.float32), extents)


def _spawn_extent(occupancy: np.ndarray, machine: Machine) -> tuple[int, int]:
    """Terra takes the free tiles of the first column and row as the size of a map padded with obstacles.

    That leaves nothing of a map with a fence around it, where the machine may start anywhere instead.
    """
    rows, columns = int((~occupancy[:, 0]).sum()), int((~occupancy[0]).sum())
    return (rows, columns) if has_room(occupancy[:rows, :columns], machine) else (machine.side, machine.side)


def has_room(occupancy: np.ndarray, machine: Machine) -> bool:
    """Whether the machine can start somewhere: half its length from each edge, and on no obstacle."""
    length, inset = machine.length, (machine.length - machine.width) // 2
    if min(occupancy.shape) < length:
        return False
    if not occupancy[:length, :length].any():  # True of nearly every map, and far quicker to see.
        return True
    squares = sliding_window_view(occupancy, (length, length))
    across = slice(inset, length - inset)
    return not (squares[..., across, :].any((2, 3)) & squares[..., across].any((2, 3))).all()
