"""Windows: windows through pywin32, and input as scan codes, since many games ignore virtual key codes.

On a display that is scaled, say to 150%, Windows stretches the windows of games that do not scale themselves.
Places and sizes here are in the game's own pixels, so that a game file holds at any scaling.

Tested against fakes of those libraries only.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import pydirectinput
import pywintypes
import win32api
import win32con
import win32gui

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.keys import MOUSE_BUTTONS, UNSHIFTED
from playloop.plugins.screen.description.picture import Box, Point
from playloop.plugins.screen.desktop.interface import Closed, Desktop, WindowInfo

_NAMES = {
    "page_up": "pageup",
    "page_down": "pagedown",
    "right_shift": "shiftright",
    "right_ctrl": "ctrlright",
    "right_alt": "altright",
} | {f"keypad_{digit}": f"num{digit}" for digit in range(10)}
_PER_MONITOR_DPI_AWARE = 2
# Windows' codes for the keys that bear no character.
_VIRTUAL_KEYS = {"mouse_left": 1, "mouse_right": 2, "mouse_middle": 4, "backspace": 8, "tab": 9, "enter": 13}
_VIRTUAL_KEYS |= {
    "escape": 27,
    "page_up": 33,
    "page_down": 34,
    "end": 35,
    "home": 36,
    "insert": 45,
    "delete": 46,
}
_VIRTUAL_KEYS |= {"left": 37, "up": 38, "right": 39, "down": 40}
_VIRTUAL_KEYS |= {
    "shift": 160,
    "right_shift": 161,
    "ctrl": 162,
    "right_ctrl": 163,
    "alt": 164,
    "right_alt": 165,
}
_VIRTUAL_KEYS |= {f"keypad_{n}": 96 + n for n in range(10)} | {f"f{n}": 111 + n for n in range(1, 13)}


class _Stretch(NamedTuple):
    """Converts between the game's pixels and the screen's. The two agree at the window's top left corner."""

    corner: Point = Point(0, 0)
    down: float = 1.0
    across: float = 1.0

    def point(self, row: int, column: int) -> Point:
        top, left = self.corner
        return Point(top + round((row - top) * self.down), left + round((column - left) * self.across))

    def box(self, box: Box) -> Box:
        return Box(*self.point(box.top, box.left), *self.point(box.bottom, box.right))

    @property
    def undone(self) -> "_Stretch":
        return _Stretch(self.corner, 1 / self.down, 1 / self.across)


class _StretchedGrabber:
    """Captures all of a stretched window. The camera shrinks the frame to the size that it asked for."""

    def __init__(self, grabber: Any, desktop: "WindowsDesktop") -> None:
        self._grabber, self._desktop = grabber, desktop

    def grab(self, area: dict[str, int]) -> Any:
        top, left = area["top"], area["left"]
        box = self._desktop.stretch.box(Box(top, left, top + area["height"], left + area["width"]))
        return self._grabber.grab(
            {"top": box.top, "left": box.left, "width": box.width, "height": box.height}
        )

    def close(self) -> None:
        self._grabber.close()


