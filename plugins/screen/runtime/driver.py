"""Keep one game going, on a thread of its own: launch it, restart it, pause it and press its keys.

Everything that can take time happens here, so that one game never holds up another.
"""

import logging
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from playloop.plugins.cache import cache_folder
from playloop.plugins.errors import RunError, UserError
from playloop.plugins.screen.description.actions import Action
from playloop.plugins.screen.description.conditions import Readings
from playloop.plugins.screen.description.game import ScreenGame, ScreenSettings
from playloop.plugins.screen.desktop.camera import Frame
from playloop.plugins.screen.desktop.interface import Closed, Disturbed, Hung
from playloop.plugins.screen.runtime.macros import NotRestarted, restart, run_macro
from playloop.plugins.screen.runtime.session import POLL_SECONDS, Session, Stopped
from playloop.plugins.screen.runtime.timing import Clock, Timing

logger = logging.getLogger(__name__)

_MOST_FAILED_LAUNCHES = 3  # In a row, each with no finished episode and shorter than _HEALTHY_SECONDS.
_HEALTHY_SECONDS = 60.0
_FAILED_RESTARTS_TO_WARN = (1, 10, 100, 1000)
_MOST_FALSE_STARTS = 10  # Restarts in a row that never led to a decision.
_IDLE_SECONDS = 2.0  # Keys are let go when the agent is this late.
_CLOSE_SECONDS = 15.0
_STUCK_SECONDS = 60.0


@dataclass(eq=False)
class Episode:
    """A confirmed restart. Either thread may declare it over."""

    session: Session
    over: bool = False
    hung: bool = False
    exited: bool = False  # The game ended it by exiting without an error.


class Sight(NamedTuple):
    """A window at a tick."""

    frame: Frame
    view: np.ndarray  # The network's stack.
    readings: Readings


class _WillNotRestart(Closed):
    """The game is between episodes, and must be launched again to start the next."""


def _keep_picture(session: Session) -> str:
    """Save what the window shows, which a headless game's user cannot see. Returns a sentence that says where."""
    path = cache_folder() / "failed_restart.png"
    picture = Image.fromarray(session.frame().pixels)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
    except OSError as error:
        return f" Its picture could not be saved: {error.strerror}."
    return f" It looks like this: {path}"


