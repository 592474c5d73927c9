"""A person who plays a simulator or a Gymnasium game in the viewer."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable

import numpy as np

from playloop.demonstrating.bindings import Bindings, as_buttons, number_names
from playloop.demonstrating.panel import Panel, spelt
from playloop.play.viewer import Viewer
from playloop.plugins.contract import Arrays, HostGames, View
from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.picture import Point
from playloop.plugins.screen.person.choices import Input, fit
from playloop.plugins.screen.person.listening import Listener
from playloop.plugins.specs import Continuous

_POLL_SECONDS = 0.01
_MOST_PRESSES_AHEAD = 16
_REPEAT_SECONDS = 0.35  # Where the game waits, a key that is held this long starts to repeat.


def usual_pace(games: HostGames, bindings: Bindings) -> float:
    """Steps a second. A game runs by itself if it is clear what no key means, and otherwise waits (0)."""
    can_idle = all(() in own.values() for name, own in bindings.items() if not _is_argument(games, name))
    return games.spec.steps_per_second if can_idle else 0.0


def _is_argument(games: HostGames, name: str) -> bool:
    return name in games.spec.heads and games.spec.heads[name].used_by is not None


class PersonAtViewer:
    """Shows each view, and waits for the person's choices. Closing the window, or `is_stopped`, ends play."""

    def __init__(
        self, games: HostGames, title: str, bindings: Bindings, pace: float, is_stopped: Callable[[], bool]
    ) -> None:
        self._games, self._pace, self._is_stopped = games, pace, is_stopped
        self._bindings, self._panel = bindings, Panel(games.spec, bindings)
        self._buttons = {name: as_buttons(own) for name, own in bindings.items() if len(own) > 1}
        keys = {key for head in self._buttons.values() for key in head.keys} | {"mouse_left"}
        self._has_focus, self._pointer = True, Point(0, 0)
        self._listener = Listener(keys, lambda: self._has_focus, lambda: self._pointer)
        self.viewer = Viewer(title, games.spec.steps_per_second, on_event=self._hear)
        self._choices = dict.fromkeys([*bindings, *self._panel.pads], 0)
        self._cells = dict.fromkeys(
            self._panel.pads, 0
        )  # Each pad keeps the last cell that the pointer was over.
        # Where the game waits, each press is one step, even if it comes while the last is still being played.
        self._presses = deque[tuple[Input, dict[str, int]]](maxlen=_MOST_PRESSES_AHEAD)
        self._stepped = self._pressed = 0.0
        self._hearing = threading.Lock()
        self.misfits = Counter[str]()

    def choose(self, view: View, is_first: bool, status: str) -> Arrays | None:
        """The actions for this view, or None once the person has left. An episode starts at their first key."""
        if (frame := self._games.draw(0)) is None:
            raise UserError("This game draws no pictures, so a person cannot play it. Give it a draw method.")
        waits = is_first or not self._pace
        status += " Press a key to move." if waits else ""
        shown = None
        while self.viewer.is_open and not self._is_stopped():
            if shown != self._choices | self._cells:
                shown = self._choices | self._cells
                self.viewer.show(self._panel.draw(frame, view, shown, status), paced=False)
            due = self._stepped + (0 if waits else 1 / self._pace)
            time.sleep(min(max(due - time.monotonic(), 0), _POLL_SECONDS))
            if time.monotonic() < due:
                continue
            with self._hearing:  # The input is None without the focus, so the game then waits.
                done, cells = (
                    self._presses.popleft() if self._presses else (self._listener.take(), dict(self._cells))
                )
            if done and (not waits or self._asks_to_move(done)):
                self._stepped = max(due, time.monotonic() - _POLL_SECONDS)
                self._choices |= cells
                return self._actions(done, view)
            time.sleep(_POLL_SECONDS)
        return None

    def _hear(self, kind: str, *details: int | str) -> None:
        if kind in ("down", "up"):
            with self._hearing:
                self._listener.key(str(details[0]), kind == "down")
                if not self._pace and (done := self._listener.take()) and done.pressed:
                    self._presses.append((done, dict(self._cells)))
        elif kind == "at":
            row, column = self._pointer = Point(*map(int, details))
            for name, pad in self._panel.pads.items():
                if pad.box.top <= row < pad.box.bottom and pad.box.left <= column < pad.box.right:
                    self._cells[name] = pad.choice_at(self._pointer)
        elif kind == "focus":
            self._has_focus = bool(details[0])

    def _asks_to_move(self, done: Input) -> bool:
        now = time.monotonic()
        if done.pressed:
            self._pressed = now
            return True
        period = 1 / self._games.spec.steps_per_second
        return bool(done.held) and now > max(self._pressed + _REPEAT_SECONDS, self._stepped + period)

    def _actions(self, done: Input, view: View) -> Arrays:
        """Without a key, a head that has no idle choice keeps its last. An illegal choice gives way to a legal one."""
        places, unexplained = fit(self._buttons, done)
        self._choices |= {name: list(self._bindings[name])[place] for name, place in places.items()}
        fits = not unexplained - {"mouse_left"}
        actions: Arrays = {}
        for name, head in self._games.spec.heads.items():
            if isinstance(head, Continuous):
                centre, reach = head.centre_and_reach
                signs = [(0, -1, 1)[self._choices[number]] for number in number_names(name, head)]
                actions[name] = np.clip(np.array([centre + reach * signs], np.float32), *head.bounds)
                continue
            mask = view.masks[name][0] if head.masked else np.ones(head.size, bool)
            if mask.any() and not mask[self._choices[name]]:
                idle = [
                    choice
                    for choice, keys in self._bindings.get(name, {}).items()
                    if not keys and mask[choice]
                ]
                self._choices[name], fits = next(iter(idle), int(mask.argmax())), fits and not done.keys
            actions[name] = np.array([self._choices[name]], np.int32)
        if not fits:
            self.misfits[spelt(tuple(sorted(done.keys)))] += 1
        return actions
