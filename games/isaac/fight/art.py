"""Bogwick's pictures, drawn from shapes at half size and doubled: a candle against a toad.

Every colour is opaque or absent, so a pixel of the screen depends on one sprite alone, and the
simulator can draw just the pixels that the agent sees.
"""

from functools import cache

import numpy as np

from playloop.games.isaac import layout

Colour = tuple[int, int, int]

BAR_COLUMNS = layout.FULL_BAR // 3
BAR_MARGIN = 2  # Pixels of frame around the bar's red.
HERO_LOOKS = ((0, -1), (-1, 0), (0, 1), (1, 0))
BOSS_POSES = ("sitting", "crouching", "swelling", "swollen", "spitting", "leaping")

_INK, _BAR_RED = (16, 12, 18), (212, 0, 0)


class _Canvas:
    """An RGBA picture, in art pixels. Shapes are given by their centre (x, y) and half-extents."""

    def __init__(self, width: int, height: int) -> None:
        self.pixels = np.zeros((height, width, 4), np.uint8)
        self.y, self.x = np.mgrid[:height, :width] + 0.5

    def fill(self, where: np.ndarray, colour: Colour) -> None:
        self.pixels[where] = (*colour, 255)

    def oval(self, x: float, y: float, across: float, down: float, colour: Colour) -> None:
        self.fill(((self.x - x) / across) ** 2 + ((self.y - y) / down) ** 2 <= 1, colour)

    def box(self, x: float, y: float, across: float, down: float, colour: Colour) -> None:
        self.fill((abs(self.x - x) <= across) & (abs(self.y - y) <= down), colour)

    def outline(self) -> None:
        solid = np.pad(self.pixels[..., 3] > 0, 1)
        beside = solid[:-2, 1:-1] | solid[2:, 1:-1] | solid[1:-1, :-2] | solid[1:-1, 2:]
        self.fill(beside & ~solid[1:-1, 1:-1], _INK)

    def doubled(self) -> np.ndarray:
        return self.pixels.repeat(2, 0).repeat(2, 1)


@cache
def sprites() -> dict[str, np.ndarray]:
    """Each sprite's variants, as `[variants, height, width, 4]` RGBA."""
    variants = {
        "shadow": [_shadow(size) for size in (1.0, 0.8, 0.6)],
        "boss": [_boss(pose) for pose in BOSS_POSES],
        "tear": [_missile((70, 110, 220), (110, 150, 240))],
        "shot": [_missile((170, 210, 40), (200, 220, 90))],
        "hero": [_hero(look, hurt) for hurt in (False, True) for look in HERO_LOOKS],
        "heart": [_heart(halves) for halves in range(3)],
        "bar": [_bar(columns) for columns in range(BAR_COLUMNS + 1)],
        "skull": [_skull()],
    }
    return {name: np.stack(pictures) for name, pictures in variants.items()}