class WindowsDesktop(Desktop):
    """The Windows desktop."""

    def __init__(self) -> None:
        self.stretch = _Stretch()  # Of the window that was last located, which is the one being played.
        # Otherwise a scaled display reports windows in logical pixels, while captures are in physical ones.
        with suppress(AttributeError, OSError):
            ctypes.windll.shcore.SetProcessDpiAwareness(_PER_MONITOR_DPI_AWARE)  # type: ignore[attr-defined]
        # The library's fail-safe raises even on releasing a key, and its pause would delay every one.
        pydirectinput.FAILSAFE, pydirectinput.PAUSE = False, None

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except pywintypes.error:
            raise Closed("was closed") from None

    def windows(self) -> list[WindowInfo]:
        handles: list[int] = []
        win32gui.EnumWindows(lambda handle, _: handles.append(handle), None)
        found = []
        for handle in handles:
            with suppress(Closed):
                title = win32gui.GetWindowText(handle)
                if title and (measured := self._measure(handle)):
                    found.append(WindowInfo(handle, title, measured[0]))
        return found

    def locate(self, handle: int) -> Box | None:
        box, self.stretch = self._measure(handle) or (None, self.stretch)
        return box

    def _measure(self, handle: int) -> tuple[Box, _Stretch] | None:
        with self._talking():
            _, _, shown_width, shown_height = win32gui.GetClientRect(handle)
            with _scaled_like(handle):
                _, _, width, height = win32gui.GetClientRect(handle)
            if win32gui.IsIconic(handle) or not win32gui.IsWindowVisible(handle):
                return None
            left, top = win32gui.ClientToScreen(handle, (0, 0))
        factors = (shown_height / height, shown_width / width) if width and height else (1.0, 1.0)
        return Box(top, left, top + height, left + width), _Stretch(Point(top, left), *factors)

    def grabber(self) -> Any:
        return _StretchedGrabber(super().grabber(), self)

    def screen(self) -> Box:
        names = ("SM_YVIRTUALSCREEN", "SM_XVIRTUALSCREEN", "SM_CYVIRTUALSCREEN", "SM_CXVIRTUALSCREEN")
        top, left, height, width = (win32api.GetSystemMetrics(getattr(win32con, name)) for name in names)
        return self.stretch.undone.box(Box(top, left, top + height, left + width))

    def has_focus(self, handle: int) -> bool:
        return win32gui.GetForegroundWindow() == handle

    def focus(self, handle: int) -> None:
        with suppress(pywintypes.error):
            win32gui.SetForegroundWindow(handle)

    def place(self, handle: int, box: Box) -> None:
        client = self.locate(handle)
        if client is None:
            return
        client, box = self.stretch.box(client), self.stretch.box(box)
        with self._talking():
            left, top, right, bottom = win32gui.GetWindowRect(handle)  # With its borders and title bar.
            win32gui.MoveWindow(
                handle,
                left + box.left - client.left,
                top + box.top - client.top,
                right - left + box.width - client.width,
                bottom - top + box.height - client.height,
                True,
            )

    def key(self, name: str, down: bool) -> None:
        if name in MOUSE_BUTTONS:
            (pydirectinput.mouseDown if down else pydirectinput.mouseUp)(button=name.removeprefix("mouse_"))
        elif not down:
            pydirectinput.keyUp(_library_name(name))
        elif not pydirectinput.keyDown(_library_name(name)):
            raise UserError(
                "Windows refused a key press. If the game runs as administrator, run Playloop so too."
            )

    def is_down(self, name: str) -> bool:
        """Whether a person, or anything else, holds a key or mouse button now."""
        code = _VIRTUAL_KEYS.get(name) or win32api.VkKeyScan(name) & 0xFF
        return bool(win32api.GetAsyncKeyState(code) & 0x8000)

    def unlock_capitals(self) -> None:
        if win32api.GetKeyState(win32con.VK_CAPITAL) & 1:
            self.key("capslock", True)
            self.key("capslock", False)

    def pointer(self) -> Point:
        column, row = pydirectinput.position()
        return self.stretch.undone.point(row, column)

    def move_pointer(self, start: Point, end: Point, relative: bool) -> None:
        if relative:
            right, down = end.column - start.column, end.row - start.row
            # Acceleration would carry the pointer further than asked, and out of the window.
            pydirectinput.moveRel(right, down, relative=True, disable_mouse_acceleration=True)
        else:
            row, column = self.stretch.point(*end)
            win32api.SetCursorPos((column, row))

    def scroll(self, notches: int) -> None:
        pydirectinput.scroll(notches)


@contextmanager
def _scaled_like(handle: int) -> Iterator[None]:
    """Within this block, Windows gives this thread the sizes that it gives to that window's own program."""
    user32 = ctypes.windll.user32  # type: ignore[attr-defined]
    awareness_of, set_awareness = user32.GetWindowDpiAwarenessContext, user32.SetThreadDpiAwarenessContext
    for function in (awareness_of, set_awareness):
        function.argtypes, function.restype = [ctypes.c_void_p], ctypes.c_void_p
    earlier = set_awareness(awareness_of(handle))
    try:
        yield
    finally:
        set_awareness(earlier)


def _library_name(name: str) -> str:
    return _NAMES.get(name) or UNSHIFTED.get(name, name)
