"""A window that shows frames. It has its own process, since some systems give windows only to a main thread."""

import contextlib
import json
import os
import queue
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from playloop.plugins.errors import UserError

_SIZE = struct.Struct("<II")  # Width and height, before each frame's RGB bytes.
_POLL_SECONDS = 0.005
# Playloop's names for the keys that pygame names otherwise, once its spaces are underscores.
_KEY_NAMES = {"space": " ", "return": "enter", "left_shift": "shift", "left_ctrl": "ctrl", "left_alt": "alt"}
_KEY_NAMES |= {f"[{digit}]": f"keypad_{digit}" for digit in range(10)}
_BUTTON_NAMES = {1: "mouse_left", 2: "mouse_middle", 3: "mouse_right"}


class Viewer:
    """Closing the window, or a slow one, never stops the work that it shows.

    `on_event` is called from a thread with ("down", KEY), ("up", KEY), ("at", ROW, COLUMN) or ("focus", BOOL).
    """

    def __init__(self, title: str, rate: float, on_event: Callable[..., None] | None = None) -> None:
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            if on_event:
                raise UserError(
                    "A person needs a display to play on, and there is none. Run this on a desktop."
                )
            raise UserError("--visualize needs a display, and there is none. Use `playloop record` instead.")
        self._title, self._interval, self._shown = title, 1 / rate, 0.0
        self._on_event = on_event
        self._frames: queue.Queue[np.ndarray] = queue.Queue(maxsize=1)

    def __enter__(self) -> "Viewer":
        command = [sys.executable, "-P", "-m", "playloop.play.viewer", self._title]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True
        )
        threading.Thread(target=self._send, daemon=True).start()
        threading.Thread(target=self._receive, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait(timeout=10)

    @property
    def is_open(self) -> bool:
        return self._process.poll() is None

    def show(self, frame: np.ndarray | None, paced: bool) -> None:
        """With `paced`, first wait until the previous frame has had its time."""
        if frame is None or not self.is_open:
            return
        if paced:
            time.sleep(max(0.0, self._shown + self._interval - time.monotonic()))
        self._shown = time.monotonic()
        with contextlib.suppress(queue.Empty):
            self._frames.get_nowait()  # A frame that is still waiting gives way to the newer one.
        self._frames.put_nowait(frame)

    def _receive(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as pipe:
            for line in pipe:
                if self._on_event and line.startswith(b"["):  # pygame may print a greeting.
                    self._on_event(*json.loads(line))

    def _send(self) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            while self.is_open:
                with contextlib.suppress(queue.Empty):
                    frame = self._frames.get(timeout=0.5)
                    pipe.write(_SIZE.pack(frame.shape[1], frame.shape[0]) + frame.tobytes())


def _show_standard_input(title: str) -> None:
    """Frames come in on standard input, and the person's events go out on standard output."""
    import pygame

    pygame.display.init()
    pygame.display.set_caption(title)
    frames: queue.Queue[tuple[bytes, tuple[int, int]] | None] = queue.Queue(maxsize=1)
    threading.Thread(target=_read_frames, args=(frames,), daemon=True).start()
    screen = None
    while True:
        with contextlib.suppress(queue.Empty):
            if (frame := frames.get(timeout=_POLL_SECONDS)) is None:
                return
            screen = screen or pygame.display.set_mode(frame[1])
            screen.blit(pygame.image.frombuffer(*frame, "RGB"), (0, 0))
            pygame.display.flip()
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                return
            if event.type == pygame.WINDOWEXPOSED:
                pygame.display.flip()
            if message := _message(pygame, event):
                print(json.dumps(message), flush=True)


def _read_frames(frames: "queue.Queue[Any]") -> None:
    # This is a reader of its own, since Python cannot exit while a thread is blocked on `sys.stdin`.
    with open(0, "rb", closefd=False) as pipe:
        while len(header := pipe.read(_SIZE.size)) == _SIZE.size:
            width, height = _SIZE.unpack(header)
            if len(pixels := pipe.read(3 * width * height)) == 3 * width * height:
                frames.put((pixels, (width, height)))
    frames.put(None)


def _message(pygame: Any, event: Any) -> list[Any] | None:
    if event.type in (pygame.KEYDOWN, pygame.KEYUP):
        name = pygame.key.name(event.key).replace(" ", "_")
        return ["down" if event.type == pygame.KEYDOWN else "up", _KEY_NAMES.get(name, name)]
    if event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP):
        return ["down" if event.type == pygame.MOUSEBUTTONDOWN else "up", _BUTTON_NAMES.get(event.button, "")]
    if event.type == pygame.MOUSEMOTION:
        return ["at", *event.pos[::-1]]
    if event.type in (pygame.WINDOWFOCUSGAINED, pygame.WINDOWFOCUSLOST):
        return ["focus", event.type == pygame.WINDOWFOCUSGAINED]
    return None


if __name__ == "__main__":
    _show_standard_input(sys.argv[1])
