"""--visualize, in a real window."""

import contextlib
import signal
import sys
import time

import mss
import numpy as np
import pytest
from helpers import QUICK, TOYS, refusal, spawn
from screen.helpers import needs_programs

from playloop.play.viewer import Viewer
from playloop.plugins.screen.runtime.processes import VirtualDisplay


@pytest.mark.window
@pytest.mark.slow
def test_the_window_shows_play_while_training(tmp_path, monkeypatch):
    needs_programs("Xvfb")
    with contextlib.closing(VirtualDisplay()) as display:
        display.open((100, 100))
        monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
        monkeypatch.setenv("DISPLAY", display.name)
        process = spawn("--visualize", game=TOYS, output_dir=tmp_path, total_steps="none", **QUICK)
        try:
            targets, deadline = set(), time.monotonic() + 300
            with mss.MSS(display=display.name) as screen:
                while len(targets) < 3:
                    assert time.monotonic() < deadline and process.poll() is None
                    pixels = np.asarray(screen.grab(screen.monitors[0]))[..., 2::-1]
                    targets |= {tuple(place) for place in np.argwhere((pixels == (255, 128, 0)).all(-1))[:1]}
                    time.sleep(0.2)
            # Until the first update has been made, a signal only interrupts.
            assert any("steps |" in line for line in process.stderr)
            process.terminate()
            _, err = process.communicate(timeout=200)
        finally:
            process.kill()
    assert process.returncode == 0, err


def test_without_a_display_it_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "needs a display" in refusal("eval", "--visualize", game=TOYS, policy="random")


@pytest.mark.skipif(sys.platform == "win32", reason="stops a process by a signal")
@pytest.mark.timeout(60)
def test_play_is_paced_and_a_stalled_window_holds_nothing_up(monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    frame = np.zeros((540, 960, 3), np.uint8)  # Far more than a pipe holds.
    with Viewer("Stalled", rate=50) as viewer:
        viewer._process.send_signal(signal.SIGSTOP)
        began = time.monotonic()
        for _ in range(6):
            viewer.show(frame, paced=True)
        assert time.monotonic() - began >= 5 / 50
        assert viewer.is_open and viewer._frames.qsize() == 1
