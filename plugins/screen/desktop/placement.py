"""Keep a window at its size and wholly on the screen, where all of it can be captured."""

import time
from collections.abc import Callable

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.picture import Box
from playloop.plugins.screen.desktop.interface import Desktop, Disturbed

SETTLE_SECONDS = 5.0  # For a window manager to move, size or focus a window.
_ANSWER_SECONDS = 0.3  # Between requests.


class Placement:
    """Finds one window's box, and resizes or moves the window when it must."""

    def __init__(self, desktop: Desktop, handle: int, title: str, shape: tuple[int, int]) -> None:
        self._desktop, self._handle, self._title, self._shape = desktop, handle, title, shape

    def locate(self) -> Box:
        """Where the window is now. A moved window is simply followed."""
        box = self._desktop.locate(self._handle)
        if box is None:
            raise Disturbed("is minimised or hidden")
        if (box.height, box.width) != self._shape:
            raise Disturbed(f"is {box.width}x{box.height} instead of {self._shape[1]}x{self._shape[0]}")
        if box != self._nearest_place(box):
            raise Disturbed("is partly off the screen")
        return box

    def _nearest_place(self, box: Box) -> Box:
        """The box of the right size, wholly on the screen, that is nearest to this one."""
        screen, (height, width) = self._desktop.screen(), self._shape
        if height > screen.height or width > screen.width:
            raise UserError(
                f"The window is {width}x{height}, larger than the {screen.width}x{screen.height} screen. "
                "Make the game smaller, or give window.width and window.height and add --headless."
            )
        top = min(max(box.top, screen.top), screen.bottom - height)
        left = min(max(box.left, screen.left), screen.right - width)
        return Box(top, left, top + height, left + width)

    def put_right(self, rest: Callable[[float], None]) -> None:
        """`rest` waits for that many seconds."""
        deadline = time.monotonic() + SETTLE_SECONDS
        asked = None
        while (box := self._desktop.locate(self._handle)) and box != (place := self._nearest_place(box)):
            if time.monotonic() > deadline:
                raise UserError(
                    f"The window {self._title!r} is {box.width}x{box.height} at row {box.top}, "
                    f"column {box.left}, and would not be put right. It must be {place.width}x{place.height} "
                    "and wholly on the screen: move it, and set that size in the game's own options."
                )
            # A window manager places the frame rather than the client area, so ask again by the miss.
            down, right = place.top - box.top, place.left - box.left
            asked = (
                place
                if asked is None
                else Box(*(a + b for a, b in zip(asked, (down, right) * 2, strict=True)))
            )
            self._desktop.place(self._handle, asked)
            rest(_ANSWER_SECONDS)
