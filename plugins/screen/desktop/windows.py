"""Windows: windows through pywin32, and input as scan codes, since many games ignore virtual key codes.

Tested against fakes of those libraries only.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress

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


class WindowsDesktop(Desktop):
    def __init__(self) -> None:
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
                if title and (box := self.locate(handle)):
                    found.append(WindowInfo(handle, title, box))
        return found

    def locate(self, handle: int) -> Box | None:
        with self._talking():
            _, _, width, height = win32gui.GetClientRect(handle)
            if win32gui.IsIconic(handle) or not win32gui.IsWindowVisible(handle):
                return None
            left, top = win32gui.ClientToScreen(handle, (0, 0))
        return Box(top, left, top + height, left + width)

    def screen(self) -> Box:
        names = ("SM_YVIRTUALSCREEN", "SM_XVIRTUALSCREEN", "SM_CYVIRTUALSCREEN", "SM_CXVIRTUALSCREEN")
        top, left, height, width = (win32api.GetSystemMetrics(getattr(win32con, name)) for name in names)
        return Box(top, left, top + height, left + width)

    def has_focus(self, handle: int) -> bool:
        return win32gui.GetForegroundWindow() == handle

    def focus(self, handle: int) -> None:
        with suppress(pywintypes.error):
            win32gui.SetForegroundWindow(handle)

    def place(self, handle: int, box: Box) -> None:
        client = self.locate(handle)
        if client is None:
            return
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

    def unlock_capitals(self) -> None:
        if win32api.GetKeyState(win32con.VK_CAPITAL) & 1:
            self.key("capslock", True)
            self.key("capslock", False)

    def pointer(self) -> Point:
        column, row = pydirectinput.position()
        return Point(row, column)

    def move_pointer(self, start: Point, end: Point, relative: bool) -> None:
        if relative:
            right, down = end.column - start.column, end.row - start.row
            # Acceleration would carry the pointer further than asked, and out of the window.
            pydirectinput.moveRel(right, down, relative=True, disable_mouse_acceleration=True)
        else:
            win32api.SetCursorPos((end.column, end.row))

    def scroll(self, notches: int) -> None:
        pydirectinput.scroll(notches)


def _library_name(name: str) -> str:
    return _NAMES.get(name) or UNSHIFTED.get(name, name)
