"""Levels for PLR and ACCEL, and the small edits that make a child of one."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.terra import bits
from playloop.games.terra.machine import Machine
from playloop.games.terra.site import Site
from playloop.plugins.contract import Array

_PATCH_SIDES = (2, 8)


class Job(NamedTuple):
    """All that decides an episode."""

    site: Site
    pose: Array  # [3] The starting x, y and base.
    level: Array  # Its place in the curriculum, which sets its rewards and time limit.


def mutate(machine: Machine, key: Array, job: Job) -> Job:
    """Add or remove obstacles, no-dump ground or ground to dig, within one small rectangle.

    The machine's start stays clear, the dig area stays clear of the other two, and some of it is left.
    """
    kind_key, size_key, place_key = jax.random.split(key, 3)
    site, index = job.site, np.arange(machine.side)
    edit = jax.random.randint(kind_key, (), 0, 6)
    free = site.open & site.dumpable
    near_start = abs(index - job.pose[:2, None]) <= machine.length // 2
    start = bits.pack(near_start[0][:, None] & near_start[1])
    everywhere = bits.pack(np.ones((machine.side, machine.side), bool))
    plain = free & ~site.dig
    editable = jnp.stack(
        [plain & ~start, everywhere & ~site.open, plain, everywhere & ~site.dumpable, plain, site.dig]
    )[edit]

    # Centring the rectangle on a tile that this edit can change makes nearly every child differ.
    anchors = jnp.where(edit == 4, editable & bits.grow(site.dig), editable)
    centre = jax.random.categorical(place_key, jnp.where(bits.unpack(anchors).ravel(), 0.0, -1e9))
    sizes = jax.random.randint(size_key, (2, 1), _PATCH_SIDES[0], _PATCH_SIDES[1] + 1)
    offsets = index - jnp.stack(jnp.divmod(centre, machine.side))[:, None] + sizes // 2
    rows, columns = (offsets >= 0) & (offsets < sizes)
    patch = bits.pack(rows[:, None] & columns) & editable

    def flipped(board: Array, layer: int) -> Array:
        return jnp.where(edit // 2 == layer, board ^ patch, board)

    dig = flipped(site.dig, 2)
    dig = jnp.where((dig != 0).any(), dig, site.dig)
    child = site._replace(
        open=flipped(site.open, 0), dumpable=flipped(site.dumpable, 1), dig=dig, zone=site.zone & ~dig
    )
    return job._replace(site=child)
