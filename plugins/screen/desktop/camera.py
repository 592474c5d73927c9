"""Capture one window on a thread of its own, and keep the recent small frames by time."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import cv2
import numpy as np

from playloop.plugins.screen.description.picture import Box, Picture
from playloop.plugins.screen.desktop.interface import Closed, Desktop, Disturbed, Interruption
from playloop.plugins.screen.runtime.timing import Clock, Timing


class Frame(NamedTuple):
    """One capture of the window."""

    time: float  # When its capture began.
    pixels: np.ndarray  # [height, width, 3] RGB
    focused: bool


def grab(grabber: Any, box: Box) -> np.ndarray:
    """The RGB pixels of a box on the screen."""
    shot = grabber.grab({"top": box.top, "left": box.left, "width": box.width, "height": box.height})
    rgb = cv2.cvtColor(
        np.frombuffer(shot.raw, np.uint8).reshape(shot.height, shot.width, 4), cv2.COLOR_BGRA2RGB
    )
    # A scaled display has several pixels to each of the window's.
    if rgb.shape[:2] != (box.height, box.width):
        rgb = cv2.resize(rgb, (box.width, box.height), interpolation=cv2.INTER_NEAREST)
    return rgb


class RecentFrames:
    """Shrunk frames, back as far as the network's stack reaches."""

    def __init__(self, picture: Picture, period: float) -> None:
        self._ages, self._period = picture.ages(period), period
        self._frames: deque[Frame] = deque()

    def add(self, small: Frame) -> None:
        self._frames.append(small)
        while self._frames[0].time < small.time - self._ages[0] - 2 * self._period:
            self._frames.popleft()

    def stack(self, moment: float, first: bool) -> np.ndarray:
        """The network's view at that moment. The `first` of an episode forgets all that came before it."""
        while first and len(self._frames) > 1 and self._frames[0].time < moment:
            self._frames.popleft()
        chosen = [min(self._frames, key=lambda each: abs(moment - age - each.time)) for age in self._ages]
        return cv2.merge([each.pixels for each in chosen]).reshape(*chosen[0].pixels.shape[:2], -1)

    def close_gap(self, moment: float) -> None:
        """Move all frames on in time, so that the newest was taken at this moment."""
        gap = moment - self._frames[-1].time if self._frames else 0.0
        self._frames = deque(each._replace(time=each.time + gap) for each in self._frames)


class Camera:
    """`locate` gives the window's place, or raises the `Interruption` in the way."""

    def __init__(
        self,
        desktop: Desktop,
        handle: int,
        locate: Callable[[], Box],
        picture: Picture,
        clock: Clock,
        timing: Timing,
    ) -> None:
        self._desktop, self._handle, self._locate, self._picture = desktop, handle, locate, picture
        self._clock, self._timing = clock, timing
        self._recent = RecentFrames(picture, clock.period)
        self._changed = threading.Condition()
        self._stacking, self._capturing, self._closing = True, True, False
        self._box: Box | None = None
        self.latest: Frame | None = None
        self.problem: Exception | None = None  # Why the last capture failed.
        self._thread = threading.Thread(target=self._run, name="playloop-camera", daemon=True)
        self._thread.start()

    def frame(self, since: float, deadline: float) -> Frame | None:
        """The newest frame, once there is one taken at or after `since`. None if there is none in time."""
        with self._changed:
            fresh = self._changed.wait_for(
                lambda: self.latest is not None and self.latest.time >= since, deadline - time.monotonic()
            )
            return self.latest if fresh else None

    def stack(self, frame: Frame, first: bool = False) -> np.ndarray:
        with self._changed:
            return self._recent.stack(frame.time, first)

    def set_mode(self, stacking: bool = True, capturing: bool = True) -> None:
        """Stacking goes on as if no time had passed, so that a stack runs across a pause without showing it."""
        with self._changed:
            if stacking and not self._stacking:
                self._recent.close_gap(time.monotonic())
            self._stacking, self._capturing = stacking, capturing
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(5.0)

    def _run(self) -> None:
        try:
            grabber = self._desktop.grabber()
        except Exception as error:
            self.problem = Closed(f"cannot be captured ({error})")
            return
        try:
            following = time.monotonic()
            while (due := self._wait_until(following)) is not None:
                while (following := self._clock.next_capture(due)) <= time.monotonic():
                    self._timing.dropped_frames += 1
                    due = following
                self._capture(grabber)
        except Exception as error:
            self.problem = error
        finally:
            with suppress(Exception):  # Its display may have gone.
                grabber.close()

    def _wait_until(self, due: float) -> float | None:
        """The time of the capture to take now, or None to stop."""
        with self._changed:
            self._changed.wait_for(lambda: self._closing, due - time.monotonic())
            if not self._capturing:
                self._changed.wait_for(lambda: self._capturing or self._closing)
                due = time.monotonic()
            return None if self._closing else due

    def _capture(self, grabber: Any) -> None:
        try:
            frame = self._checked_grab(grabber)
        except Interruption as interruption:
            self.problem, self._box = interruption, None
            return
        if frame is None:
            self._timing.dropped_frames += 1
            return
        small = frame._replace(pixels=self._picture.shrink(frame.pixels))
        with self._changed:
            self._timing.frames += 1
            self.latest, self.problem = frame, None
            if self._stacking:
                self._recent.add(small)
            self._changed.notify_all()

    def _checked_grab(self, grabber: Any) -> Frame | None:
        """The window is looked for afterwards: one that had just moved or closed leaves other pixels there."""
        for _ in range(2):
            box, began = self._box or self._locate(), time.monotonic()
            try:
                pixels = grab(grabber, box)
            except Exception as error:  # mss lets each system's own errors through.
                self._locate()
                raise Disturbed(f"cannot be captured ({error})") from None
            self._box = self._locate()
            if self._box == box:
                return Frame(began, pixels, self._desktop.has_focus(self._handle))
        return None
