"""Which of pysc2's functions are available, and what calling one does."""

import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import combat, economy, fog, orders, production, selection, worker_orders
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.tables import ALWAYS_AVAILABLE, FUNCTION_COUNT, FUNCTIONS, POINT_ARGUMENTS
from playloop.games.starcraft.world import NOBODY, World, clamp, either, minimap_grid, screen_grid
from playloop.plugins.contract import Array, Arrays


def available(minigame: Minigame, world: World) -> Array:
    """`[573]`, true for each function that can be called now."""
    army = minigame.column(lambda unit: unit.army) & world.alive
    mask = _among(*ALWAYS_AVAILABLE) | (_among("select_army") & army.any())
    mask |= _among("select_unit") & (world.selected.sum() > 1)
    types = minigame.own_column(lambda unit: unit.id)
    for unit in dict.fromkeys(minigame.slots[: minigame.own_count]):
        mask |= _among(*unit.abilities) & (world.selected & (types == unit.id)).any()
    if minigame.has_economy:
        for name, possible in _economy_conditions(minigame, world).items():
            mask = jnp.where(_among(name), possible, mask)
    return mask


def call(minigame: Minigame, resolution: int, world: World, function: Array, arguments: Arrays) -> World:
    """The world just after a call, before any time passes. An unavailable function does nothing."""
    function = jnp.where(available(minigame, world)[function], function, FUNCTIONS["no_op"].id)
    screen = screen_grid(world, resolution)
    pixel = {name: jnp.stack(arguments[name]) for name in POINT_ARGUMENTS}
    on_minimap = minimap_grid(resolution).to_world(pixel["minimap"])

    add = arguments["select_add"]
    recalled, groups = selection.by_control_group(
        world, arguments["control_group_id"], arguments["control_group_act"]
    )
    changes = {
        "move_camera": {"camera": clamp(on_minimap, minigame.camera_range)},
        "select_point": {
            "selected": selection.by_point(
                minigame, world, screen, pixel["screen"], arguments["select_point_act"]
            )
        },
        "select_rect": {
            "selected": selection.by_rectangle(
                minigame, world, screen, pixel["screen"], pixel["screen2"], add
            )
        },
        "select_control_group": {"selected": recalled, "groups": groups},
        "select_unit": {
            "selected": selection.by_panel(
                minigame, world, arguments["select_unit_id"], arguments["select_unit_act"]
            )
        },
        "select_army": {"selected": selection.army(minigame, world, add)},
    }
    if minigame.has_economy:
        idle = economy.idle_workers(minigame, world)
        changes["select_idle_worker"] = {
            "selected": selection.idle_workers(world, idle, arguments["select_worker"])
        }
    for name, fields in changes.items():
        world = either(function == FUNCTIONS[name].id, world._replace(**fields), world)

    order, aims_at_minimap = (jnp.asarray(table)[function] for table in _ability_tables())
    able = jnp.asarray(minigame.own_column(lambda unit: _among(*unit.abilities)))[:, function]
    target = clamp(
        jnp.where(aims_at_minimap, on_minimap, screen.to_world(pixel["screen"])), minigame.playable
    )
    command = orders.Command(function, world.selected & able, order, target)
    if minigame.has_combat:
        clicked = selection.pointed_at(minigame, world, screen, pixel["screen"], fog.shown(minigame, world))
        command = combat.aim(minigame, command, clicked)
    if minigame.has_economy:
        standing = world.alive & minigame.column(lambda unit: unit.speed == 0)
        clicked = selection.pointed_at(minigame, world, screen, pixel["screen"], standing)
        clicked = jnp.where(aims_at_minimap, NOBODY, clicked)
        world = production.obey(minigame, world, command, clicked, arguments["build_queue_id"])
        world, command = worker_orders.obey(minigame, world, command, clicked)
    world = orders.give(
        world, command.units, command.order, command.target, arguments["queued"] == 1, command.subject
    )
    return world._replace(last_function=function)


def _economy_conditions(minigame: Minigame, world: World) -> Arrays:
    """Whether each function that needs more than the right selection is available."""
    conditions = worker_orders.conditions(minigame, world) | production.conditions(minigame, world)
    return {name: possible for name, possible in conditions.items() if name in minigame.functions}


def _among(*names: str) -> np.ndarray:
    return np.isin(np.arange(FUNCTION_COUNT), [FUNCTIONS[name].id for name in names])


def _ability_tables() -> tuple[np.ndarray, np.ndarray]:
    """For each function id, the order it gives and whether its target is on the minimap."""
    order = np.zeros(FUNCTION_COUNT, np.int32)
    for name, function in FUNCTIONS.items():
        order[function.id] = orders.ABILITY_ORDERS.get(name.partition("_")[0], 0)
    return order, _among(*(name for name, function in FUNCTIONS.items() if "minimap" in function.arguments))
