"""An Xvfb display that holds nothing but one stepped game, and so can be played without asking it anything."""

import mmap
import struct

import numpy as np
from Xlib import X

from playloop.plugins.screen.description.picture import Box, Point
from playloop.plugins.screen.desktop.interface import STROKE_GAP_MILLISECONDS
from playloop.plugins.screen.desktop.x11 import X11Desktop

# XTEST's requests: the extension's code, the request's, its length in words, and its arguments.
_FAKE_INPUT = struct.Struct("=BBHBB2xI12xhh8x")
_GRAB_CONTROL = struct.Struct("=BBH?3x")
# An XWD picture's heading: its own size, the width and height, the bytes in a row and the number of colours.
_HEADING = struct.Struct(">I12xII24xI24xI")
_COLOR_BYTES = 12


def map_screen(file: int) -> np.ndarray:
    """`[height, width, 4]` blue, green, red and padding: the live screen that Xvfb keeps in this open file."""
    memory = mmap.mmap(file, 0, access=mmap.ACCESS_READ)
    heading_bytes, width, height, row_bytes, colors = _HEADING.unpack_from(memory)
    start = heading_bytes + colors * _COLOR_BYTES
    return np.ndarray((height, width, 4), np.uint8, memory, start, (row_bytes, 4, 1))


class PrivateDesktop(X11Desktop):
    """Input is queued, to go with the game's next slice. Answers are kept until the server tells of a change."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._xtest = self._display.query_extension("XTEST").major_opcode
        # A game that has grabbed the server and then stands still must not lock out us or the library.
        self._display.xtest_grab_control(True)
        self._requests = bytearray(_GRAB_CONTROL.pack(self._xtest, 3, 2, True))
        self._screen = super().screen()
        self._boxes: dict[int, Box | None] = {}
        self._focused: int | None = None
        self._delay = 0  # Real milliseconds for the server to wait before the next input.
        self.known_pointer = Point(0, 0)

    def take_requests(self) -> bytes:
        requests = bytes(self._requests)
        self._requests.clear()
        return requests

    def watch(self, handle: int) -> None:
        """Have the server tell when this window moves, changes size, closes or loses the focus."""
        with self._talking(handle) as window:
            window.change_attributes(event_mask=X.StructureNotifyMask | X.FocusChangeMask)

    def take_news(self) -> None:
        """Forget the answers if anything has happened to the watched window."""
        with self._talking():
            for _ in range(self._display.pending_events()):
                self._display.next_event()
                self._forget()

    def _forget(self) -> None:
        self._boxes, self._focused = {}, None

    def screen(self) -> Box:
        return self._screen

    def locate(self, handle: int) -> Box | None:
        if handle not in self._boxes:
            self._boxes[handle] = super().locate(handle)
        return self._boxes[handle]

    def has_focus(self, handle: int) -> bool:
        if self._focused != handle and super().has_focus(handle):
            self._focused = handle
        return self._focused == handle

    def place(self, handle: int, box: Box) -> None:
        super().place(handle, box)
        self._forget()

    def pointer(self) -> Point:
        return self.known_pointer

    def move_pointer(self, start: Point, end: Point, relative: bool) -> None:
        super().move_pointer(start, end, relative)
        self.known_pointer = end

    def separate_strokes(self) -> None:
        self._delay = STROKE_GAP_MILLISECONDS

    def _fake(self, event: int, detail: int, column: int = 0, row: int = 0) -> None:
        self._requests += _FAKE_INPUT.pack(self._xtest, 2, 9, event, detail, self._delay, column, row)
        self._delay = 0
