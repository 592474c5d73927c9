"""Hear a person's keys and mouse: only those that a game names, and only while its window has the focus."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from playloop.plugins.screen.description.keys import MOUSE_BUTTONS
from playloop.plugins.screen.description.picture import Point
from playloop.plugins.screen.desktop.interface import Desktop, Interruption
from playloop.plugins.screen.person.choices import Input

_POLL_SECONDS = 0.004
_CLOSE_SECONDS = 5.0


class Listener:
    """Gathers events, which come from another thread, into the `Input` of each step."""

    def __init__(
        self, keys: Collection[str], has_focus: Callable[[], bool], pointer: Callable[[], Point]
    ) -> None:
        self.keys, self._has_focus, self._pointer = frozenset(keys), has_focus, pointer
        self._held, self._pressed, self._scrolled = set[str](), set[str](), 0
        self._clicked_at: Point | None = None
        self._was_at: Point | None = None
        self._lock = threading.Lock()

    def key(self, name: str, down: bool) -> None:
        with self._lock, suppress(Interruption):
            if not down:
                self._held.discard(name)
            elif name in self.keys and name not in self._held and self._has_focus():
                self._held.add(name)
                self._pressed.add(name)
                if name in MOUSE_BUTTONS:
                    self._clicked_at = self._pointer()

    def scroll(self, notches: int) -> None:
        with self._lock, suppress(Interruption):
            self._scrolled += notches * self._has_focus()

    def take(self) -> Input | None:
        """What was done since the last call, or None if the window does not have the focus."""
        with self._lock:
            done, was_at, self._was_at = None, self._was_at, None
            with suppress(Interruption):
                if self._has_focus():
                    at = self._was_at = self._pointer()
                    moved = Point(*(now - before for now, before in zip(at, was_at or at, strict=True)))
                    done = Input(
                        frozenset(self._held),
                        frozenset(self._pressed),
                        self._clicked_at or at,
                        moved,
                        self._scrolled,
                    )
            if done is None:
                self._held.clear()
            self._pressed, self._scrolled, self._clicked_at = set(), 0, None
            return done


def listening(desktop: Desktop, listener: Listener) -> AbstractContextManager[None]:
    """Within this, the desktop's events reach the listener."""
    if hasattr(desktop, "is_down"):
        return _polling(desktop.is_down, listener)
    from playloop.plugins.screen.person.x11 import recording  # It imports X11's library.

    return recording(desktop, listener)


@contextmanager
def _polling(is_down: Callable[[str], bool], listener: Listener) -> Iterator[None]:
    """Windows and macOS are asked about each key in turn. This cannot hear the wheel."""
    closed = threading.Event()

    def poll() -> None:
        while not closed.wait(_POLL_SECONDS):
            for name in listener.keys:
                listener.key(name, is_down(name))

    thread = threading.Thread(target=poll, name="playloop-listener", daemon=True)
    thread.start()
    try:
        yield
    finally:
        closed.set()
        thread.join(_CLOSE_SECONDS)