class Driver:
    """One game under the real clock. With `preloads`, it has a date of its own and can be frozen."""

    session_kind = Session

    def __init__(
        self,
        game: ScreenGame,
        settings: ScreenSettings,
        index: int,
        seed: int,
        clock: Clock,
        preloads: bool = False,
    ) -> None:
        self._game, self._settings, self._index, self._seed, self._clock = game, settings, index, seed, clock
        self.name = f"{game.window.title!r}" + (f" (game {index})" if settings.headless else "")
        self.timing = Timing()
        self.episode: Episode | None = None
        self.error: BaseException | None = None
        self.paused = False
        self.ran_on = not (game.pause or preloads)  # Whether it plays on when it is asked to pause.
        self._preloads = preloads
        self._session: Session | None = None
        self._pause_wanted = False
        self._pending: tuple[Action, float | None] | None = None
        self._failed_launches = self._false_starts = 0
        self._changed, self._stop = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="playloop-driver", daemon=True)

    @property
    def awaits_person(self) -> bool:
        return self._session is not None and self._session.awaits_person

    def start(self) -> None:
        self._thread.start()

    def send(self, action: Action, frame_time: float | None) -> None:
        self._tell(_pending=(action, frame_time))

    def look(self, episode: Episode, tick: float, deadline: float, first: bool) -> Sight | None:
        """The window at this tick, or None if it gives no frame by the deadline."""
        camera = episode.session.camera
        frame = camera.frame(tick, deadline)
        if not (frame and frame.focused):  # Another window may be covering it.
            return None
        return Sight(frame, camera.stack(frame, first), self._game.read(frame.pixels))

    def finish(self, episode: Episode, hung: bool = False) -> None:
        with self._changed:
            episode.over, episode.hung = True, hung
            self._changed.notify_all()
        if hung and episode.session.display:
            episode.session.end_processes()

    def want_paused(self, paused: bool) -> None:
        """A game that is restarting goes on with that, and pauses once it is ready."""
        self._tell(_pause_wanted=paused, _pending=None)

    def settle(self, deadline: float) -> None:
        """Wait until a game in play has paused or resumed as asked."""
        with self._changed:
            episode = self.episode
            if episode and not self._changed.wait_for(
                lambda: episode.over or self.paused == self._pause_wanted, deadline - time.monotonic()
            ):
                self.finish(episode, hung=True)

    def free_if_stuck(self) -> None:
        """Xlib waits for ever on a hung display. Ending one of our own makes the call fail instead."""
        session = self._session
        if session and session.display and time.monotonic() > session.last_active + _STUCK_SECONDS:
            session.end_processes()

    def stop(self) -> None:
        self._stop.set()
        self._tell()

    def join(self) -> None:
        for _ in range(2):
            if self._thread.is_alive():
                self._thread.join(_CLOSE_SECONDS)
            if session := self._session:
                session.end_processes()

    def _tell(self, **values: object) -> None:
        with self._changed:
            vars(self).update(values)
            self._changed.notify_all()

    def _run(self) -> None:
        try:
            while True:
                self._launch_and_play()
        except Stopped:
            self.error = RunError("The games have been closed.")
        except BaseException as error:
            self.error = error

    def _launch_and_play(self) -> None:
        seeds = np.random.SeedSequence([self._seed, self._index, self.timing.launches])
        seed = int(seeds.generate_state(1)[0]) >> 1
        self._session = session = self.session_kind(
            self._game,
            self._settings,
            self._index,
            seed,
            self._clock,
            self.timing,
            self._stop,
            self._preloads,
        )
        self.paused, began = False, time.monotonic()
        with closing(session):
            try:
                session.attach(session.launch())
            except (UserError, Closed) as error:
                if self.episode is None:
                    raise UserError(error if isinstance(error, UserError) else f"The game {error}.") from None
                return self._note_failure(str(error), lifetime=0)  # It has worked before, so it may again.
            try:
                self._play_episodes(session)
            except Closed as closed:
                self._stop.wait(POLL_SECONDS)  # For the guardian to note how the game ended.
                trouble = f"The window {self.name} {closed}. {session.process_failure() or ''}"
                # A launch that only ever failed to restart was not healthy, however long that took.
                has_played = self.episode and self.episode.session is session
                lifetime = time.monotonic() - began if has_played else 0
                cut = "" if isinstance(closed, _WillNotRestart) else " Its episode is cut."
                self._note_failure(trouble.strip() + cut, lifetime)
            except (Stopped, UserError):
                self._leave_unpaused(session)
                raise

    def _note_failure(self, trouble: str, lifetime: float) -> None:
        self._failed_launches = 0 if lifetime > _HEALTHY_SECONDS else self._failed_launches + 1
        if self._failed_launches >= _MOST_FAILED_LAUNCHES:
            raise RunError(
                f"{trouble} That is {self._failed_launches} failures in a row. Check the game by hand."
            )
        remedy = "Launching it again" if self._game.launch else "Open it again to go on"
        logger.warning("%s %s.", trouble, remedy)

    def _leave_unpaused(self, session: Session) -> None:
        """A game that outlives the run must not meet the next run's restart from its pause menu."""
        if not self.paused or session.process:
            return
        try:
            self._set_paused(session, False)
        except (Disturbed, Stopped) as trouble:
            # The focus is not taken back for this: the person may be typing.
            cause = trouble if isinstance(trouble, Disturbed) else "was slow to resume"
            logger.warning("The window %s %s, so it is left paused. Unpause it yourself.", self.name, cause)
        except Closed:
            pass

    def _play_episodes(self, session: Session) -> None:
        started = has_played = False
        while True:
            decisions = self.timing.decisions
            try:
                session.regain()
                if has_played and self._game.restart.relaunch:  # A disturbance cut its episode.
                    return
                if not started:
                    run_macro(session, self._game.start)
                    started = True
                self._set_paused(session, False)
                self._restart(session)
                has_played, episode = True, Episode(session)
                self._play(episode)
            except Disturbed as disturbance:
                self._count_false_start(decisions, str(disturbance))
                logger.warning(
                    "The window %s %s. Its keys are released and its episode is cut.", self.name, disturbance
                )
                session.capture_again()
                continue
            self._count_false_start(decisions, "showed an ending")
            self._failed_launches = 0
            if episode.exited or self._wants_new_launch(session):
                return

    def _wants_new_launch(self, session: Session) -> bool:
        return bool(self._game.restart.relaunch)

    def _count_false_start(self, decisions_before: int, cause: str) -> None:
        """A game that undoes each restart, as by resizing itself, would be restarted for ever."""
        if self._pause_wanted:  # The agent is learning, so there could be no decision.
            return
        self._false_starts = self._false_starts + 1 if self.timing.decisions == decisions_before else 0
        if self._false_starts >= _MOST_FALSE_STARTS:
            raise UserError(
                f"The window {self.name} {cause} before play could begin, after {self._false_starts} "
                "restarts in a row. The restart steps must leave the game in play, in front, and at the "
                "size in [window]. Check them with `playloop capture --restart`."
            )

    def _restart(self, session: Session) -> None:
        try:
            restart(session, partial(self._note_failed_restart, session))
        except NotRestarted as failure:
            if self.episode and session.process:  # It has worked before, and can be launched again.
                raise _WillNotRestart(failure) from None
            if not session.frame().pixels.any():
                raise UserError(
                    f"The window {self.name} has turned all black. {session.desktop.black_advice}"
                ) from None
            raise UserError(
                f"The window {self.name} {failure}. Every reader must be readable, restart.ready must hold "
                "and no ending may show. Check the restart steps and the readers with `playloop capture`."
            ) from None

    def _note_failed_restart(self, session: Session, shown: str) -> None:
        self.timing.failed_restarts += 1
        if self.timing.failed_restarts in _FAILED_RESTARTS_TO_WARN:
            logger.warning(
                f"The window {self.name} was not ready {self._game.restart.wait_seconds:g} seconds after its "
                f"restart steps (failure {self.timing.failed_restarts:,}). It reads: {shown}.{_keep_picture(session)}"
            )

    def _play(self, episode: Episode) -> None:
        session = episode.session
        self._tell(episode=episode, _pending=None)
        last_sent = time.monotonic()
        try:
            while True:
                with self._changed:
                    if not (episode.over or self._pending or self.paused != self._pause_wanted):
                        self._changed.wait(POLL_SECONDS)
                    pending, self._pending = self._pending, None
                session.rest(0)
                if episode.hung and session.process:
                    raise Hung("has hung")
                if episode.over:
                    return
                self._set_paused(session, self._pause_wanted)
                if self.paused:
                    continue
                if pending and not session.camera.problem:
                    action, frame_time = pending
                    session.controls.apply(action)
                    last_sent = time.monotonic()
                    if frame_time is not None:
                        self.timing.latencies.append(last_sent - frame_time)
                    continue
                session.check()
                if time.monotonic() - last_sent > self._clock.period + _IDLE_SECONDS:
                    session.controls.release()
        except Closed as closed:
            episode.exited = session.has_quit(closed)
            if not episode.exited:
                raise
        finally:
            session.controls.release()
            self.finish(episode)

    def _set_paused(self, session: Session, paused: bool) -> None:
        if paused == self.paused:
            return
        game = self._game
        if game.pause:
            session.camera.set_mode(stacking=False)
            # Broken off, a macro would leave it unknown whether the game is paused.
            with session.unhurried():
                run_macro(session, game.pause if paused or game.resume is None else game.resume)
            session.camera.set_mode(stacking=not paused, capturing=not paused)
        session.controls.release()
        if session.freezer and not game.pause:
            if paused:
                self.ran_on = not session.freezer.freeze()
            else:
                session.freezer.thaw()
            session.camera.set_mode(stacking=not paused, capturing=not paused)
        self._tell(paused=paused)
