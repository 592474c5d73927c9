"""The panel of observations: each as a small picture, or as numbers where there are few."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from playloop.stream import shapes as s
from playloop.stream.scene import Observation, compact
from playloop.stream.shapes import Area, Box, Picture, Shape, Text, clipped

_MOST_TILES, _MOST_PLANES, _MOST_NUMBERS, _CAPTION = 12, 8, 6, 15
_LONGEST_SIDE = 256
_INFERNO = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_INFERNO)[0, :, ::-1]
_HEAT = np.maximum(_INFERNO, np.array([13, 17, 26], np.uint8))
_BELOW_ZERO = np.array([70, 150, 255])
_CLASS_COLORS = np.array(
    [
        *((69, 214, 192), (96, 165, 250), (255, 183, 74), (255, 92, 114), (169, 150, 255), (163, 230, 53)),
        *((244, 114, 182), (226, 232, 240), (180, 120, 70), (34, 130, 90), (100, 116, 139)),
    ],
    np.uint8,
)


class Tile(NamedTuple):
    """A captioned picture, or a few numbers."""

    name: str
    pixels: np.ndarray | None
    numbers: list[float]


def heat(shares: np.ndarray) -> np.ndarray:
    """Shares from -1 to 1 as RGB: blue below zero, dark at zero, and glowing above."""
    pixels = _HEAT[(255 * np.clip(shares, 0, 1)).astype(np.uint8)]
    below = shares < 0
    pixels[below] = np.maximum(np.minimum(-shares[below], 1)[:, None] * _BELOW_ZERO, _HEAT[0])
    return pixels


def panel(observations: list[Observation], area: Area) -> list[Shape]:
    tiles = [tile for each in observations for tile in _tiles(each)]
    if len(tiles) > _MOST_TILES:  # Blank layers are left out first.
        blank = [tile.pixels is not None and bool((tile.pixels == tile.pixels[0, 0]).all()) for tile in tiles]
        tiles = [tiles[index] for index in sorted(np.argsort(blank, kind="stable")[:_MOST_TILES])]
    aspects = [1 if tile.pixels is None else tile.pixels.shape[1] / tile.pixels.shape[0] for tile in tiles]

    def width_of_a_tile(columns: int) -> float:
        return area.cells(len(tiles), columns, 6)[0].inset(bottom=_CAPTION).fitting(aspects[0]).width

    cells = area.cells(len(tiles), max(range(1, len(tiles) + 1), key=width_of_a_tile), 6)
    drawn: list[Shape] = []
    for tile, aspect, cell in zip(tiles, aspects, cells, strict=True):
        place, middle = cell.inset(bottom=_CAPTION).fitting(aspect), cell.x + cell.width / 2
        name = tile.name if s.text_width(tile.name, 11) <= cell.width else tile.name.rpartition("/")[2]
        drawn.append(Text(middle, place.bottom + 9, clipped(name, 11, cell.width), 11, s.MUTED, "middle"))
        drawn += _numbers(tile.numbers, place) if tile.pixels is None else [Picture(*place, tile.pixels)]
    return drawn


def _numbers(numbers: list[float], area: Area) -> list[Shape]:
    cells = area.inset(2, 4, 4).cells(len(numbers), 1 if len(numbers) < 3 else 2, 0)
    size = int(min(cells[0].height * 0.8, cells[0].width / 3, 22))
    return [
        Box(*area, s.WELL, 4),
        *(
            Text(
                cell.x + cell.width / 2,
                cell.y + cell.height / 2,
                compact(number),
                max(size, 5),
                s.INK,
                "middle",
            )
            for number, cell in zip(numbers, cells, strict=True)
        ),
    ]


def _tiles(observation: Observation) -> list[Tile]:
    name, values = observation["name"], np.nan_to_num(observation["values"], posinf=0, neginf=0)
    if values.ndim < 2:
        if values.size <= _MOST_NUMBERS:
            return [Tile(name, None, values.reshape(-1).astype(float).tolist())]
        side = math.ceil(math.sqrt(values.size))  # A long vector is folded into rows.
        values = np.pad(values, (0, -values.size % side)).reshape(-1, side)
    stride = -(-max(values.shape[:2]) // _LONGEST_SIDE)
    values = values[::stride, ::stride]
    if observation["classes"]:
        ids = values.astype(np.int64)
        return [
            Tile(
                name,
                np.where(ids[..., None] > 0, _CLASS_COLORS[(ids - 1) % len(_CLASS_COLORS)], _HEAT[0]),
                [],
            )
        ]
    values = values.reshape(*values.shape[:2], -1)
    count = values.shape[2]
    if values.dtype == np.uint8 and observation["high"] == 255 and min(values.shape[:2]) >= 8:
        # Camera frames, in colour or grey.
        frames = (
            np.split(values, count // 3, -1) if count % 3 == 0 else np.split(values.repeat(3, -1), count, -1)
        )
        pictures = [np.ascontiguousarray(frame) for frame in frames[-_MOST_PLANES:]]
    else:
        planes = np.moveaxis(values.astype(np.float32), -1, 0)
        planes = planes if count <= _MOST_PLANES else planes.max(0, keepdims=True)
        pictures = [heat(0.85 * plane / (np.abs(plane).max() or 1)) for plane in planes]
    return [
        Tile(name if len(pictures) == 1 else f"{name} {index + 1}", picture, [])
        for index, picture in enumerate(pictures)
    ]
