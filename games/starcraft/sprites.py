"""How each type of unit is drawn for people."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from playloop.games.starcraft import units
from playloop.games.starcraft.canvas import Canvas, Colour
from playloop.games.starcraft.units import BEACON, SHARD, UnitType
from playloop.games.starcraft.world import NOBODY, Order, World

TEXT, TRACK, AMBER, RED = (235, 240, 248), (58, 71, 92), (250, 196, 80), (250, 100, 90)
GREEN, BLUE, _PALE_BLUE = (84, 232, 140), (58, 124, 240), (200, 226, 255)
MINERAL, GAS = (150, 236, 255), (130, 226, 96)
ORDER_COLOURS = {Order.MOVE: GREEN, Order.ATTACK: RED, Order.PATROL: AMBER, Order.BUILD: _PALE_BLUE}


def order_target(world: World, slot: int, place: int) -> np.ndarray:
    subject = NOBODY if world.subjects is None else world.subjects[slot, place]
    aimed = subject != NOBODY and world.orders[slot, place] in (Order.ATTACK, Order.BUILD)
    return world.position[subject] if aimed else world.targets[slot, place]


def bar(canvas: Canvas, centre: np.ndarray, half_width: float, share: float, colour: Colour) -> None:
    left = centre - (half_width, 0)
    canvas.line(left, centre + np.array((half_width, 0)), TRACK, 2)
    canvas.line(left, left + np.array((2 * half_width * share, 0)), colour, 2)


def _person(colour: Colour, canvas: Canvas, world: World, slot: int, unit: UnitType) -> None:
    centre, order = world.position[slot], world.orders[slot, 0]
    if world.selected[slot]:
        canvas.circle(centre, unit.radius + 0.25, GREEN, 1)
    canvas.circle(centre, unit.radius + 0.05, AMBER if order == Order.HOLD else _PALE_BLUE)
    canvas.circle(centre, unit.radius - 0.05, colour)
    way = order_target(world, slot, 0) - centre if order in ORDER_COLOURS else np.zeros(2)
    canvas.circle(centre + 0.17 * way / max(math.hypot(*way), 0.2), 0.11, TEXT)


def _worker(canvas: Canvas, world: World, slot: int, unit: UnitType) -> None:
    _person((226, 140, 56), canvas, world, slot, unit)
    if world.economy.cargo[slot]:
        is_gas = world.economy.source[slot] < len(world.selected)  # Of the sources, only refineries are ours.
        canvas.box(world.position[slot], 0.17, GAS if is_gas else MINERAL)


def _zerg(rim: Colour, body: Colour, canvas: Canvas, world: World, slot: int, unit: UnitType) -> None:
    canvas.circle(world.position[slot], unit.radius + 0.05, rim)
    canvas.circle(world.position[slot], unit.radius - 0.1, body)


def _structure(name: str, canvas: Canvas, world: World, slot: int, unit: UnitType) -> None:
    state, centre, half = world.economy, world.position[slot], unit.footprint[0] / 2 - 0.12
    canvas.box(centre, half, (42, 50, 68) if state.unbuilt[slot] else (38, 74, 142))
    canvas.box(centre, half, GREEN if world.selected[slot] else BLUE, filled=False)
    canvas.label(name, centre, TEXT)
    foot = centre - (0, half - 0.3)
    if state.unbuilt[slot]:
        bar(canvas, foot, half - 0.3, 1 - state.unbuilt[slot] / unit.build_loops, AMBER)
    elif state.queue[slot]:
        trainee = next(trainee for maker, trainee in units.TRAINS.values() if maker.id == unit.id)
        bar(canvas, foot, half - 0.3, state.trained[slot] / trainee.build_loops, GREEN)
        for place in range(state.queue[slot]):
            canvas.circle(centre + np.array((0.45 * place + 0.45 - half, half - 0.4)), 0.13, TEXT)


def _beacon(canvas: Canvas, world: World, slot: int, unit: UnitType) -> None:
    centre = world.position[slot]
    canvas.circle(centre, BEACON.radius, (30, 70, 62))
    canvas.circle(centre, BEACON.radius * 2 / 3, (34, 104, 78))
    canvas.circle(centre, BEACON.radius, GREEN, 2)
    canvas.circle(centre, 0.3, GREEN)


def _crystals(offsets: tuple[float, ...], canvas: Canvas, world: World, slot: int, unit: UnitType) -> None:
    for offset in offsets:
        shape = SHARD.radius * np.array([(0, 1), (0.65, 0), (0, -1), (-0.65, 0)])
        corners = world.position[slot] + (offset, 0) + shape
        canvas.polygon(corners, MINERAL)
        canvas.polygon(corners[:3], (56, 176, 222))


def _geyser(canvas: Canvas, world: World, slot: int, unit: UnitType) -> None:
    canvas.circle(world.position[slot], 1.3, (52, 72, 58))
    canvas.circle(world.position[slot], 0.6, GAS)


SPRITES: dict[int, Callable[[Canvas, World, int, UnitType], None]] = {
    units.MARINE.id: partial(_person, BLUE),
    units.SCV.id: _worker,
    units.ZERGLING.id: partial(_zerg, (255, 176, 160), (214, 66, 60)),
    units.BANELING.id: partial(_zerg, (214, 66, 60), (196, 244, 64)),
    units.ROACH.id: partial(_zerg, RED, (124, 48, 104)),
    units.COMMAND_CENTRE.id: partial(_structure, "Centre"),
    units.DEPOT.id: partial(_structure, "D"),
    units.BARRACKS.id: partial(_structure, "Rax"),
    units.REFINERY.id: partial(_structure, "Gas"),
    BEACON.id: _beacon,
    SHARD.id: partial(_crystals, (0,)),
    units.MINERAL_FIELD.id: partial(_crystals, (-0.6, 0, 0.6)),
    units.GEYSER.id: _geyser,
}
