"""The keyboard and mouse, for one window. Nothing is pressed unless that window has the focus."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from playloop.plugins.screen.description.actions import Action
from playloop.plugins.screen.description.keys import MOUSE_BUTTONS
from playloop.plugins.screen.description.picture import Box, Point
from playloop.plugins.screen.desktop.interface import Closed, Desktop, Disturbed


class Controls:
    """Sends actions to the window, and knows which keys are down."""

    def __init__(self, desktop: Desktop, handle: int, locate: Callable[[], Box]) -> None:
        self._desktop, self._handle, self._locate = desktop, handle, locate
        self.held: list[str] = []

    def has_focus(self) -> bool:
        return self._desktop.has_focus(self._handle)

    def pointer(self) -> Point:
        """Where the pointer is, from the window's top left corner."""
        box, (row, column) = self._locate(), self._desktop.pointer()
        return Point(row - box.top, column - box.left)

    def check_focus(self) -> None:
        if not self.has_focus():
            self.release()
            self._locate()  # A window that has closed has no focus either.
            raise Disturbed("lost the focus")

    def apply(self, action: Action) -> None:
        """Hold exactly this action's keys, so an action with none lets go of everything."""
        self.check_focus()
        is_retyped = any(key in self.held and key not in MOUSE_BUTTONS for key in action.click)
        self._let_go([key for key in self.held if key not in action.keys or key in action.click])
        if is_retyped:
            self._desktop.separate_strokes()
        wanted = [*action.keys, *action.click]
        if action.point or action.move or action.scroll or any(key in MOUSE_BUTTONS for key in wanted):
            self._aim(action)
        self._press(wanted)
        if action.scroll:
            self._desktop.scroll(action.scroll)

    def press_character(self, character: str) -> None:
        self.check_focus()
        self._press(["shift", character] if self._desktop.needs_shift(character) else [character])

    def release(self) -> None:
        with suppress(Closed):  # Keys go up with their display.
            self._let_go(self.held)
        self.held.clear()

    def _press(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key not in self.held:
                self._desktop.key(key, True)
                self.held.append(key)

    def _let_go(self, keys: list[str]) -> None:
        for key in keys[::-1]:
            self.held.remove(key)
            self._desktop.key(key, False)

    def _aim(self, action: Action) -> None:
        """Clicks go to whatever is under the pointer, so it is always brought inside the window."""
        box, start = self._locate(), self._desktop.pointer()
        row, column = (box.top + action.point[0], box.left + action.point[1]) if action.point else start
        down, right = action.move or (0, 0)
        end = Point(
            min(max(row + down, box.top), box.bottom - 1), min(max(column + right, box.left), box.right - 1)
        )
        if end != start:
            self._desktop.move_pointer(start, end, relative=bool(action.move) and not action.point)
