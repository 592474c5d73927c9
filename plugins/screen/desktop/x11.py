"""X11: windows through Xlib, and input through the XTEST extension, which games take for a real keyboard."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import mss
from Xlib import XK, X, error
from Xlib.display import Display
from Xlib.protocol.event import ClientMessage

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.keys import MOUSE_BUTTONS
from playloop.plugins.screen.description.picture import Box, Point
from playloop.plugins.screen.desktop.interface import Closed, Desktop, WindowInfo

# Other names become keysyms by being capitalised: "page_up" is Page_Up.
_KEYSYMS = {
    "enter": "Return",
    "backspace": "BackSpace",
    "shift": "Shift_L",
    "ctrl": "Control_L",
    "alt": "Alt_L",
    "right_shift": "Shift_R",
    "right_ctrl": "Control_R",
    "right_alt": "Alt_R",
} | {f"keypad_{digit}": f"KP_{digit}" for digit in range(10)}
WHEEL_UP, WHEEL_DOWN = 4, 5
_FROM_A_PAGER = 2  # Window managers obey these requests, where they may ignore an application's.


class X11Desktop(Desktop):
    """One X display."""

    def __init__(self, name: str) -> None:
        self.name = name
        try:
            self._display = Display(name)
        except (error.DisplayError, error.ConnectionClosedError, OSError, OverflowError) as failure:
            raise UserError(
                f"Cannot open the display {name!r}: {failure}. Correct DISPLAY, or add --headless."
            ) from None
        if not self._display.has_extension("XTEST"):
            self._display.close()
            raise UserError(f"The display {name!r} lacks XTEST, so it takes no keys. Add --headless.")
        # Requests without a reply fail when a window has just closed, which the next query reports.
        self._display.set_error_handler(lambda *_: None)
        self._root = self._display.screen().root
        self._lock = threading.RLock()

    @contextmanager
    def _talking(self, handle: int = 0) -> Iterator[Any]:
        """Hold the connection, and give the window with this handle."""
        with self._lock:
            try:
                yield self._display.create_resource_object("window", handle)
                self._display.flush()
            except error.XError:
                raise Closed("was closed") from None
            except (error.ConnectionClosedError, OSError):
                raise Closed("lost its display") from None

    def windows(self) -> list[WindowInfo]:
        with self._talking():
            return list(self._titled_below(self._root))

    def _titled_below(self, parent: Any) -> Iterator[WindowInfo]:
        for window in parent.query_tree().children:
            with suppress(error.XError):  # It closed while being looked at.
                box = self._box(window)
                if box is None:
                    continue
                # A window manager's frame may copy the title of the client inside it.
                inner = list(self._titled_below(window))
                title = self._title(window)
                if title and all(each.title != title for each in inner):
                    yield WindowInfo(window.id, title, box)
                else:
                    yield from inner

    def _title(self, window: Any) -> str:
        for name, encoding in (("_NET_WM_NAME", "utf-8"), ("WM_NAME", "latin-1")):
            found = window.get_full_property(self._display.get_atom(name), X.AnyPropertyType)
            if found and found.format == 8 and found.value:
                return bytes(found.value).decode(encoding, "replace").rstrip("\0")
        return ""

    def _box(self, window: Any) -> Box | None:
        if window.get_attributes().map_state != X.IsViewable:
            return None
        size, corner = window.get_geometry(), self._root.translate_coords(window, 0, 0)
        return Box(corner.y, corner.x, corner.y + size.height, corner.x + size.width)

    def locate(self, handle: int) -> Box | None:
        with self._talking(handle) as window:
            return self._box(window)

    def screen(self) -> Box:
        with self._talking():
            size = self._root.get_geometry()
            return Box(0, 0, size.height, size.width)

    def has_focus(self, handle: int) -> bool:
        with self._talking(), suppress(error.XError):
            window = self._display.get_input_focus().focus
            while not isinstance(window, int) and window.id not in (handle, self._root.id):
                window = window.query_tree().parent
            return not isinstance(window, int) and window.id == handle
        return False

    def focus(self, handle: int) -> None:
        with self._talking(handle) as window:
            request = ClientMessage(
                window=window,
                client_type=self._display.get_atom("_NET_ACTIVE_WINDOW"),
                data=(32, [_FROM_A_PAGER, X.CurrentTime, 0, 0, 0]),
            )
            self._root.send_event(request, X.SubstructureRedirectMask | X.SubstructureNotifyMask)
            # Without a window manager, nobody answers that request.
            window.configure(stack_mode=X.Above)
            window.set_input_focus(X.RevertToParent, X.CurrentTime)

    def place(self, handle: int, box: Box) -> None:
        with self._talking(handle) as window:
            window.configure(x=box.left, y=box.top, width=box.width, height=box.height)

    def keycode(self, name: str) -> tuple[int, bool]:
        """The key that gives a name or character in the user's layout, and whether it needs Shift."""
        keysym = ord(name) if len(name) == 1 else XK.string_to_keysym(_KEYSYMS.get(name, name.title()))
        for keycode, level in self._display.keysym_to_keycodes(keysym):
            if level < 2:
                return keycode, level == 1
        raise UserError(f"This keyboard layout has no key for {name!r}. Use a US layout, or add --headless.")

    def key(self, name: str, down: bool) -> None:
        if down and name.startswith("keypad_"):  # Without Num Lock, these arrive as arrows.
            self._set_lock("num_lock", X.Mod2Mask, on=True)
        if name in MOUSE_BUTTONS:
            self._button(MOUSE_BUTTONS.index(name) + 1, down)
        else:
            self._fake(X.KeyPress if down else X.KeyRelease, self.keycode(name)[0])

    def _button(self, number: int, down: bool) -> None:
        self._fake(X.ButtonPress if down else X.ButtonRelease, number)

    def _fake(self, event: int, detail: int, column: int = 0, row: int = 0) -> None:
        with self._talking():
            self._display.xtest_fake_input(event, detail, x=column, y=row)

    def needs_shift(self, character: str) -> bool:
        return self.keycode(character)[1]

    def unlock_capitals(self) -> None:
        self._set_lock("caps_lock", X.LockMask, on=False)

    def _set_lock(self, key: str, mask: int, on: bool) -> None:
        with self._talking():
            if bool(self._root.query_pointer().mask & mask) != on:
                for event in (X.KeyPress, X.KeyRelease):  # Never queued, so that the next query shows it.
                    self._display.xtest_fake_input(event, self.keycode(key)[0])

    def pointer(self) -> Point:
        with self._talking():
            place = self._root.query_pointer()
            return Point(place.root_y, place.root_x)

    def move_pointer(self, start: Point, end: Point, relative: bool) -> None:
        row, column = (end.row - start.row, end.column - start.column) if relative else end
        self._fake(X.MotionNotify, relative, column, row)

    def scroll(self, notches: int) -> None:
        for down in (True, False) * abs(notches):
            self._button(WHEEL_UP if notches > 0 else WHEEL_DOWN, down)

    def grabber(self) -> Any:
        return mss.MSS(display=self.name)

    def close(self) -> None:
        with suppress(Closed), self._talking():
            self._display.sync()  # The server drops what it has not yet read from a closed connection.
        with self._lock, suppress(error.ConnectionClosedError, OSError):
            self._display.close()
