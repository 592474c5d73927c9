"""Read hearts and the boss's health from a full frame, in Isaac and in Bogwick alike."""

import numpy as np

from playloop.games.isaac import layout
from playloop.plugins.screen import Bar, Box, Icons, Sprite
from playloop.plugins.screen.description.picture import Point
from playloop.plugins.screen.reading.pixels import TOLERANCE, Color, matches
from playloop.plugins.screen.reading.readers import Reader

SKULL_BOX = Box(*layout.SKULL_BOX)

_REDS = (Color(*layout.HEART_RED), Color(255, 0, 4))
# Soul hearts and black hearts have one colour in each half. The eternal half is white.
_OTHER_HEARTS = ((97, 117, 163), (72, 87, 121), (63, 63, 63), (48, 48, 48), (255, 255, 255))
# An empty half, a black heart and a black screen are too alike for the tolerance that suits red. So
# they are matched closely, at each of several brightnesses.
_GAINS, _CLOSE = np.linspace(0.85, 1.15, 7)[:, None, None], 8
_CURSE_BOX, _CURSE_MARK = Box(21, 95, 22, 96), Color(230, 230, 230)
_BAR_THRESHOLD = 128


class Hearts:
    """Half-hearts, up to where the scenery begins. Unreadable unless the first three hearts are in view."""

    def __init__(self, box: Box, columns: int, rows: int, probes: tuple[tuple[int, int], ...]) -> None:
        self.box = box
        self._points = Icons(box, columns, _REDS, tuple(map(Point._make, probes)), rows).points.reshape(-1, 2)

    def __call__(self, frame: np.ndarray) -> float | None:
        halves = frame[self._points[:, 0], self._points[:, 1]]
        filled = matches(halves, _REDS, TOLERANCE) | _matches_closely(halves, _OTHER_HEARTS)
        in_row = np.logical_and.accumulate(filled | _matches_closely(halves, (layout.HEART_EMPTY,)))
        return float((filled & in_row).sum()) if in_row[:6].all() else None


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
        "hearts": Hearts(
            Box(*layout.HEARTS_BOX), layout.HEART_COLUMNS, layout.HEART_ROWS, layout.HEART_PROBES
        ),
        "bar": BossBar(),
        "skull": skull,
        # Curse of the Unknown puts a question mark where the hearts were.
        "curse": Bar(_CURSE_BOX, (_CURSE_MARK,)),
    }


def _matches_closely(pixels: np.ndarray, colors: tuple[tuple[int, ...], ...]) -> np.ndarray:
    return matches(pixels, np.minimum(np.round(_GAINS * colors), 255).tolist(), _CLOSE)
