"""Desktop games as a batch, under the real clock or the stepped one."""

import atexit
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from playloop.plugins.contract import Arrays, HostGames, Step, View
from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.actions import Action, Hold, Until, Wait, all_steps, together
from playloop.plugins.screen.description.conditions import Readings
from playloop.plugins.screen.description.game import OBSERVATION, ScreenGame, ScreenSettings
from playloop.plugins.screen.desktop.camera import Frame
from playloop.plugins.screen.desktop.interface import open_desktop
from playloop.plugins.screen.reading.referee import Verdict
from playloop.plugins.screen.runtime import timing
from playloop.plugins.screen.runtime.choices import (
    MOST_WINDOWS,
    say_once,
    useful_windows,
    uses_stepped_clock,
    with_display,
)
from playloop.plugins.screen.runtime.freezing import can_freeze
from playloop.plugins.screen.runtime.pacing import RealPace
from playloop.plugins.screen.runtime.preload.library import library
from playloop.plugins.screen.runtime.processes import check_headless
from playloop.plugins.screen.runtime.session import Session
from playloop.plugins.screen.runtime.stepper import Stepper

_STEP_SECONDS = 1.0  # The length of an invalid step while a window waits for the focus.
_PAUSE_SECONDS = 30.0  # Allowed for pausing or resuming, beyond the macro's own waits.
_RUNS_ON = (
    "Warning: this game can be neither paused nor frozen, so it plays on while the agent learns. Episodes that "
    "are cut in this way are left out of the score. If it has a pause key, give it as pause under [macros]."
)


