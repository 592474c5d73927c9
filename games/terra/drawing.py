"""Pictures of maps and of games, for people."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from playloop.games.terra import bits, rules
from playloop.games.terra.machine import HEADINGS, STRIDE, Machine
from playloop.games.terra.rules import World
from playloop.games.terra.site import Map

# The first five are also read back as the same things by --map_file.
_GROUND, _DIG, _ZONE = (240, 235, 222), (226, 110, 92), (168, 214, 160)
_OBSTACLE, _NO_DUMP = (38, 40, 46), (170, 172, 178)
_HOLE, _LOW_HEAP, _HIGH_HEAP = (70, 92, 140), (196, 152, 88), (110, 70, 28)
_BODY, _WHITE = (250, 196, 30), (255, 255, 255)
_PICTURE_SIDE, _CAPTION_HEIGHT, _GAP = 384, 24, 4


def draw_map(one: Map) -> np.ndarray:
    """One RGB pixel for each tile."""
    tiles = np.array([_DIG, _GROUND, _ZONE], np.uint8)[one.target + 1]
    tiles[~one.dumpability & (one.target >= 0)] = _NO_DUMP
    tiles[one.occupancy] = _OBSTACLE
    return tiles


def draw_preview(levels: Mapping[str, Sequence[Map]]) -> np.ndarray:
    """A captioned row of maps for each level."""
    rows = {
        title: np.hstack([_framed(_enlarged(draw_map(one), _PICTURE_SIDE // 2)) for one in maps])
        for title, maps in levels.items()
    }
    width = max(_PICTURE_SIDE, *(row.shape[1] for row in rows.values()))
    return np.vstack(
        [_captioned(_framed(row, right=width - row.shape[1], gap=0), title) for title, row in rows.items()]
    )


def draw_world(
    machine: Machine, world: World, layers: Mapping[str, np.ndarray], caption: str, trail: np.ndarray | None
) -> np.ndarray:
    """The site with its holes and heaps, any trail, the cone under the arm, and the machine."""
    from_site = Map(layers["target_map"], layers["padding_mask"] > 0, bits.unpack(world.site.dumpable))
    tiles, soil = draw_map(from_site), layers["dig_map"]
    tiles[soil < 0] = _HOLE
    height = np.minimum(soil[soil > 0, None] - 1, 6) / 6
    tiles[soil > 0] = (1 - height) * _LOW_HEAP + height * _HIGH_HEAP
    if trail is not None:
        tiles[trail] = 0.75 * tiles[trail] + 0.25 * np.array(_OBSTACLE)

    centre, direction = np.array([world.x, world.y]), int(rules.direction(world))
    cone = centre + machine.cone_offsets[rules.cone(world)]
    rows, columns = cone[((cone >= 0) & (cone < machine.side)).all(1)].T
    tiles[rows, columns] = 0.6 * tiles[rows, columns] + 0.4 * np.array(_BODY)
    tiles[layers["traversability_mask"] < 0] = _BODY
    picture = _enlarged(tiles, _PICTURE_SIDE)
    scale = len(picture) // machine.side

    def pixel(offset: np.ndarray) -> tuple[int, int]:
        row, column = (centre + offset + 0.5) * scale
        return int(column), int(row)  # OpenCV takes the column first.

    front, left = (
        HEADINGS[world.base] * (machine.length // 2),
        HEADINGS[(world.base + 1) % 4] * (machine.width // 2),
    )
    cv2.line(picture, pixel(front - left), pixel(front + left), _OBSTACLE, 3)
    angle, reach = direction * np.pi / 4, machine.near + STRIDE * (world.arm + 0.5)
    hub, tip = pixel(np.zeros(2)), pixel(reach * np.array([-np.sin(angle), np.cos(angle)]))
    cv2.line(picture, hub, tip, _OBSTACLE, 3, cv2.LINE_AA)
    cv2.circle(picture, hub, 9, _OBSTACLE, -1, cv2.LINE_AA)
    cv2.circle(picture, tip, 7, _OBSTACLE, -1, cv2.LINE_AA)
    cv2.circle(picture, tip, 5, _HIGH_HEAP if world.loaded else _WHITE, -1, cv2.LINE_AA)
    return _framed(_captioned(picture, caption))


def _enlarged(tiles: np.ndarray, most: int) -> np.ndarray:
    scale = most // len(tiles)
    return tiles.repeat(scale, 0).repeat(scale, 1)


def _framed(picture: np.ndarray, right: int = 0, gap: int = _GAP) -> np.ndarray:
    return cv2.copyMakeBorder(picture, gap, gap, gap, gap + right, cv2.BORDER_CONSTANT, value=_OBSTACLE)


def _captioned(picture: np.ndarray, text: str) -> np.ndarray:
    bar = np.full((_CAPTION_HEIGHT, picture.shape[1], 3), _OBSTACLE, np.uint8)
    cv2.putText(bar, text, (_GAP, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _WHITE, 1, cv2.LINE_AA)
    return np.vstack([bar, picture])
