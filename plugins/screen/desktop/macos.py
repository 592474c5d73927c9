"""macOS: windows and input through PyObjC's Quartz. Tested against a fake of that library only.

Quartz gives only a window's outer bounds, so the title bar's height is taken off them. It cannot move or
size another program's window.
"""

from typing import Any

import AppKit
import Quartz

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.keys import MOUSE_BUTTONS, UNSHIFTED
from playloop.plugins.screen.description.picture import Box, Point
from playloop.plugins.screen.desktop.interface import Closed, Desktop, WindowInfo

# Virtual key codes name places on a US keyboard. Those of the characters run from 0; § marks a gap.
_CHARACTERS = "asdfhgzxcv§bqweryt123465=97-80]ou[ip§lj'k;\\,/nm.§ `"
_CODES = {character: code for code, character in enumerate(_CHARACTERS) if character != "§"}
_CODES |= {"enter": 36, "tab": 48, "backspace": 51, "escape": 53, "insert": 114, "delete": 117}
_CODES |= {"home": 115, "page_up": 116, "end": 119, "page_down": 121}
_CODES |= {"left": 123, "right": 124, "down": 125, "up": 126}
_CODES |= {"shift": 56, "alt": 58, "ctrl": 59, "right_shift": 60, "right_alt": 61, "right_ctrl": 62}
_CODES |= {
    f"f{n}": code for n, code in enumerate((122, 120, 99, 118, 96, 97, 98, 100, 101, 109, 103, 111), 1)
}
_CODES |= {f"keypad_{n}": code for n, code in enumerate((82, 83, 84, 85, 86, 87, 88, 89, 91, 92))}
_FLAGS = {"shift": "Shift", "ctrl": "Control", "alt": "Alternate"}
# Each button's word in the names of events, and its number.
_BUTTONS = {"mouse_left": ("Left", 0), "mouse_right": ("Right", 1), "mouse_middle": ("Other", 2)}
_MOST_MONITORS = 16
_TALLEST_BAR = 40  # Points.
_PRIVACY = "in System Settings, Privacy & Security"


