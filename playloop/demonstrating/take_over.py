"""Let a person take a window from the agent that plays it, and hand it back, with one key."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from playloop.demonstrating.recorder import Recorder
from playloop.plugins.contract import Arrays, Step, View
from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.keys import key_name
from playloop.plugins.screen.person.window import PersonAtWindow
from playloop.plugins.screen.runtime.bridge import ScreenGames
from playloop.system.environment import say

# Hears each of the person's steps, with the view that it was taken from. Returning False ends their turn.
OnStep = Callable[[View, Arrays, Step], bool]


class TakeOver:
    """While the person plays, the agent's call of `step` waits, and then gives one step that is not valid.

    So no agent learns from the person's steps as if they were its own, or pauses the game to learn. Each of
    the person's turns is added to the recording as an episode.
    """

    def __init__(self, games: ScreenGames, key: str, recorder: Recorder, on_step: OnStep) -> None:
        self._games, self._key, self._recorder, self._on_step = (
            games,
            key_name(key),
            recorder,
            on_step,
        )
        if any(self._key in head.keys for head in games.game.heads.values()):
            raise UserError(f"The game itself uses the key {key!r}. Choose another with --take_over_key.")
        self.person = PersonAtWindow(games, [self._key])

    @contextlib.contextmanager
    def offered(self) -> Iterator[None]:
        say(f"In the game's window, press {self._key.upper()} to take over, and again to hand back.")
        self._games.instead_of_step = self._play_if_asked
        self._games.in_control = "agent"
        try:
            yield
        finally:
            self._games.instead_of_step = self._games.in_control = None
            self.person.close()

    def _was_asked(self) -> bool:
        asked = bool(self.person.extras_pressed)
        self.person.extras_pressed.clear()
        return asked

    def _play_if_asked(self) -> Step | None:
        self.person.listen()
        if not self._was_asked():
            return None
        say("You have control.")
        self._games.in_control = "person"
        with self._recorder as recorder:
            # This step lets go of the agent's keys, which cannot be told from the person's.
            step = self._games.step_hands_off(at_tick=self.person.listen)
            has_ended = step.terminated | step.truncated
            goes_on = True
            while goes_on and not self._was_asked():
                view = step.view
                actions, step, fits = self.person.step()
                recorder.add(0, view, actions, step._replace(valid=step.valid & fits))
                has_ended = has_ended | step.terminated | step.truncated
                goes_on = self._on_step(view, actions, step)
        self._games.in_control = "agent"
        say(f"The agent has control. {recorder.added_steps:,} of your steps joined {recorder.path}.")
        report_misfits(self.person.misfits, "those steps are not learnt from")
        self.person.misfits.clear()
        no = np.zeros(1, bool)
        return step._replace(
            terms=0 * step.terms, score=0 * step.score, terminated=no, truncated=has_ended, valid=no
        )


def report_misfits(misfits: dict[str, int], consequence: str) -> None:
    if misfits:
        commonest = sorted(misfits.items(), key=lambda entry: -entry[1])[:5]
        listed = ", ".join(f"{keys} ({steps:,})" for keys, steps in commonest)
        say(f"On {sum(misfits.values()):,} steps the input fitted no choice, so {consequence}: {listed}.")
