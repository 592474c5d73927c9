"""Let a person play a game's one window, and tell which choices they made at each step."""

from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack

import numpy as np

from playloop.plugins.contract import Arrays, Step
from playloop.plugins.screen.person.choices import Input, fit
from playloop.plugins.screen.person.listening import Listener, listening
from playloop.plugins.screen.runtime.bridge import ScreenGames
from playloop.plugins.screen.runtime.session import Session


class PersonAtWindow:
    """Listens to the keys that the game's heads name, and to `extra_keys`, which are no part of play."""

    def __init__(self, games: ScreenGames, extra_keys: Collection[str] = ()) -> None:
        self._games, self._extra_keys = games, frozenset(extra_keys)
        self._keys = {key for head in games.game.heads.values() for key in head.keys} | self._extra_keys
        self._session: Session | None = None
        self._listener: Listener | None = None
        self._resources = ExitStack()
        self.misfits = Counter[str]()  # Steps, by the keys that no choices hold together.
        self.extras_pressed: set[str] = set()  # Until the caller clears it.

    def step(self) -> tuple[Arrays, Step, bool]:
        """One step with no key sent. Returns the person's choices, the step, and whether those fit their input."""
        heard: list[Input | None] = []
        self._follow_window()
        step = self._games.step_hands_off(at_tick=lambda: heard.append(self.listen()))
        if step.terminated[0] or step.truncated[0]:
            self.listen()  # The restart's own keys were heard too.
        heads, done = self._games.game.heads, heard[0] or Input()
        choices, unexplained = fit(heads, done)
        fits = heard[0] is not None and not unexplained and len(choices) == len(heads)
        if heard[0] is not None and step.valid[0] and not fits:
            self.misfits["+".join(sorted(done.keys)).replace(" ", "space") or "no key"] += 1
        specs = self._games.spec.heads
        return {name: np.array([choices.get(name, 0)], specs[name].dtype) for name in heads}, step, fits

    def listen(self) -> Input | None:
        """The input since the last call, or None if the window does not have the focus."""
        self._follow_window()
        if not (self._listener and (done := self._listener.take())):
            return None
        self.extras_pressed |= done.pressed & self._extra_keys
        return done._replace(held=done.held - self._extra_keys, pressed=done.pressed - self._extra_keys)

    def close(self) -> None:
        self._resources.close()
        self._session = self._listener = None

    def _follow_window(self) -> None:
        """A game that was launched again has a new window."""
        session = self._games.session(0)
        if session is not self._session:
            self.close()
            if session:
                self._session, controls = session, session.controls
                self._listener = Listener(self._keys, controls.has_focus, controls.pointer)
                self._resources.enter_context(listening(session.desktop, self._listener))
