"""Read hearts and the boss's health from a full frame, in Isaac and in Bogwick alike."""

import numpy as np

from playloop.games.isaac import layout
from playloop.plugins.screen import Bar, Box, Icons, Sprite
from playloop.plugins.screen.picture import Point
from playloop.plugins.screen.readers import Color, Reader

SKULL_BOX = Box(*layout.SKULL_BOX)

# The last is red that its white glint has bled into, as filtering and compression make it do.
_REDS = (layout.HEART_RED, (255, 0, 4), (236, 14, 18))
# Soul hearts and black hearts have one colour in each half. The eternal half is white.
_FILLED = (*_REDS, (97, 117, 163), (72, 87, 121), (63, 63, 63), (48, 48, 48), (255, 255, 255))
_CURSE_BOX, _CURSE_MARK = Box(21, 95, 22, 96), Color(230, 230, 230)
# An empty half, a black heart and a black screen are too alike for one wide tolerance. So each colour
# is matched closely, at each of several brightnesses.
_GAINS, _TOLERANCE = np.linspace(0.85, 1.15, 7), 8
_BAR_THRESHOLD = 128


def hearts(box: Box, columns: int, rows: int, probes: tuple[tuple[int, int], ...]) -> Icons:
    """A reader of half-hearts, unreadable unless the first three hearts are plain to see."""
    return Icons(
        box,
        columns,
        _at_each_brightness(_FILLED),
        probes=tuple(Point(*probe) for probe in probes),
        rows=rows,
        empty=_at_each_brightness((layout.HEART_EMPTY,)),
        required=3,
        tolerance=_TOLERANCE,
    )


class BossBar:
    """The number of the bar's pixels that are strong in red, which holds for any of its shades."""

    box = Box(*layout.BAR_BOX)

    def __call__(self, frame: np.ndarray) -> float:
        return float((self.box.cut(frame)[..., 0] > _BAR_THRESHOLD).sum())


class RememberedSkull:
    """Whether the icon that was last seen beside a full bar is still there. Isaac's cannot be shipped."""

    box = SKULL_BOX

    def __init__(self) -> None:
        self._sprite: Sprite | None = None

    def __call__(self, frame: np.ndarray) -> float:
        if BossBar()(frame) >= layout.NEARLY_FULL_BAR:
            self._sprite = Sprite(self.box, self.box.cut(frame))
        return self._sprite(frame) if self._sprite else 0.0


def readers(skull: Reader) -> dict[str, Reader]:
    return {
        "hearts": hearts(
            Box(*layout.HEARTS_BOX), layout.HEART_COLUMNS, layout.HEART_ROWS, layout.HEART_PROBES
        ),
        "bar": BossBar(),
        "skull": skull,
        # Curse of the Unknown puts a question mark where the hearts were.
        "curse": Bar(_CURSE_BOX, (_CURSE_MARK,)),
    }


def _at_each_brightness(colors: tuple[tuple[int, ...], ...]) -> tuple[Color, ...]:
    scaled = np.minimum(np.round(_GAINS[:, None, None] * np.array(colors)), 255).astype(int)
    return tuple(Color(*color) for color in scaled.reshape(-1, 3).tolist())
