"""What the bridge needs from an operating system: windows, keys and the mouse."""

import os
import sys
import time
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.keys import UNSHIFTED
from playloop.plugins.screen.description.picture import Box, Point

STROKE_GAP_MILLISECONDS = 3


class Interruption(Exception):
    """Play cannot go on as it was. The message completes "The window ..."."""


class Closed(Interruption):
    """The game, its window or its display has gone, so it must be launched again."""


class Hung(Closed):
    """The game is still there, but no longer answers."""


class Disturbed(Interruption):
    """The window is still there, but lacks the focus, its size or its place on the screen."""


class WindowInfo(NamedTuple):
    """A window that is open on a desktop."""

    handle: int
    title: str
    box: Box  # The client area, in the pixels of the whole screen.


class Desktop(ABC):
    """One display. Its methods may be called from several threads, and raise `Closed` for a lost window."""

    # What to do about frames that are all black.
    black_advice = "Run the game in a window rather than full screen, and keep the screen unlocked."

    @abstractmethod
    def windows(self) -> list[WindowInfo]:
        """The visible windows that have a title."""

    @abstractmethod
    def locate(self, handle: int) -> Box | None:
        """A window's client area now, or None while it is minimised."""

    @abstractmethod
    def screen(self) -> Box:
        """The bounds of all monitors together."""

    @abstractmethod
    def has_focus(self, handle: int) -> bool: ...

    @abstractmethod
    def focus(self, handle: int) -> None:
        """Ask for the window to be raised and focused. The system may refuse."""

    @abstractmethod
    def place(self, handle: int, box: Box) -> None:
        """Ask for the client area to be moved and sized. The system may refuse."""

    @abstractmethod
    def key(self, name: str, down: bool) -> None:
        """Press or release a key or mouse button, or the key that bears a printable character."""

    @abstractmethod
    def pointer(self) -> Point: ...

    @abstractmethod
    def move_pointer(self, start: Point, end: Point, relative: bool) -> None:
        """Games that turn a camera ignore positions, and see only `relative` motion."""

    @abstractmethod
    def scroll(self, notches: int) -> None: ...

    def separate_strokes(self) -> None:
        """Hold the next press back. SDL takes a key's release and press at one time stamp for auto-repeat."""
        time.sleep(STROKE_GAP_MILLISECONDS / 1000)

    def needs_shift(self, character: str) -> bool:
        return character in UNSHIFTED

    def unlock_capitals(self) -> None:
        """Turn Caps Lock off, where it would change which key the game receives."""
        return None

    def grabber(self) -> Any:
        """A new capture handle, to be used and closed by the calling thread alone."""
        import mss

        return mss.MSS()

    def close(self) -> None:
        return None


def open_desktop(display: str | None = None) -> Desktop:
    """The named X display, or the desktop that the user is at."""
    if display is None and sys.platform in ("win32", "darwin"):
        return _native_desktop(sys.platform)
    if display is None:
        advice = "add --headless to give the game an invisible display of its own"
        if os.environ.get("WAYLAND_DISPLAY") or os.environ.get("XDG_SESSION_TYPE") == "wayland":
            raise UserError(
                "This is a Wayland desktop, which lets no program capture or control another's window. "
                f"Log in to an X11 (Xorg) session, or {advice}."
            )
        display = os.environ.get("DISPLAY")
        if not display:
            raise UserError(f"There is no display: DISPLAY is not set. Run this on a desktop, or {advice}.")
    from playloop.plugins.screen.desktop.x11 import X11Desktop

    return X11Desktop(display)


def _native_desktop(platform: str) -> Desktop:
    try:
        if platform == "win32":
            from playloop.plugins.screen.desktop.windows import WindowsDesktop

            return WindowsDesktop()
        from playloop.plugins.screen.desktop.macos import MacDesktop

        return MacDesktop()
    except ImportError as error:
        raise UserError(
            f"Screen games need the package {error.name!r} here. In Playloop's folder, run: pip install ."
        ) from None