class ScreenGames(HostGames):
    """`count` windows of one game.

    A window that is restarting gives invalid steps while the others play. The last of those is also
    truncated, so that the next episode starts clean. While too few are playing, `step` waits.
    Games built for `evaluation` are never paused, and so need no way to hold still.
    """

    def __init__(
        self,
        game: ScreenGame,
        count: int = 1,
        settings: ScreenSettings | None = None,
        seed: int = 0,
        evaluation: bool = False,
    ) -> None:
        self.game, self.count, self.spec = game, count, game.spec
        self._asked, self._seed, self._evaluation = settings or ScreenSettings(), seed, evaluation
        self._settings = with_display(game, self._asked)
        if count > 1 and not (game.launch and game.launch.command):
            raise UserError(
                "A game that Steam starts, or that is already open, has only one window. Use --n_envs 1."
            )
        if count > 1 and not self._settings.headless:
            raise UserError(
                f"A desktop has one keyboard, so it cannot play {count} windows. Add --headless to give "
                "each its own display, or use --n_envs 1."
            )
        if count > MOST_WINDOWS:
            raise UserError(
                f"{count} windows are too many for one machine. Use --n_envs {MOST_WINDOWS} or less."
            )
        self._steppers: list[Stepper] = []
        self._last_frames: list[Frame | None] = [None] * count
        self._stopwatch, self._learning = timing.Stopwatch(), False
        # For a person who may take over: what may play a step in the agent's place, and who is playing.
        self.instead_of_step: Callable[[], Step | None] | None = None
        self.in_control: str | None = None

    @property
    def is_on_desktop(self) -> bool:
        return not self._settings.headless

    @cached_property
    def real_time(self) -> bool:  # type: ignore[override]
        """The first use may launch the game once, to see whether it obeys the stepped clock."""
        if self._settings != self._asked:
            say_once("Playing on an invisible display, as with --headless.")
        return not uses_stepped_clock(self.game, self._settings)

    @cached_property
    def most_useful(self) -> int:  # type: ignore[override]
        return useful_windows(self._settings, stepped=not self.real_time)

    def facts(self) -> dict[str, str | float]:
        facts: dict[str, str | float] = {"clock": "real" if self.real_time else "stepped"}
        if self._learning:
            self._stopwatch.lap(learning=1)
        if self._steppers:
            counts = self.timing()
            facts |= {f"{activity}_seconds": seconds for activity, seconds in self._stopwatch.seconds.items()}
            facts |= {name: counts[name] for name in ("decisions", "late_decisions", "failed_restarts")}
        return facts

    def check_display(self) -> None:
        """Raise now what `start` would about a missing display, Xvfb or permission."""
        if self._settings.headless:
            check_headless(self.game.launch)
        else:
            open_desktop().close()

    def start(self) -> View:
        self._pace = self._choose_pace()
        self._steppers = [
            Stepper(self.game, self._pace.driver(self._settings, index, self._seed))
            for index in range(self.count)
        ]
        atexit.register(self.close)
        with self._closing_on_failure():
            for stepper in self._steppers:
                stepper.driver.start()
            while not all(
                stepper.driver.episode or stepper.driver.awaits_person for stepper in self._steppers
            ):
                self._idle()
            self._idle()
            self._join()
            self._stopwatch = timing.Stopwatch()
            return self._view()

    def step(self, actions: Arrays) -> Step:
        if self.instead_of_step and (step := self.instead_of_step()):
            return step
        heads = self.game.heads.items()
        chosen = ((head.action(actions[name][index]) for name, head in heads) for index in range(self.count))
        with self._closing_on_failure():
            return self._advance([together(each) for each in chosen])

    def step_hands_off(self, at_tick: Callable[[], object]) -> Step:
        """A step with no key sent, while a person plays. `at_tick` is called as it ends, before any restart."""
        return self._advance([Action()] * self.count, at_tick)

    def _advance(self, actions: list[Action], at_tick: Callable[[], object] = lambda: None) -> Step:
        with self._closing_on_failure():
            late, pace = self._pace.note_decision(), self._pace
            playing = [stepper for stepper in self._steppers if stepper.playing]
            for stepper, action in zip(self._steppers, actions, strict=True):
                stepper.act(action, late)
            pace.run_to_tick(playing)
            at_tick()
            self._check_drivers()
            verdicts = [stepper.judge(pace.tick, pace.frame_deadline) for stepper in self._steppers]
            share = len(playing) / self.count
            self._stopwatch.lap(playing=share, restarting=1 - share)
            last_view, self._last_frames = self._view(), [stepper.frame for stepper in self._steppers]
            for index in self._join():
                verdicts[index] = verdicts[index]._replace(truncated=not verdicts[index].terminated)
            return self._step(verdicts, last_view)

    def pause(self) -> bool:
        self._stopwatch.lap(playing=1)
        self._learning = True
        self._set_paused(True)
        if self._ran_on:
            say_once(_RUNS_ON)
        return not self._ran_on

    def resume(self) -> View | None:
        ran_on = self._ran_on
        self._set_paused(False)
        self._learning = False
        self._stopwatch.lap(learning=1)
        for stepper in self._steppers:
            stepper.mark_pause(ran_on)
        if not ran_on:
            self._pace.start_afresh()
            return None
        with self._closing_on_failure():
            self._idle()
            self._join()
            return self._view()

    def draw(self, index: int) -> np.ndarray | None:
        """The full frame that the game's latest view and readings came from."""
        frame = self._steppers[index].frame if self._steppers else None
        return np.ascontiguousarray(frame.pixels) if frame else np.zeros((*self._frame_shape(), 3), np.uint8)

    def draw_last(self, index: int) -> np.ndarray | None:
        """The full frame that the latest step led to, before any restart: an episode's ending, if it had one."""
        frame = self._last_frames[index]
        return np.ascontiguousarray(frame.pixels) if frame else self.draw(index)

    def keys(self, index: int) -> dict[str, bool]:
        episode = self._steppers[index].driver.episode if self._steppers else None
        held = list(episode.session.controls.held) if episode and not episode.over else []
        return {key: key in held for head in self.game.heads.values() for key in head.keys}

    def readings(self, index: int) -> Readings:
        return self._steppers[index].readings

    def session(self, index: int) -> Session | None:
        """The launch of a game that was last in play."""
        episode = self._steppers[index].driver.episode
        return episode.session if episode else None

    def display(self, index: int) -> str | None:
        """The X display of a headless game, such as ":3"."""
        session = self.session(index)
        return session.display if session else None

    def timing(self) -> dict[str, float]:
        """Decisions and late ones, frames and dropped ones, launches, and frame-to-key latency."""
        return timing.summarise([stepper.driver.timing for stepper in self._steppers])

    def close(self) -> None:
        for stepper in self._steppers:
            stepper.driver.stop()
        for stepper in self._steppers:
            stepper.driver.join()
        atexit.unregister(self.close)

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        """No key may stay down while an error travels up to whoever handles it."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _choose_pace(self) -> RealPace:
        if not self.real_time:
            # Imported here, since it needs X11's library.
            from playloop.plugins.screen.runtime.stepped.pacing import SteppedPace

            return SteppedPace(self.game)
        if self._evaluation or self.game.pause:
            # Windows that open in the same second would otherwise seed their random numbers alike.
            return RealPace(self.game, preloads=self.count > 1 and self.game.is_ours)
        if not can_freeze(self.game):
            say_once(_RUNS_ON)
            return RealPace(self.game)
        try:
            library()
        except UserError as error:
            say_once(
                "The game is frozen during learning, but may leap ahead afterwards: "
                f"the library that holds its clock is missing. {error}"
            )
        return RealPace(self.game, preloads=True)

    @property
    def _ran_on(self) -> bool:
        return any(stepper.driver.ran_on for stepper in self._steppers)

    def _frame_shape(self) -> tuple[int, ...]:
        shapes = [stepper.frame.pixels.shape[:2] for stepper in self._steppers if stepper.frame]
        return self.game.window.shape or (*shapes, self.game.picture.image.shape[:2])[0]

    def _idle(self) -> None:
        self._pace.idle()
        self._check_drivers()

    def _check_drivers(self) -> None:
        for stepper in self._steppers:
            if stepper.driver.error:
                raise stepper.driver.error
            stepper.driver.free_if_stuck()

    def _join(self) -> list[int]:
        """Take up the episodes that are ready, waiting if too few games are in play. Returns their games."""
        began, pace, joined = time.monotonic(), self._pace, []
        while True:
            joined += [
                index
                for index, stepper in enumerate(self._steppers)
                if stepper.join(pace.tick, pace.frame_deadline)
            ]
            if sum(not stepper.playing for stepper in self._steppers) <= pace.most_restarting(self.count):
                break
            # Whoever took the focus may have done so to stop the run, which the caller must get to see.
            if time.monotonic() > began + _STEP_SECONDS and any(
                stepper.driver.awaits_person for stepper in self._steppers
            ):
                break
            self._idle()
        self._stopwatch.lap(restarting=1)
        return joined

    def _set_paused(self, paused: bool) -> None:
        steps = all_steps((*self.game.pause, *(self.game.resume or ())))
        waits = sum(step.seconds for step in steps if isinstance(step, Hold | Until | Wait))
        deadline = time.monotonic() + waits + _PAUSE_SECONDS
        for stepper in self._steppers:
            stepper.driver.want_paused(paused)
        for stepper in self._steppers:
            stepper.driver.settle(deadline)

    def _view(self) -> View:
        return View({OBSERVATION: np.stack([stepper.view for stepper in self._steppers])}, {})

    def _step(self, verdicts: list[Verdict], last_view: View) -> Step:
        terms = [[each.terms.get(name, 0.0) for name in self.spec.terms] for each in verdicts]
        metrics = [[each.metrics.get(name, np.nan) for name in self.spec.metrics] for each in verdicts]
        return Step(
            view=self._view(),
            last_view=last_view,
            terms=np.array(terms, np.float32),
            score=np.array([each.score for each in verdicts], np.float32),
            terminated=np.array([each.terminated for each in verdicts], bool),
            truncated=np.array([each.truncated for each in verdicts], bool),
            valid=np.array([each.valid for each in verdicts], bool),
            metrics=np.array(metrics, np.float32),
        )
