"""A compact observation, centred on the machine and turned with it, that a small dense network learns from.

Every entry counts the tiles of one layer under one fixed shape, or measures the machine itself. Cones are
listed from where the arm points, and all else from where the base points.
"""

from collections.abc import Callable
from itertools import pairwise, product

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from playloop.games.terra import bits, rules
from playloop.games.terra.bits import Stencils
from playloop.games.terra.machine import HEADINGS, SECTORS, STRIDE, Machine, Pose, ring
from playloop.games.terra.rules import World
from playloop.plugins import Vector
from playloop.plugins.contract import Array, Arrays
from playloop.plugins.specs import Observable

_ONE = 127  # Entries travel as bytes, and this stands for 1.
_CONE_TILES = 64


class CentredObserver:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        near, reach = machine.near, machine.reach
        self._stands = _by_base(
            lambda base: [
                machine.footprint(Pose(*at, base + turn)) for at in _stops(base, 2) for turn in (0, 1)
            ]
        )
        self._routes = _by_base(lambda base: _routes(machine, base))
        self._reaches = _by_base(lambda base: [ring(near, reach, *at) for at in _stops(base, 1)])
        self._beneath = _by_base(lambda base: [ring(0, near, *at) for at in _stops(base, 1)])
        radii = [0, near + STRIDE, reach, reach + STRIDE, bits.WORD - 0.5]
        rings = np.array([ring(*pair) for pair in pairwise(radii)])
        self._sectors = _by_base(lambda base: np.roll(SECTORS, -2 * base, 0)[:, None] & rings)
        self._horizon = _by_base(lambda base: np.roll(SECTORS, -2 * base, 0) & rings[2:].any(0))
        routes = len(machine.drives) * (1 + len(machine.drives))
        sizes = {"cones": 6 * 16, "driving": 50 + 2 * routes, "work": 3 * 9 + 32 + 8 + 9, "machine": 8 + 7}
        self.specs: dict[str, Observable] = {
            name: Vector((size,), "uint8", high=_ONE) for name, size in sizes.items()
        }

    def __call__(self, world: World) -> Arrays:
        machine, site, base = self._machine, world.site, world.base
        boards = [
            site.dig & ~(world.dug | world.heaps),
            world.heaps,
            rules.room(world),
            rules.resting_ground(site),
            rules.drivable(world),
        ]
        undug, heaps, room, resting, drivable = bits.window(jnp.stack(boards), world.x, world.y)

        # Terra leaves a load on the map until it is dumped. Here it is shown as already gone.
        is_loaded, cone_windows = world.loaded > 0, jnp.asarray(machine.cones.windows)
        emptied = jnp.where(is_loaded, cone_windows[world.source], 0)
        emptied = jnp.where(world.lifted, emptied, emptied & undug)
        blocked = jnp.where(world.lifted, ~(drivable | (heaps & emptied)), ~drivable | emptied)
        undug = jnp.where(world.lifted, undug, undug & ~emptied)
        heaps, room = heaps & ~emptied, room & ~emptied
        misplaced, good_room = heaps & ~resting, room & resting
        work = undug | misplaced

        arm_first = 2 * (rules.direction(world) + np.arange(16) // 2) + (world.arm ^ np.arange(16) % 2)
        to_dig, to_clear, to_lift, good_spots, spots = machine.cones.count(
            jnp.stack([undug, misplaced, heaps, good_room, room]), arm_first & 15
        )
        cones = [to_dig * (to_lift == 0), to_dig * (to_lift > 0), to_clear, to_lift, good_spots]

        # Like Terra's do_preview: the ground that DO would close to the machine, or open to it.
        here = cone_windows[rules.cone(world)]
        landing = jnp.where(good_spots[0] > 0, good_room, room)
        touched = here & jnp.where(is_loaded, landing, jnp.where(to_lift[0] > 0, heaps, undug))
        closed = jnp.where(~is_loaded & (to_lift[0] > 0), blocked & ~touched, blocked | touched)

        work_in_reach, room_in_reach = self._reaches.count(jnp.stack([work, good_room]), base)
        parts = {
            "cones": [_squash(jnp.stack([*cones, spots * (good_spots == 0)]), _CONE_TILES)],
            "driving": [
                self._stands.count(blocked, base) > 0,
                self._routes.count(jnp.stack([blocked, closed]), base) > 0,
            ],
            "work": [
                _squash(work_in_reach, 6 * _CONE_TILES),
                _squash(room_in_reach, 12 * _CONE_TILES),
                _squash(self._beneath.count(work, base), _CONE_TILES),
                _squash(self._sectors.count(work, base), 2 * _CONE_TILES),
                _squash(self._horizon.count(good_room, base), 4 * _CONE_TILES),
                *_bearings(machine, world),
            ],
            "machine": [
                world.cabin == np.arange(8),
                world.arm,
                is_loaded,
                world.lifted,
                _squash(world.loaded, _CONE_TILES),
                _squash(bits.count(site.dig & ~world.dug), 8 * _CONE_TILES),
                _squash(world.misplaced, 2 * _CONE_TILES),
                jnp.minimum(rules.trench_distance(world) / machine.reach, 1),
            ],
        }
        return {
            name: jnp.concatenate([jnp.clip(jnp.ravel(part) * float(_ONE), 0, 255) for part in group])
            for name, group in parts.items()
        }


def gaps_to_work(world: World) -> tuple[Array, Array]:
    """For each heading, the tiles to the near and to the far side of the box around the unfinished work."""
    low, high = (corner - jnp.array([world.x, world.y]) for corner in bits.bounds(rules.unfinished(world)))
    along = jnp.stack([(HEADINGS * corner).sum(1) for corner in (low, high)])
    return along.min(0).clip(0), along.max(0).clip(0)


def _bearings(machine: Machine, world: World) -> list[Array]:
    """Work beyond the window still has a direction."""
    near, far = (gaps[(world.base + np.arange(4)) & 3] for gaps in gaps_to_work(world))
    return [_squash(near, bits.WORD), far / bits.WORD, jnp.linalg.norm(near) > machine.reach]


def _squash(tiles: Array, full: int) -> Array:
    """About 1 at `full`, with a step from none to one, because a single tile left undug fails the job."""
    return (tiles > 0) * (0.4 + 0.6 * jnp.sqrt(tiles / full))


def _by_base(shapes: Callable[[int], ArrayLike]) -> Stencils:
    return Stencils(np.array([shapes(base) for base in range(4)]))


def _stops(base: int, moves: int) -> list[tuple[int, int]]:
    """The offsets that lie up to `moves` moves ahead or behind, and as far to either side."""
    ahead, left = STRIDE * HEADINGS[base], STRIDE * HEADINGS[(base + 1) % 4]
    return [tuple(i * ahead + j * left) for i, j in product(range(-moves, moves + 1), repeat=2)]


def _routes(machine: Machine, base: int) -> list[np.ndarray]:
    """The tiles that each drive needs, and that each pair of drives needs."""
    firsts = [machine.route(Pose(0, 0, base), drive) for drive in machine.drives]
    pairs = [needed | machine.route(end, drive)[1] for end, needed in firsts for drive in machine.drives]
    return [needed for _, needed in firsts] + pairs
