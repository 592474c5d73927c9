"""pysc2's ways of selecting units. Each gives the `[P]` selection that would follow.

An `act` is an index into that argument's options, in the order of `tables.CHOICE_ARGUMENTS`.
"""

import jax.numpy as jnp

from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.world import Grid, World, first, length, slot_of
from playloop.plugins.contract import Array


def by_point(minigame: Minigame, world: World, screen: Grid, pixel: Array, act: Array) -> Array:
    """Select, toggle, select all of the type on screen, or add them. A miss changes nothing."""
    radius = minigame.own_column(lambda unit: unit.radius)
    under = screen.covers(world.position[: minigame.own_count], radius, pixel) & _alive(world)
    clicked = first(under)
    on_screen = _touching(minigame, world, screen, 0, screen.resolution)
    alike = _same_type(minigame, clicked) & on_screen
    outcomes = jnp.stack([clicked, world.selected ^ clicked, alike, world.selected | alike])
    return jnp.where(clicked.any(), outcomes[act], world.selected)


def by_rectangle(
    minigame: Minigame, world: World, screen: Grid, corner: Array, opposite: Array, add: Array
) -> Array:
    """Select or add what touches the pixels between two corners. An empty box changes nothing."""
    low, high = jnp.minimum(corner, opposite), jnp.maximum(corner, opposite) + 1
    found = _touching(minigame, world, screen, low, high)
    if minigame.has_economy:  # A box takes a structure only when it holds nothing that walks.
        walkers = found & minigame.own_column(lambda unit: unit.speed > 0)
        found = jnp.where(walkers.any(), walkers, first(found))
    return _select(world, found, add)


def army(minigame: Minigame, world: World, add: Array) -> Array:
    return _select(world, minigame.own_column(lambda unit: unit.army) & _alive(world), add)


def idle_workers(world: World, idle: Array, act: Array) -> Array:
    """Select or add the next of the `[P]` idle workers, or all of them."""
    later = idle & (jnp.arange(len(idle)) > slot_of(world.selected & idle)) & ~world.selected
    found = jnp.where(act >= 2, idle, first(jnp.where(later.any(), later, idle)))
    return _select(world, found, act % 2)


def pointed_at(minigame: Minigame, world: World, screen: Grid, pixel: Array, among: Array) -> Array:
    """The slot of the topmost of the `[U]` given units on a pixel, or NOBODY."""
    return slot_of(screen.covers(world.position, minigame.column(lambda unit: unit.radius), pixel) & among)


def by_panel(minigame: Minigame, world: World, index: Array, act: Array) -> Array:
    """Keep or drop the `index`th selected unit, or all of its type. An empty place changes nothing."""
    clicked = world.selected & (jnp.cumsum(world.selected) == index + 1)
    alike = _same_type(minigame, clicked)
    outcomes = world.selected & jnp.stack([clicked, ~clicked, alike, ~alike])
    return jnp.where(clicked.any(), outcomes[act], world.selected)


def by_control_group(world: World, group: Array, act: Array) -> tuple[Array, Array]:
    """Recall, set or append, the last two perhaps stealing from other groups. Also gives the groups."""
    members, selected = world.groups[group], world.selected
    outcomes = jnp.stack([members, selected, members | selected, selected, members | selected])
    others = world.groups & ~(selected & (act >= 3))
    groups = jnp.where((jnp.arange(len(others)) == group)[:, None], outcomes[act], others)
    return _select(world, members & _alive(world) & (act == 0), add=0), groups


def _select(world: World, found: Array, add: Array) -> Array:
    return found | (world.selected & ((add == 1) | ~found.any()))


def _alive(world: World) -> Array:
    return world.alive[: len(world.selected)]


def _same_type(minigame: Minigame, chosen: Array) -> Array:
    types = minigame.own_column(lambda unit: unit.id)
    return types == (types * chosen).max()


def _touching(minigame: Minigame, world: World, screen: Grid, low: Array, high: Array) -> Array:
    """The units whose discs reach a box given in fractional pixels."""
    spot = screen.from_world(world.position[: minigame.own_count])
    radius = minigame.own_column(lambda unit: unit.radius) * screen.scale
    return (length(spot - jnp.clip(spot, low, high)) <= radius) & _alive(world)