class MacDesktop(Desktop):
    """The macOS desktop."""

    black_advice = f"Allow Screen Recording for your terminal {_PRIVACY}."

    def __init__(self) -> None:
        # Without these, windows have no titles and key presses vanish, with no error.
        if not Quartz.CGPreflightScreenCaptureAccess():
            raise UserError(f"macOS does not let Playloop see windows. {self.black_advice}")
        if not Quartz.CGPreflightPostEventAccess():
            raise UserError(
                f"macOS does not let Playloop press keys. Allow Accessibility for your terminal {_PRIVACY}."
            )
        self._held: set[str] = set()
        empty = AppKit.NSMakeRect(0, 0, 100, 0)
        titled = AppKit.NSWindow.frameRectForContentRect_styleMask_(empty, AppKit.NSWindowStyleMaskTitled)
        self._standard_bar = int(titled.size.height)
        self._bars: dict[
            int, int
        ] = {}  # The heights of title bars that have turned out to differ, by window.

    def _on_screen(self) -> list[Any]:
        """Ordinary windows, from front to back."""
        listed = Quartz.CGWindowListCopyWindowInfo(
            Quartz.kCGWindowListOptionOnScreenOnly, Quartz.kCGNullWindowID
        )
        return [window for window in listed or () if window["kCGWindowLayer"] == 0]

    def _window(self, handle: int) -> Any:
        listed = Quartz.CGWindowListCopyWindowInfo(Quartz.kCGWindowListOptionIncludingWindow, handle)
        if not listed:
            raise Closed("was closed")
        return listed[0]

    def windows(self) -> list[WindowInfo]:
        return [
            WindowInfo(window["kCGWindowNumber"], str(window["kCGWindowName"]), self._client(window))
            for window in self._on_screen()
            if window.get("kCGWindowName")
        ]

    def locate(self, handle: int) -> Box | None:
        window = self._window(handle)
        return self._client(window) if window.get("kCGWindowIsOnscreen") else None

    def _client(self, window: Any) -> Box:
        outer = _bounds(window)
        usual = 0 if outer in _monitors() else self._standard_bar  # A full-screen window has no title bar.
        bar = self._bars.get(window["kCGWindowNumber"], usual)
        return Box(min(outer.top + bar, outer.bottom), outer.left, outer.bottom, outer.right)

    def screen(self) -> Box:
        tops, lefts, bottoms, rights = zip(*_monitors(), strict=True)
        return Box(min(tops), min(lefts), max(bottoms), max(rights))

    def has_focus(self, handle: int) -> bool:
        in_front = self._on_screen()[:1]
        return any(
            window["kCGWindowNumber"] == handle and self._owner(window).isActive() for window in in_front
        )

    def _owner(self, window: Any) -> Any:
        owner = AppKit.NSRunningApplication.runningApplicationWithProcessIdentifier_(
            window["kCGWindowOwnerPID"]
        )
        if owner is None:
            raise Closed("was closed")
        return owner

    def focus(self, handle: int) -> None:
        self._owner(self._window(handle)).activateWithOptions_(AppKit.NSApplicationActivateIgnoringOtherApps)

    def place(self, handle: int, box: Box) -> None:
        """Nothing moves. But the size that is asked for reveals a window with no title bar, or a taller one."""
        outer = _bounds(self._window(handle))
        if outer.width == box.width and 0 <= outer.height - box.height <= _TALLEST_BAR:
            self._bars[handle] = outer.height - box.height

    def key(self, name: str, down: bool) -> None:
        (self._held.add if down else self._held.discard)(name)
        if name in MOUSE_BUTTONS:
            self._post(self._mouse_event(name, "Down" if down else "Up", self.pointer()))
        else:
            self._post(Quartz.CGEventCreateKeyboardEvent(None, _CODES[UNSHIFTED.get(name, name)], down))

    def is_down(self, name: str) -> bool:
        """Whether a person, or anything else, holds a key or mouse button now."""
        state = Quartz.kCGEventSourceStateCombinedSessionState
        if name in MOUSE_BUTTONS:
            return bool(Quartz.CGEventSourceButtonState(state, _BUTTONS[name][1]))
        return bool(Quartz.CGEventSourceKeyState(state, _CODES[name]))

    def _post(self, event: Any) -> None:
        # Each event carries its own modifiers. Setting them all also leaves Caps Lock out.
        held = {name.removeprefix("right_") for name in self._held} & _FLAGS.keys()
        Quartz.CGEventSetFlags(
            event, sum(getattr(Quartz, f"kCGEventFlagMask{_FLAGS[name]}") for name in held)
        )
        Quartz.CGEventPost(Quartz.kCGHIDEventTap, event)

    def _mouse_event(self, button: str | None, happening: str, point: Point) -> Any:
        word, number = _BUTTONS[button] if button else ("", 0)
        kind = getattr(Quartz, f"kCGEvent{word}Mouse{happening}")
        return Quartz.CGEventCreateMouseEvent(None, kind, (point.column, point.row), number)

    def pointer(self) -> Point:
        place = Quartz.CGEventGetLocation(Quartz.CGEventCreate(None))
        return Point(int(place.y), int(place.x))

    def move_pointer(self, start: Point, end: Point, relative: bool) -> None:
        button = next((name for name in MOUSE_BUTTONS if name in self._held), None)
        event = self._mouse_event(button, "Dragged" if button else "Moved", end)
        Quartz.CGEventSetIntegerValueField(event, Quartz.kCGMouseEventDeltaX, end.column - start.column)
        Quartz.CGEventSetIntegerValueField(event, Quartz.kCGMouseEventDeltaY, end.row - start.row)
        # Posting takes a moment, and a click that follows must not go to where the pointer was.
        Quartz.CGWarpMouseCursorPosition((end.column, end.row))
        self._post(event)

    def scroll(self, notches: int) -> None:
        self._post(Quartz.CGEventCreateScrollWheelEvent(None, Quartz.kCGScrollEventUnitLine, 1, notches))


def _monitors() -> list[Box]:
    _, monitors, _ = Quartz.CGGetActiveDisplayList(_MOST_MONITORS, None, None)
    return [
        Box(*map(int, (origin.y, origin.x, origin.y + size.height, origin.x + size.width)))
        for origin, size in map(Quartz.CGDisplayBounds, monitors)
    ]


def _bounds(window: Any) -> Box:
    top, left, height, width = (
        int(window["kCGWindowBounds"][name]) for name in ("Y", "X", "Height", "Width")
    )
    return Box(top, left, top + height, left + width)
