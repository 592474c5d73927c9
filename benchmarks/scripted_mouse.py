"""Record Mad Bomber played by a script that moves the real mouse, and reacts as late as a person does.

    python benchmarks/scripted_mouse.py scripted_play --minutes 10

It runs `playloop demonstrate` on a display of its own, and plays in that window as a person would. The script
knows only the pixels: it puts the buckets under the lowest bomb, 200 ms after it saw that bomb.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections import deque
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from playloop.plugins.screen.description.picture import Point
from playloop.plugins.screen.desktop.x11 import X11Desktop
from playloop.plugins.screen.runtime.processes import VirtualDisplay

GAME = Path(__file__).parents[1] / "examples" / "madbomber" / "madbomber.toml"
WALL_TOP, WALL_BOTTOM, WALL_LEFT, WALL_RIGHT = 130, 430, 34, 606
MOUSE_ROW = 400
LOOK_SECONDS = 0.02
CLOSE_SECONDS = 60


def lowest_bomb(wall: np.ndarray) -> int | None:
    """The column of the lowest patch of pure grey. The bricks and their mortar are tinted."""
    blue, _, red, _ = cv2.split(wall)
    grey = (cv2.absdiff(red, blue) < 12).astype(np.uint8)
    rows, columns = np.nonzero(cv2.erode(grey, np.ones((7, 7), np.uint8)))
    return int(np.median(columns[rows == rows.max()])) if len(rows) else None


def play(desktop: X11Desktop, seconds: float, delay: float) -> None:
    grabber, end = desktop.grabber(), time.monotonic() + seconds
    seen = deque[tuple[float, int | None]]()
    while time.monotonic() < end:
        time.sleep(LOOK_SECONDS)
        if not (box := next((window.box for window in desktop.windows()), None)):
            continue
        area = (box.left + WALL_LEFT, box.top + WALL_TOP, box.left + WALL_RIGHT, box.top + WALL_BOTTOM)
        wall = np.asarray(grabber.grab(area))
        blue, _, red, _ = cv2.mean(wall)
        if red < blue + 30:  # No bricks: this is the menu, where Playloop is restarting the game.
            seen.clear()
            continue
        seen.append((time.monotonic(), lowest_bomb(wall)))
        while seen and seen[0][0] <= time.monotonic() - delay:
            if (column := seen.popleft()[1]) is not None:
                desktop.move_pointer(Point(0, 0), Point(box.top + MOUSE_ROW, area[0] + column), False)
            else:  # The bomber waits for a click before each wave.
                desktop.key("mouse_left", True)
                desktop.key("mouse_left", False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", help="the recording's folder")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--delay", type=float, default=0.2, help="seconds from seeing to moving (0.2)")
    options = parser.parse_args()
    command = [sys.executable, "-m", "playloop", "demonstrate", "--game", str(GAME), "-o", options.path]
    with closing(VirtualDisplay()) as display:
        display.open((480, 640))
        recording = subprocess.Popen(
            [*command, "--episodes", "1000"], env=os.environ | {"DISPLAY": display.name}
        )
        try:
            with closing(X11Desktop(display.name)) as desktop:
                play(desktop, 60 * options.minutes, options.delay)
        finally:
            recording.send_signal(signal.SIGTERM)
            recording.wait(CLOSE_SECONDS)


if __name__ == "__main__":
    main()
