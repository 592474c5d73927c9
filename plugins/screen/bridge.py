"""Desktop games as a batch, stepped by one wall clock."""

import atexit
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from playloop.plugins.contract import Arrays, HostGames, Step, View
from playloop.plugins.errors import UserError
from playloop.plugins.screen import timing
from playloop.plugins.screen.actions import Hold, Until, Wait, together
from playloop.plugins.screen.camera import Frame
from playloop.plugins.screen.conditions import Readings
from playloop.plugins.screen.description import OBSERVATION, ScreenGame, ScreenSettings
from playloop.plugins.screen.desktop import open_desktop
from playloop.plugins.screen.driver import Driver
from playloop.plugins.screen.processes import check_headless
from playloop.plugins.screen.referee import Verdict
from playloop.plugins.screen.seat import Seat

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
        self._seats: list[Seat] = []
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
        self._seats = [
            Seat(self.game, Driver(self.game, self._settings, index, self._seed, self._clock))
            for index in range(self.count)
        ]
        atexit.register(self.close)
        with self._closing_on_failure():
            for seat in self._seats:
                seat.driver.start()
            while not all(seat.driver.episode or seat.driver.awaits_person for seat in self._seats):
                self._wait_for_tick()
            self._wait_for_tick()
            self._join()
            return self._view()

    def step(self, actions: Arrays) -> Step:
        with self._closing_on_failure():
            late = time.monotonic() > self._tick + self._clock.period
            self._note_lateness(late)
            for index, seat in enumerate(self._seats):
                chosen = (head.action(int(actions[name][index])) for name, head in self.game.heads.items())
                seat.act(together(chosen), late)
            self._wait_for_tick()
            verdicts = [seat.judge(self._tick, self._frame_deadline) for seat in self._seats]
            last_view, self._last_frames = self._view(), [seat.frame for seat in self._seats]
            for index in self._join():
                verdicts[index] = verdicts[index]._replace(truncated=not verdicts[index].terminated)
            return self._step(verdicts, last_view)

    def pause(self) -> bool:
        self._set_paused(True)
        return bool(self.game.pause)

    def resume(self) -> View | None:
        self._set_paused(False)
        for seat in self._seats:
            seat.mark_pause(ran_on=not self.game.pause)
        if self.game.pause:
            self._tick = self._clock.origin = time.monotonic()  # The next action gets a whole period.
            return None
        with self._closing_on_failure():
            self._wait_for_tick()
            self._join()
            return self._view()

    def draw(self, index: int) -> np.ndarray | None:
        """The full frame that the game's latest view and readings came from."""
        frame = self._seats[index].frame if self._seats else None
        return frame.pixels if frame else np.zeros((*self._frame_shape(), 3), np.uint8)

    def draw_last(self, index: int) -> np.ndarray | None:
        """The full frame that the latest step led to, before any restart: an episode's ending, if it had one."""
        frame = self._last_frames[index]
        return frame.pixels if frame else self.draw(index)

    def keys(self, index: int) -> dict[str, bool]:
        episode = self._seats[index].driver.episode if self._seats else None
        held = list(episode.session.controls.held) if episode and not episode.over else []
        return {key: key in held for head in self.game.heads.values() for key in head.keys}

    def readings(self, index: int) -> Readings:
        return self._seats[index].readings

    def display(self, index: int) -> str | None:
        """The X display of a headless game, such as ":3"."""
        episode = self._seats[index].driver.episode
        return episode.session.display if episode else None

    def timing(self) -> dict[str, float]:
        """Decisions and late ones, frames and dropped ones, launches, and frame-to-key latency."""
        return timing.summarise([seat.driver.timing for seat in self._seats])

    def close(self) -> None:
        for seat in self._seats:
            seat.driver.stop()
        for seat in self._seats:
            seat.driver.join()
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
        shapes = [seat.frame.pixels.shape[:2] for seat in self._seats if seat.frame]
        return self.game.window.shape or (*shapes, self.game.picture.image.shape[:2])[0]

    @property
    def _frame_deadline(self) -> float:
        """A window with no frame by now loses the step, so that the others keep their next tick."""
        return self._tick + 0.75 * self._clock.period

    def _wait_for_tick(self) -> None:
        self._tick = self._clock.next_tick(time.monotonic())
        time.sleep(max(0.0, self._tick - time.monotonic()))
        for seat in self._seats:
            if seat.driver.error:
                raise seat.driver.error
            seat.driver.free_if_stuck()

    def _join(self) -> list[int]:
        """Take up the episodes that are ready, waiting if no game is in play. Returns their games."""
        began = time.monotonic()
        while True:
            joined = [
                index for index, seat in enumerate(self._seats) if seat.join(self._tick, self._frame_deadline)
            ]
            if any(seat.playing for seat in self._seats):
                return joined
            # Whoever took the focus may have done so to stop the run, which the caller must get to see.
            if time.monotonic() > began + _STEP_SECONDS and any(
                seat.driver.awaits_person for seat in self._seats
            ):
                return []
            self._wait_for_tick()

    def _set_paused(self, paused: bool) -> None:
        steps = (*self.game.pause, *(self.game.resume or ()))
        waits = sum(step.seconds for step in steps if isinstance(step, Hold | Until | Wait))
        deadline = time.monotonic() + waits + _PAUSE_SECONDS
        for seat in self._seats:
            seat.driver.want_paused(paused)
        for seat in self._seats:
            seat.driver.settle(deadline)

    def _view(self) -> View:
        return View({OBSERVATION: np.stack([seat.view for seat in self._seats])}, {})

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
