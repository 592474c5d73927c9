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
    """Makes the centred observation for one kind of machine."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        near, reach = machine.near, machine.reach
        rings = np.array(
            [ring(*pair) for pair in pairwise([0, near + STRIDE, reach, reach + STRIDE, bits.WORD - 0.5])]
        )

        def stands(base: int) -> list[np.ndarray]:
            return [machine.footprint(Pose(*at, base + turn)) for at in _stops(base, 2) for turn in (0, 1)]

        def discs(base: int, inner: float, outer: float) -> list[np.ndarray]:
            return [ring(inner, outer, *at) for at in _stops(base, 1)]

        def sectors(base: int, *areas: np.ndarray) -> list[np.ndarray]:
            return [sector & area for sector in np.roll(SECTORS, -2 * base, 0) for area in areas]

        self._stands = _by_base(stands)
        self._routes = _by_base(lambda base: _routes(machine, base))
        self._work = _by_base(
            lambda base: discs(base, near, reach) + discs(base, 0, near) + sectors(base, *rings)
        )
        self._room = _by_base(lambda base: discs(base, near, reach) + sectors(base, rings[2] | rings[3]))
        routes = len(machine.drives) * (1 + len(machine.drives))
        sizes = {"cones": 7 * 17, "driving": 50 + 2 * routes, "site": 50 + 17, "machine": 8 + 8 + 7}
        self.specs: dict[str, Observable] = {
            name: Vector((size,), "uint8", high=_ONE) for name, size in sizes.items()
        }

    def __call__(self, world: World) -> Arrays:
        machine, base, is_loaded = self._machine, world.base, world.loaded > 0
        seen = rules.look(world)
        # Terra leaves a load on the map until it is dumped. Here it is shown as already gone.
        emptied = rules.emptied(machine, world, seen)
        undug = jnp.where(world.lifted, seen.undug, seen.undug & ~emptied)
        blocked = jnp.where(world.lifted, ~(seen.drivable | (seen.heaps & emptied)), ~seen.drivable | emptied)
        heaps, room = seen.heaps & ~emptied, seen.room & ~emptied
        misplaced, good_room = heaps & ~seen.resting, room & seen.resting

        arm_first = 2 * (rules.direction(world) + np.arange(16) // 2) + (world.arm ^ np.arange(16) % 2)
        to_dig, to_clear, to_lift, good_spots, spots = machine.cones.count(
            jnp.stack([undug, misplaced, heaps, good_room, room]), arm_first & 15
        )
        cones = [to_dig * (to_lift == 0), to_dig * (to_lift > 0), to_clear, to_lift]
        # The last row repeats whichever of the others matters to the bucket as it is now.
        cones += [
            good_spots,
            spots * (good_spots == 0),
            jnp.where(is_loaded, good_spots, cones[0] + to_clear),
        ]

        # Like Terra's do_preview: the ground that DO would close to the machine, or open to it.
        here = jnp.asarray(machine.cones.windows)[rules.cone(world)]
        closes = here & jnp.where(is_loaded, jnp.where(good_spots[0] > 0, good_room, room), undug)
        after_do = jnp.where(~is_loaded & (to_lift[0] > 0), blocked & ~(here & heaps), blocked | closes)

        driving = [
            self._stands.count(blocked, base),
            *self._routes.count(jnp.stack([blocked, after_do]), base),
        ]
        site = [self._work.count(undug | misplaced, base), self._room.count(good_room, base)]
        # Work beyond the window still has a direction.
        near, far = (gaps[(base + np.arange(4)) & 3] for gaps in gaps_to_work(world))
        amounts = jnp.stack([world.loaded, world.misplaced, bits.count(world.site.dig & ~world.dug) / 8])
        facts = jnp.stack([world.arm, is_loaded, world.lifted, rules.trench_distance(world) / bits.WORD])
        own = [
            world.cabin == np.arange(8),
            _squash(2 * near),
            far / bits.WORD,
            _squash(amounts),
            facts.clip(0, 1),
        ]
        by_cone = jnp.stack(cones)
        parts = {
            "cones": _squash(jnp.append(by_cone.ravel(), by_cone.max(1))),
            "driving": jnp.concatenate(driving) > 0,
            "site": _squash(jnp.concatenate(site) / 4),
            "machine": jnp.concatenate(own),
        }
        return {name: jnp.minimum(values * float(_ONE), 255) for name, values in parts.items()}


def gaps_to_work(world: World) -> tuple[Array, Array]:
    """For each heading, the tiles to the near and to the far side of the box around the unfinished work."""
    low, high = (corner - jnp.array([world.x, world.y]) for corner in bits.bounds(rules.unfinished(world)))
    along = jnp.stack([(HEADINGS * corner).sum(1) for corner in (low, high)])
    return along.min(0).clip(0), along.max(0).clip(0)


def _squash(tiles: Array) -> Array:
    """1 for a full cone, with a step from none to one, because a single tile left undug fails the job."""
    return (tiles > 0) * (0.4 + 0.6 * jnp.sqrt(tiles / _CONE_TILES))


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