@cache
def room() -> np.ndarray:
    """The empty room, `[540, 960, 3]` RGB."""
    canvas = _Canvas(layout.WIDTH // 2, layout.HEIGHT // 2)
    top, left, bottom, right = (edge // 2 for edge in layout.FLOOR)
    x, y, tile = canvas.x.astype(int), canvas.y.astype(int), layout.TILE // 2
    outside = np.maximum(np.maximum(left - x, x - right + 1), np.maximum(top - y, y - bottom + 1))
    canvas.fill(outside > 0, (22, 22, 30))

    wall = (outside > 0) & (outside <= 22)
    canvas.fill(wall, (84, 86, 104))
    brick = (x + 8 * (y // 8 % 2)) // 16 * 7 + y // 8 * 3
    canvas.fill(wall & (brick % 5 == 0), (76, 90, 92))
    canvas.fill(wall & ((y % 8 == 0) | ((x + 8 * (y // 8 % 2)) % 16 == 0)), (68, 70, 86))
    canvas.fill((outside == 1) | (outside == 22), (100, 102, 120))

    floor = outside <= 0
    canvas.fill(floor, (46, 54, 56))
    canvas.fill(floor & (((x - left) // tile + (y - top) // tile) % 2 == 0), (44, 57, 50))
    canvas.fill(floor & (((x - left) % tile == 0) | ((y - top) % tile == 0)), (41, 49, 50))
    canvas.fill(floor & ((x * x * 31 + y * y * 17 + x * y * 7) % 211 == 0), (46, 66, 44))
    return np.ascontiguousarray(canvas.doubled()[..., :3])


def _hero(look: tuple[int, int], hurt: bool) -> np.ndarray:
    canvas = _Canvas(16, 24)
    wax = (255, 226, 222) if hurt else (255, 252, 240)
    canvas.box(8, 15, 7, 7, wax)
    canvas.box(8, 22.5, 7, 0.5, (196, 150, 70))
    canvas.oval(8, 4.5, 2.6, 3.6, (226, 60, 40) if hurt else (250, 150, 30))
    canvas.oval(8, 6, 1.2, 1.8, (255, 200, 70))
    if look != (0, -1):  # Facing away, it shows no eyes.
        for eye in (5.5, 10.5):
            canvas.box(eye + 2 * look[0], 13, 0.5, 1, _INK)
    canvas.outline()
    return canvas.doubled()


def _boss(pose: str) -> np.ndarray:
    canvas = _Canvas(52, 48)
    skin, dark, belly = (92, 142, 74), (64, 108, 60), (150, 158, 104)
    across, down = {"crouching": (25, 14), "leaping": (19, 21)}.get(pose, (23, 18))
    middle = 45 - down
    for side in (-1, 1):
        canvas.oval(26 + side * (across - 6), 43, 6, 3.5, dark)
    canvas.oval(26, middle, across, down, skin)
    canvas.oval(26, middle + down * 0.55, across * 0.62, down * 0.42, belly)
    for x, y in ((-0.75, -0.1), (0.7, -0.25), (-0.1, -0.7), (0.2, -0.5), (0.8, 0.25), (-0.8, 0.3)):
        canvas.oval(26 + x * across, middle + y * down, 1.7, 1.4, dark)
    for side in (-1, 1):
        x, y = 26 + side * across * 0.48, middle - down * 0.82
        canvas.oval(x, y, 5.5, 4.5, skin)
        canvas.oval(x, y, 3.6, 3, (224, 160, 40))
        canvas.box(x, y, 2.2, 0.8, _INK)
    if pose in ("swelling", "swollen"):
        size = 0.7 if pose == "swelling" else 1.0
        canvas.oval(26, middle + 7, 19 * size, 11 * size, (226, 168, 130))
        canvas.oval(20, middle + 4, 4 * size, 2 * size, (236, 190, 160))
    if pose == "spitting":
        canvas.oval(26, middle + 2, 14, 9, (60, 14, 30))
        canvas.oval(26, middle + 7, 7, 3, (180, 60, 84))
    else:
        frown = middle - down * 0.25 + ((canvas.x - 26) / across) ** 2 * 8
        canvas.fill((abs(canvas.y - frown) < 0.8) & (abs(canvas.x - 26) < across * 0.66), _INK)
    canvas.outline()
    return canvas.doubled()


def _shadow(size: float) -> np.ndarray:
    canvas = _Canvas(48, 28)
    canvas.oval(24, 14, 24 * size, 14 * size, (8, 10, 14))
    return canvas.doubled()


def _missile(colour: Colour, glint: Colour) -> np.ndarray:
    canvas = _Canvas(7, 7)
    canvas.oval(3.5, 3.5, 3.7, 3.7, colour)
    canvas.oval(2.5, 2.5, 1.2, 1.2, glint)
    return canvas.doubled()


def _heart(halves: int) -> np.ndarray:
    canvas = _Canvas(11, 10)
    lobes = np.minimum(np.hypot(canvas.x - 3, canvas.y - 3), np.hypot(canvas.x - 8, canvas.y - 3)) <= 3
    shape = lobes | ((canvas.y > 3) & (abs(canvas.x - 5.5) < 10 - canvas.y))
    canvas.fill(shape, (120, 110, 120))
    padded = np.pad(shape, 1)
    inner = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    canvas.fill(inner, layout.HEART_EMPTY)
    canvas.fill(inner & (canvas.x < 6 * halves), layout.HEART_RED)
    return canvas.doubled()


def _bar(columns: int) -> np.ndarray:
    """Drawn at full size, since a tear takes about three columns off it."""
    height = 3 + 2 * BAR_MARGIN
    pixels = np.full((height, BAR_COLUMNS + 2 * BAR_MARGIN, 4), (96, 88, 96, 255), np.uint8)
    inside = pixels[BAR_MARGIN:-BAR_MARGIN, BAR_MARGIN:-BAR_MARGIN, :3]
    inside[:] = layout.HEART_EMPTY
    inside[:, :columns] = _BAR_RED
    return pixels


def _skull() -> np.ndarray:
    """A toad's skull. It stops short of the two columns that its box shares with the bar's."""
    canvas = _Canvas(15, 16)
    bone = (170, 164, 140)
    canvas.oval(7.5, 8.5, 6.5, 4.5, bone)
    canvas.box(7.5, 13, 4, 1.5, bone)
    for side in (-1, 1):
        canvas.oval(7.5 + side * 3.5, 5, 3, 3.5, bone)
        canvas.oval(7.5 + side * 3.5, 5.5, 1.7, 2, _INK)
    canvas.fill(
        (canvas.y > 11) & (canvas.y < 14) & (abs(canvas.x - 7.5) < 4) & (canvas.x // 1 % 2 == 0), _INK
    )
    canvas.outline()
    return canvas.doubled()
