"""The capture thread, on a desktop that is only an array."""

import threading
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from screen.toy import PATIENCE, wait_for

from playloop.plugins.screen import Box, Picture
from playloop.plugins.screen.desktop.camera import Camera, grab
from playloop.plugins.screen.desktop.interface import Disturbed
from playloop.plugins.screen.runtime.timing import Clock, Timing

BOX = Box(10, 20, 18, 32)


class Screen:
    """A desktop and its capture handle, with one red point at row 2, column 7 of whatever is grabbed."""

    def __init__(self, scale=1):
        self.scale, self.calls = scale, []

    def grabber(self):
        self.calls.append(("open", threading.get_ident()))
        return self

    def grab(self, area):
        self.calls.append(("grab", threading.get_ident()))
        bgra = np.zeros((area["height"], area["width"], 4), np.uint8)
        bgra[2, 7, 2] = 255
        bgra = bgra.repeat(self.scale, 0).repeat(self.scale, 1)
        return SimpleNamespace(raw=bgra.tobytes(), height=bgra.shape[0], width=bgra.shape[1])

    def close(self):
        self.calls.append(("close", threading.get_ident()))

    def has_focus(self, handle):
        return True


def camera(screen, timing, locate=lambda: BOX):
    return closing(Camera(screen, 1, locate, Picture(8, 8, frames=3), Clock(0.005), timing))


def test_one_thread_opens_uses_and_closes_the_handle_and_keeps_few_frames():
    screen, timing = Screen(), Timing()
    with camera(screen, timing) as running:
        wait_for(lambda: timing.frames >= 30)
    verbs, threads = map(list, zip(*screen.calls, strict=True))
    assert verbs == ["open", *["grab"] * timing.frames, "close"]
    assert len(set(threads)) == 1 and threads[0] != threading.get_ident()
    assert 1 <= len(running._recent._frames) <= 6  # Two periods for the stack, and two to spare.


def test_no_frame_yet_is_no_error_and_the_first_fills_a_stack():
    is_shown = threading.Event()

    def locate():
        if not is_shown.is_set():
            raise Disturbed("is minimised or hidden")
        return BOX

    with camera(Screen(), Timing(), locate) as running:
        wait_for(lambda: running.problem)
        running.set_mode(stacking=False)
        running.set_mode()
        assert running.frame(0, time.monotonic()) is None
        is_shown.set()
        frame = running.frame(0, time.monotonic() + PATIENCE)
        assert running.stack(frame, first=True).shape == (8, 8, 3) and running.problem is None


def test_a_scaled_display_gives_the_windows_own_pixels():
    pixels = grab(Screen(scale=2), BOX)
    assert pixels.shape == (8, 12, 3) and np.argwhere(pixels).tolist() == [[2, 7, 0]]


@pytest.mark.parametrize("resize", ["nearest", "area"])
def test_a_screens_own_pixels_shrink_to_the_same_picture(resize):
    screen = np.random.default_rng(0).integers(256, size=(96, 128, 4), dtype=np.uint8)
    picture = Picture(20, 12, color=True, resize=resize)
    assert np.array_equal(picture.shrink(screen), picture.shrink(screen[..., 2::-1].copy()))


def test_averaging_by_halves_gives_each_blocks_mean():
    frame = np.random.default_rng(0).integers(256, size=(96, 144, 3), dtype=np.uint8)
    means = frame.reshape(8, 12, 12, 12, 3).mean(axis=(1, 3))
    assert np.abs(Picture(12, 8, color=True, resize="area").shrink(frame) - means).max() <= 1
