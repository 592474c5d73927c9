"""Desktop games as a batch, stepped by one wall clock."""

import atexit
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from playloop.plugins.contract import Arrays, HostGames, Step, View
from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.actions import Hold, Until, Wait, all_steps, together
from playloop.plugins.screen.description.conditions import Readings
from playloop.plugins.screen.description.game import OBSERVATION, ScreenGame, ScreenSettings
from playloop.plugins.screen.desktop.camera import Frame
from playloop.plugins.screen.desktop.interface import open_desktop
from playloop.plugins.screen.reading.referee import Verdict
from playloop.plugins.screen.runtime import timing
from playloop.plugins.screen.runtime.driver import Driver
from playloop.plugins.screen.runtime.processes import check_headless
from playloop.plugins.screen.runtime.stepper import Stepper

_MOST_WINDOWS = 64
_LATE_STEPS_TO_WARN = 20
_STEP_SECONDS = 1.0  # The length of an invalid step while a window waits for the focus.
_PAUSE_SECONDS = 30.0  # Allowed for pausing or resuming, beyond the macro's own waits.


class ScreenGames(HostGames):
    """`count` windows of one game.

    A window that is restarting gives invalid steps while the others play. The last of those is also
    truncated, so that the next episode starts clean. While all are restarting, `step` waits.
    """

    real_time = True

    def __init__(
        self, game: ScreenGame, count: int = 1, settings: ScreenSettings | None = None, seed: int = 0
    ) -> None:
        self.game, self.count, self.spec = game, count, game.spec
        self._settings, self._seed = settings or ScreenSettings(), seed
        if count > 1 and not (game.launch and game.launch.command):
            raise UserError(
                "A game that Steam starts, or that is already open, has only one window. Use --n_envs 1."
            )
        if count > 1 and not self._settings.headless:
            raise UserError(
                f"A desktop has one keyboard, so it cannot play {count} windows. Add --headless to give "
                "each its own display, or use --n_envs 1."
            )
        if count > _MOST_WINDOWS:
            raise UserError(
                f"{count} windows are too many for one machine. Use --n_envs {_MOST_WINDOWS} or less."
            )
        period = 1 / game.decisions_per_second
        self._clock = timing.Clock(period, game.picture.ages(period))
        self._steppers: list[Stepper] = []
        self._last_frames: list[Frame | None] = [None] * count
        self._tick = 0.0
        self._late_steps = 0

    def check_display(self) -> None:
        """Raise now what `start` would about a missing display, Xvfb or permission."""
        if self._settings.headless:
            check_headless(self.game.launch)
        else:
            open_desktop().close()

    def start(self) -> View:
        self._steppers = [
            Stepper(self.game, Driver(self.game, self._settings, index, self._seed, self._clock))
            for index in range(self.count)
        ]
        atexit.register(self.close)
        with self._closing_on_failure():
            for stepper in self._steppers:
                stepper.driver.start()
            while not all(
                stepper.driver.episode or stepper.driver.awaits_person for stepper in self._steppers
            ):
                self._wait_for_tick()
            self._wait_for_tick()
            self._join()
            return self._view()

    def step(self, actions: Arrays) -> Step:
        with self._closing_on_failure():
            late = time.monotonic() > self._tick + self._clock.period
            self._note_lateness(late)
            for index, stepper in enumerate(self._steppers):
                chosen = (head.action(int(actions[name][index])) for name, head in self.game.heads.items())
                stepper.act(together(chosen), late)
            self._wait_for_tick()
            verdicts = [stepper.judge(self._tick, self._frame_deadline) for stepper in self._steppers]
            last_view, self._last_frames = self._view(), [stepper.frame for stepper in self._steppers]
            for index in self._join():
                verdicts[index] = verdicts[index]._replace(truncated=not verdicts[index].terminated)
            return self._step(verdicts, last_view)

    def pause(self) -> bool:
        self._set_paused(True)
        return bool(self.game.pause)

    def resume(self) -> View | None:
        self._set_paused(False)
        for stepper in self._steppers:
            stepper.mark_pause(ran_on=not self.game.pause)
        if self.game.pause:
            self._tick = self._clock.origin = time.monotonic()  # The next action gets a whole period.
            return None
        with self._closing_on_failure():
            self._wait_for_tick()
            self._join()
            return self._view()

    def draw(self, index: int) -> np.ndarray | None:
        """The full frame that the game's latest view and readings came from."""
        frame = self._steppers[index].frame if self._steppers else None
        return frame.pixels if frame else np.zeros((*self._frame_shape(), 3), np.uint8)

    def draw_last(self, index: int) -> np.ndarray | None:
        """The full frame that the latest step led to, before any restart: an episode's ending, if it had one."""
        frame = self._last_frames[index]
        return frame.pixels if frame else self.draw(index)

    def keys(self, index: int) -> dict[str, bool]:
        episode = self._steppers[index].driver.episode if self._steppers else None
        held = list(episode.session.controls.held) if episode and not episode.over else []
        return {key: key in held for head in self.game.heads.values() for key in head.keys}

    def readings(self, index: int) -> Readings:
        return self._steppers[index].readings

    def display(self, index: int) -> str | None:
        """The X display of a headless game, such as ":3"."""
        episode = self._steppers[index].driver.episode
        return episode.session.display if episode else None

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

    def _note_lateness(self, late: bool) -> None:
        self._late_steps += late
        if late and self._late_steps == _LATE_STEPS_TO_WARN:
            logging.getLogger(__name__).warning(
                f"Warning: {self._late_steps} decisions have come too late for "
                f"{self.game.decisions_per_second:g} a second, so the game ran on without them. "
                "Close other programs, or use fewer windows or a smaller network."
            )

    def _frame_shape(self) -> tuple[int, ...]:
        shapes = [stepper.frame.pixels.shape[:2] for stepper in self._steppers if stepper.frame]
        return self.game.window.shape or (*shapes, self.game.picture.image.shape[:2])[0]

    @property
    def _frame_deadline(self) -> float:
        """A window with no frame by now loses the step, so that the others keep their next tick."""
        return self._tick + 0.75 * self._clock.period

    def _wait_for_tick(self) -> None:
        self._tick = self._clock.next_tick(time.monotonic())
        time.sleep(max(0.0, self._tick - time.monotonic()))
        for stepper in self._steppers:
            if stepper.driver.error:
                raise stepper.driver.error
            stepper.driver.free_if_stuck()

    def _join(self) -> list[int]:
        """Take up the episodes that are ready, waiting if no game is in play. Returns their games."""
        began = time.monotonic()
        while True:
            joined = [
                index
                for index, stepper in enumerate(self._steppers)
                if stepper.join(self._tick, self._frame_deadline)
            ]
            if any(stepper.playing for stepper in self._steppers):
                return joined
            # Whoever took the focus may have done so to stop the run, which the caller must get to see.
            if time.monotonic() > began + _STEP_SECONDS and any(
                stepper.driver.awaits_person for stepper in self._steppers
            ):
                return []
            self._wait_for_tick()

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
