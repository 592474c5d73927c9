"""Draw a simulated world for people."""

import math

import numpy as np

from playloop.games.starcraft import economy, fog
from playloop.games.starcraft.canvas import MARGIN, WIDTH, Canvas
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.sprites import (
    AMBER,
    BLUE,
    GAS,
    GREEN,
    MINERAL,
    ORDER_COLOURS,
    RED,
    SPRITES,
    TEXT,
    TRACK,
    bar,
    order_target,
)
from playloop.games.starcraft.tables import FUNCTION_NAMES, LOOPS_PER_SECOND, SCREEN_WIDTH
from playloop.games.starcraft.world import NOBODY, World

_FAINT = (140, 153, 175)
_LONG_NAME = 20  # Letters that fit beside the clock at full size.
_SHOT_LOOPS = 8  # How long a shot stays in the picture.


def draw(map_name: str, minigame: Minigame, world: World) -> np.ndarray:
    canvas, own, shown = Canvas(minigame), minigame.own_count, fog.shown(minigame, world)
    if minigame.fog:
        _fog_and_camera(canvas, minigame, world)
    if minigame.has_economy:
        _economy(canvas, minigame, world)
    for slot, unit in reversed(list(enumerate(minigame.slots))):
        if slot == own - 1:  # Orders go over everything but the player's units.
            for ordered in np.flatnonzero(shown[:own]):
                _orders(canvas, world, int(ordered))
        if shown[slot]:
            SPRITES[unit.id](canvas, world, slot, unit)
    if minigame.has_combat:
        _shots_and_wounds(canvas, minigame, world, shown)

    seconds_left = math.ceil((minigame.loops - int(world.loop)) / LOOPS_PER_SECOND)
    elapsed = round((WIDTH - 2 * MARGIN) * int(world.loop) / minigame.loops)
    canvas.image[40:43, MARGIN:-MARGIN] = TRACK
    canvas.image[40:43, MARGIN : MARGIN + elapsed] = BLUE
    canvas.text(map_name, MARGIN, 28, 0.5 if len(map_name) <= _LONG_NAME else 0.42, TEXT)
    canvas.text(f"{seconds_left // 60}:{seconds_left % 60:02}", 250, 28, 0.5, _FAINT, right=True)
    canvas.text(f"Score {int(world.score)}", WIDTH - MARGIN, 28, 0.58, AMBER, right=True)
    canvas.text(FUNCTION_NAMES[int(world.last_function)], MARGIN, 326, 0.42, _FAINT)
    canvas.text("Playloop simulator", WIDTH - MARGIN, 326, 0.42, _FAINT, right=True)
    return canvas.image


def _orders(canvas: Canvas, world: World, slot: int) -> None:
    start = world.position[slot]
    for place, order in enumerate(world.orders[slot]):
        if order not in ORDER_COLOURS:
            return
        red, green, blue = colour = ORDER_COLOURS[order]
        target = order_target(world, slot, place)
        canvas.line(start, target, (red // 2, green // 2, blue // 2))
        for arm in np.array([(0.25, 0.25), (0.25, -0.25)]):
            canvas.line(target - arm, target + arm, colour, 2)
        start = target


def _fog_and_camera(canvas: Canvas, minigame: Minigame, world: World) -> None:
    x, y = fog.cells(minigame)
    lit = fog.in_sight(minigame, world, x, y[:, None])
    canvas.light(np.where(lit, 1.6, np.where(world.last_seen > 0, 0.95, 0.2)))
    corners = world.camera + np.array([[-SCREEN_WIDTH / 2], [SCREEN_WIDTH / 2]])
    low, high = np.clip(corners, *np.array(minigame.playable))
    canvas.box((low + high) / 2, (high - low) / 2, _FAINT, filled=False)


def _economy(canvas: Canvas, minigame: Minigame, world: World) -> None:
    for slot in np.flatnonzero(world.economy.planned):
        canvas.box(world.position[slot], minigame.slots[slot].footprint[0] / 2 - 0.12, _FAINT, filled=False)
    used, cap = economy.supply(minigame, world)
    canvas.text(f"Minerals {int(world.minerals)}", MARGIN, 55, 0.38, MINERAL)
    canvas.text(f"Gas {int(world.economy.vespene)}", 170, 55, 0.38, GAS)
    canvas.text(f"Supply {int(used)}/{int(cap)}", WIDTH - MARGIN, 55, 0.38, TEXT, right=True)


def _shots_and_wounds(canvas: Canvas, minigame: Minigame, world: World, shown: np.ndarray) -> None:
    state = world.combat
    for slot in np.flatnonzero(shown):
        unit, centre, foe = minigame.slots[slot], world.position[slot], state.foe[slot]
        ours = slot < minigame.own_count
        since_shot = unit.weapon.period * LOOPS_PER_SECOND - state.cooldown[slot]
        if foe != NOBODY and unit.weapon.period and since_shot < _SHOT_LOOPS:
            canvas.line(centre, world.position[foe], AMBER if ours else GAS)
        if state.health[slot] < unit.hit_points:
            share = state.health[slot] / unit.hit_points
            bar(canvas, centre + np.array((0, unit.radius + 0.3)), 0.4, share, GREEN if ours else RED)
