"""Render pysc2's feature layers and player vector from a simulated world."""

import itertools
import math
from collections.abc import Callable
from functools import cached_property

import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import economy, fog
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.tables import OWN, PLAYER_VECTOR, SCREEN_WIDTH, VISIBLE
from playloop.games.starcraft.world import Grid, Order, World, length
from playloop.plugins.contract import Array

_FULL_PIXEL = 16  # What `unit_density_aa` counts for a pixel that one unit covers entirely.


class Renderer:
    """The layers of one grid, each `[row, column]` and computed only when asked for."""

    def __init__(self, minigame: Minigame, world: World, grid: Grid, is_minimap: bool) -> None:
        self._minigame, self._world, self._grid, self._is_minimap = minigame, world, grid, is_minimap

    def layer(self, name: str) -> Array:
        world, column, size = self._world, self._minigame.column, self._grid.resolution
        match name:
            case "visibility_map":
                seen = fog.visibility(self._minigame, world, self._centres) if self._minigame.fog else VISIBLE
                return seen * self._box(*np.array(self._minigame.playable, np.float32))
            case "pathable" | "buildable":
                return self._box(*np.array(self._minigame.playable, np.float32))
            case "camera":
                return self._box(world.camera - SCREEN_WIDTH / 2, world.camera + SCREEN_WIDTH / 2)
            case "player_id":
                return self._paint(column(lambda unit: unit.owner.id))
            case "player_relative":
                return self._paint(column(lambda unit: unit.owner.relative))
            case "unit_type" if not self._is_minimap:  # The real game leaves the minimap's empty.
                return self._paint(column(lambda unit: unit.id))
            case "selected":
                return self._paint(world.selected)
            case "active" if self._minigame.has_economy:
                own = self._minigame.own_count
                return self._paint((world.orders[:, 0] != Order.NONE) | (world.economy.queue[:own] > 0))
            case "active":
                return self._paint(world.orders[:, 0] != Order.NONE)
            case "unit_hit_points":
                return self._paint(self._health)
            case "unit_hit_points_ratio":
                return self._paint(255 * self._health // column(lambda unit: max(unit.hit_points, 1)))
            case "build_progress" if self._minigame.has_economy:
                built = economy.built_share(self._minigame, world)
                return self._paint(jnp.where(built < 1, jnp.ceil(255 * built), 0))
            case "unit_density":
                return jnp.minimum(self._total(self._grid.covers, margin=0), 15)
            case "unit_density_aa":
                return jnp.minimum(jnp.round(_FULL_PIXEL * self._total(self._coverage, margin=1)), 255)
        # The maps are flat, and nothing on them has creep, energy, shields, buffs or the like.
        return jnp.zeros((size, size), jnp.uint8)

    @property
    def _health(self) -> Array:
        """Whole hit points, `[U]`. A structure starts with a tenth of them and gains the rest as it rises."""
        if self._minigame.has_combat:
            return jnp.ceil(self._world.combat.health)
        full = self._minigame.column(lambda unit: unit.hit_points)
        if self._minigame.has_economy:
            return jnp.round(full * (0.1 + 0.9 * economy.built_share(self._minigame, self._world)))
        return full

    @property
    def _centres(self) -> Array:
        """`[resolution, 2]`: the world's x in each column, beside its y in each row."""
        return self._grid.to_world(np.arange(self._grid.resolution)[:, None].repeat(2, 1))

    def _box(self, low: Array, high: Array) -> Array:
        """The pixels whose centres lie in a rectangle of the world."""
        centres = self._centres
        inside = (low <= centres) & (centres <= high)
        return inside[:, 1, None] & inside[:, 0]

    def _paint(self, values: Array) -> Array:
        """The value of the topmost unit on each pixel, from `[U]` or `[P]` values; 0 elsewhere."""
        padded = jnp.pad(jnp.asarray(values, jnp.int16), (0, len(self._minigame.slots) + 1 - len(values)))
        return padded.at[self._topmost].get(mode="promise_in_bounds", wrap_negative_indices=False)

    @cached_property
    def _topmost(self) -> Array:
        """The slot seen on each pixel, or U where there is none."""
        size, nobody = self._grid.resolution, len(self._minigame.slots)
        slots, pixels, covered = self._stamps(self._grid.covers, margin=0)
        canvas = jnp.full(size * size, nobody, jnp.int32)
        return canvas.at[pixels].min(jnp.where(covered, slots, nobody)).reshape(size, size)

    def _total(self, amount: Callable[..., Array], margin: int) -> Array:
        size = self._grid.resolution
        _, pixels, amounts = self._stamps(amount, margin)
        return jnp.zeros(size * size).at[pixels].add(amounts.astype(jnp.float32)).reshape(size, size)

    def _coverage(self, position: Array, radius: Array, pixel: Array) -> Array:
        """Roughly the share of a pixel that a disc covers, fading over one pixel at its edge."""
        radius = radius * self._grid.scale
        share = radius + 0.5 - length(pixel + 0.5 - self._grid.from_world(position))
        return jnp.clip(share, 0, min(1, math.pi * radius**2))

    def _stamps(self, amount: Callable[..., Array], margin: int) -> tuple[Array, Array, Array]:
        """Flat lists of slots, pixel indices and `amount` there, over a small square around each unit.

        Visiting only those squares, `margin` pixels wider than the discs, keeps the cost of a unit
        far below that of testing it against the whole grid.
        """
        grid, stamps, first = self._grid, [], 0
        present = fog.shown(self._minigame, self._world)
        for unit, run in itertools.groupby(self._minigame.slots):
            slots = slice(first, first := first + len(list(run)))
            side = int(grid.diameter(unit.radius)) + 2 * margin
            position = self._world.position[slots, None]
            pixel = grid.corner(position, side) + np.indices((side, side)).reshape(2, -1).T
            shown = present[slots, None] & ((pixel >= 0) & (pixel < grid.resolution)).all(-1)
            stamps.append(
                (
                    np.arange(slots.start, slots.stop).repeat(side * side),
                    jnp.where(shown, pixel[..., 1] * grid.resolution + pixel[..., 0], 0).ravel(),
                    (amount(position, unit.radius, pixel) * shown).ravel(),
                )
            )
        owners, pixels, amounts = map(jnp.concatenate, zip(*stamps, strict=True))
        return owners, pixels, amounts


def player_vector(minigame: Minigame, world: World) -> Array:
    supply = minigame.column(lambda unit: unit.supply) * world.alive
    army = minigame.column(lambda unit: unit.army) & world.alive
    known = {
        "player_id": OWN.id,
        "minerals": world.minerals,
        "food_used": supply.sum(),
        "food_army": (supply * army).sum(),
        "army_count": army.sum(),
    }
    if minigame.has_economy:
        known["food_used"], known["food_cap"] = economy.supply(minigame, world)
        known["vespene"] = world.economy.vespene
        known["food_workers"] = (supply * ~army).sum()
        known["idle_worker_count"] = economy.idle_workers(minigame, world).sum()
    return jnp.array([known.get(name, 0) for name in PLAYER_VECTOR])
