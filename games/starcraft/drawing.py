"""Draw a simulated world for people."""

import math

import cv2
import numpy as np

from playloop.games.starcraft.maps import BEACON, MARINE, SHARD, Minigame
from playloop.games.starcraft.tables import FUNCTION_NAMES, LOOPS_PER_SECOND
from playloop.games.starcraft.world import Order, World

Colour = tuple[int, int, int]

_WIDTH, _HEIGHT = 384, 336
_MARGIN, _FIELD_TOP, _FIELD_HEIGHT = 16, 52, 256
_FRACTION_BITS = 4  # OpenCV takes positions between pixels as fixed-point integers.

_BACKGROUND, _GROUND, _GRID = (13, 17, 26), (31, 39, 52), (39, 49, 64)
_TEXT, _FAINT, _TRACK = (235, 240, 248), (140, 153, 175), (58, 71, 92)
_GREEN, _BLUE, _PALE_BLUE, _AMBER = (84, 232, 140), (58, 124, 240), (200, 226, 255), (250, 196, 80)
_ORDER_COLOURS = {Order.MOVE: _GREEN, Order.ATTACK: (250, 100, 90), Order.PATROL: _AMBER}


def draw(map_name: str, minigame: Minigame, world: World) -> np.ndarray:
    canvas = _Canvas(minigame)
    for slot, unit in reversed(list(enumerate(minigame.slots))):
        if slot == minigame.own_count - 1:  # Orders go over the pickups and under the player's units.
            for own in range(minigame.own_count):
                _orders(canvas, world, own)
        if world.alive[slot]:
            _SPRITES[unit](canvas, world, slot)

    seconds_left = math.ceil((minigame.loops - int(world.loop)) / LOOPS_PER_SECOND)
    elapsed = round((_WIDTH - 2 * _MARGIN) * int(world.loop) / minigame.loops)
    canvas.image[40:43, _MARGIN:-_MARGIN] = _TRACK
    canvas.image[40:43, _MARGIN : _MARGIN + elapsed] = _BLUE
    canvas.text(map_name, _MARGIN, 28, 0.5, _TEXT)
    canvas.text(f"{seconds_left // 60}:{seconds_left % 60:02}", 250, 28, 0.5, _FAINT, right=True)
    canvas.text(f"Score {int(world.score)}", _WIDTH - _MARGIN, 28, 0.58, _AMBER, right=True)
    canvas.text(FUNCTION_NAMES[int(world.last_function)], _MARGIN, 326, 0.42, _FAINT)
    canvas.text("Playloop simulator", _WIDTH - _MARGIN, 326, 0.42, _FAINT, right=True)
    return canvas.image


class _Canvas:
    """A picture of the playable area, drawn on in world units."""

    def __init__(self, minigame: Minigame) -> None:
        self.image = np.empty((_HEIGHT, _WIDTH, 3), np.uint8)
        cv2.rectangle(self.image, (0, 0), (_WIDTH, _HEIGHT), _BACKGROUND, cv2.FILLED)
        (left, bottom), (right, top) = minigame.playable
        self._middle = np.mean(minigame.playable, 0)
        self._scale = min((_WIDTH - 2 * _MARGIN) / (right - left), _FIELD_HEIGHT / (top - bottom))
        self.polygon(np.array([(left, bottom), (right, bottom), (right, top), (left, top)]), _GROUND)
        for x in np.arange(left + 2, right, 2):
            self.line((x, bottom), (x, top), _GRID)
        for y in np.arange(bottom + 2, top, 2):
            self.line((left, y), (right, y), _GRID)

    def circle(self, centre: np.ndarray, radius: float, colour: Colour, width: int = cv2.FILLED) -> None:
        size = round(radius * self._scale * 2**_FRACTION_BITS)
        cv2.circle(self.image, self._fixed(centre).tolist(), size, colour, width, cv2.LINE_AA, _FRACTION_BITS)

    def line(
        self, start: np.ndarray | tuple, end: np.ndarray | tuple, colour: Colour, width: int = 1
    ) -> None:
        ends = self._fixed(np.array([start, end])).tolist()
        cv2.line(self.image, ends[0], ends[1], colour, width, cv2.LINE_AA, _FRACTION_BITS)

    def polygon(self, corners: np.ndarray, colour: Colour) -> None:
        cv2.fillConvexPoly(self.image, self._fixed(corners), colour, cv2.LINE_AA, _FRACTION_BITS)

    def text(self, words: str, x: int, y: int, size: float, colour: Colour, right: bool = False) -> None:
        font = cv2.FONT_HERSHEY_SIMPLEX
        x -= cv2.getTextSize(words, font, size, 1)[0][0] if right else 0
        cv2.putText(self.image, words, (x, y), font, size, colour, 1, cv2.LINE_AA)

    def _fixed(self, points: np.ndarray) -> np.ndarray:
        middle = (_WIDTH / 2, _FIELD_TOP + _FIELD_HEIGHT / 2)
        pixels = (points - self._middle) * (self._scale, -self._scale) + middle
        return np.round(pixels * 2**_FRACTION_BITS).astype(np.int32)


def _orders(canvas: _Canvas, world: World, slot: int) -> None:
    start = world.position[slot]
    for order, target in zip(world.orders[slot], world.targets[slot], strict=True):
        if order not in _ORDER_COLOURS:
            return
        red, green, blue = colour = _ORDER_COLOURS[order]
        canvas.line(start, target, (red // 2, green // 2, blue // 2))
        for arm in np.array([(0.25, 0.25), (0.25, -0.25)]):
            canvas.line(target - arm, target + arm, colour, 2)
        start = target


def _marine(canvas: _Canvas, world: World, slot: int) -> None:
    centre, order = world.position[slot], world.orders[slot, 0]
    if world.selected[slot]:
        canvas.circle(centre, MARINE.radius + 0.25, _GREEN, 1)
    canvas.circle(centre, MARINE.radius + 0.05, _AMBER if order == Order.HOLD else _PALE_BLUE)
    canvas.circle(centre, MARINE.radius - 0.05, _BLUE)
    way = world.targets[slot, 0] - centre if order in _ORDER_COLOURS else np.zeros(2)
    canvas.circle(centre + 0.17 * way / max(math.hypot(*way), 0.2), 0.11, _TEXT)


def _beacon(canvas: _Canvas, world: World, slot: int) -> None:
    centre = world.position[slot]
    canvas.circle(centre, BEACON.radius, (30, 70, 62))
    canvas.circle(centre, BEACON.radius * 2 / 3, (34, 104, 78))
    canvas.circle(centre, BEACON.radius, _GREEN, 2)
    canvas.circle(centre, 0.3, _GREEN)


def _shard(canvas: _Canvas, world: World, slot: int) -> None:
    corners = world.position[slot] + SHARD.radius * np.array([(0, 1), (0.65, 0), (0, -1), (-0.65, 0)])
    canvas.polygon(corners, (150, 236, 255))
    canvas.polygon(corners[:3], (56, 176, 222))


_SPRITES = {MARINE: _marine, BEACON: _beacon, SHARD: _shard}
