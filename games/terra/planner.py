"""A scripted planner, as a baseline. It keeps no memory and plans afresh at every step.

Moves are always six tiles long, so the machine only ever stands on a lattice of stops. The planner prices
the work that each stop offers, drives to the cheapest by the shortest route, digs all that it can there,
and dumps each load as far from the remaining work as it can. It never looks ahead to what its heaps will
cut off. Axes: G lattice rows and columns, 4 base angles, D drives, 16 cones.
"""

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.terra import bits, rules
from playloop.games.terra.machine import STRIDE, Machine
from playloop.games.terra.rules import World
from playloop.plugins.contract import Array

# Prices, in steps of driving that are worth taking to avoid each.
_NO_SURE_EXIT = 40.0  # Every way out of the stop crosses ground that is to be dug.
_HEAP_IN_THE_WAY = 80.0  # A finished heap must be moved to reach the work beside it.
_RELAY = 160.0  # The dump zone is out of reach, so the load will have to be moved again.
_NEVER = 1e6
_DIRECTION, _ARM = np.divmod(np.arange(16), 2)


class Planner:
    """Chooses an action from the world alone."""

    def __init__(self, machine: Machine, extends_arm: bool = True) -> None:
        self._machine = machine
        self._usable = (_ARM == 0) | extends_arm
        self._stops = -(-machine.side // STRIDE)

    def __call__(self, key: Array, world: World) -> Array:
        machine, legal = self._machine, rules.legal_actions(self._machine, world, rules.look(world))
        lattice = STRIDE * np.arange(self._stops)
        rows, columns = (jnp.minimum(at % STRIDE + lattice, machine.side - 1) for at in (world.x, world.y))
        survey = jax.vmap(jax.vmap(self._survey, (None, None, 0)), (None, 0, None))
        prices, open_drives, dump_worth = survey(world, rows, columns)

        here = (world.x // STRIDE, world.y // STRIDE)
        cone_prices = prices[*here, world.base]
        drive_prices = self._drive_prices(prices.min(-1), open_drives)[*here, world.base]
        swing = (_DIRECTION - rules.direction(world) + 4) % 8 - 4
        effort = abs(swing) + (world.arm != _ARM)
        is_loaded = world.loaded > 0
        is_source = np.arange(16) == world.source
        cone = jnp.where(
            is_loaded, effort - dump_worth[here] + _NEVER * is_source, effort + 9 * cone_prices
        ).argmin()
        aim = jnp.select(
            [swing[cone] < 0, swing[cone] > 0, cone % 2 > world.arm, cone % 2 < world.arm],
            [machine.cabin_clockwise, machine.cabin_anticlockwise, machine.extend, machine.retract],
            machine.do,
        )
        action = jnp.where(is_loaded | (cone_prices.min() <= drive_prices.min()), aim, drive_prices.argmin())

        # With no work within reach of any route, moving heaps at random may open one.
        has_plan = is_loaded | (jnp.minimum(cone_prices.min(), drive_prices.min()) < _NEVER)
        allowed = legal.at[machine.extend].min(self._usable[1])
        return jnp.where(has_plan & legal[action], action, jax.random.categorical(key, jnp.log(allowed)))

    def _survey(self, world: World, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """One stop's `[4, 16]` prices for working, `[4, D]` open drives and `[16]` worth of dumping."""
        machine, seen = self._machine, rules.look(world._replace(x=x, y=y))
        layers = [seen.undug, seen.heaps, seen.heaps & ~seen.resting, seen.room & seen.resting, seen.room]
        to_dig, heaps, misplaced, good_room, any_room = machine.cones.count(jnp.stack(layers)) * self._usable
        blocked = jnp.stack([~seen.drivable, ~seen.drivable | seen.undug])
        open_drives, sure_drives = machine.clearances.count(blocked) == 0
        can_leave = sure_drives[:, machine.strides > 0].any(1)

        def elsewhere(tiles: Array) -> Array:
            return tiles.sum() > tiles

        can_dig = (to_dig > 0) & (heaps == 0)
        prices = jnp.where(can_dig | (misplaced > 0), 0, jnp.where(to_dig > 0, _HEAP_IN_THE_WAY, _NEVER))
        prices += jnp.where(elsewhere(good_room), 0, jnp.where(elsewhere(any_room), _RELAY, _NEVER))
        # Without a sure exit, leave the near ground behind the machine whole, so that it can still back out.
        behind = (abs((_DIRECTION - 2 * np.arange(4)[:, None]) % 8 - 4) <= 1) & (_ARM == 0)
        risk = jnp.where(behind | ~open_drives[:, 1:2], _NEVER, _NO_SURE_EXIT)
        is_last = (to_dig.sum() == bits.count(world.site.dig & ~world.dug)) & (heaps * to_dig == 0).all()
        prices += jnp.where(can_leave[:, None] | (is_last & elsewhere(good_room).all()), 0, risk)

        work = ((to_dig > 0) | (misplaced > 0)).reshape(8, 2).any(1)[_DIRECTION]
        crowding = (
            4 * work + 2 * (jnp.roll(work, 2) | jnp.roll(work, -2)) + (jnp.roll(work, 4) | jnp.roll(work, -4))
        )
        worth = jnp.where(good_room > 0, 200, jnp.where(any_room > 0, 0, -_NEVER))
        return prices, open_drives, worth - 50 * (to_dig > 0) - 6 * crowding + 10 * _ARM

    def _drive_prices(self, stop_prices: Array, open_drives: Array) -> Array:
        """`[G, G, 4, D]`: the least total price of driving on to some work, for each first drive."""
        destinations = self._machine.destinations
        row, column = np.indices((self._stops, self._stops))[..., None, None]
        places = (
            row + destinations[..., 0] // STRIDE,
            column + destinations[..., 1] // STRIDE,
            destinations[..., 2],
        )
        ends = np.ravel_multi_index(np.broadcast_arrays(*places), stop_prices.shape, mode="clip")

        def onward(totals: Array) -> Array:
            return jnp.where(open_drives, 1 + totals.ravel()[ends], _NEVER)

        def relax(_: int, totals: Array) -> Array:
            return jnp.minimum(stop_prices, onward(totals).min(-1))

        return onward(jax.lax.fori_loop(0, 3 * self._stops, relax, stop_prices))
