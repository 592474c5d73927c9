"""A window that shows frames. It has its own process, since some systems give windows only to a main thread."""

import contextlib
import os
import queue
import struct
import subprocess
import sys
import threading
import time

import numpy as np

from playloop.plugins.errors import UserError

_SIZE = struct.Struct("<II")  # Width and height, before each frame's RGB bytes.


class Viewer:
    """Closing the window, or a slow one, never stops the work that it shows."""

    def __init__(self, title: str, rate: float) -> None:
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise UserError("--visualize needs a display, and there is none. Use `playloop record` instead.")
        self._title, self._interval, self._shown = title, 1 / rate, 0.0
        self._frames: queue.Queue[np.ndarray] = queue.Queue(maxsize=1)

    def __enter__(self) -> "Viewer":
        command = [sys.executable, "-P", "-m", "playloop.play.viewer", self._title]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)
        threading.Thread(target=self._send, daemon=True).start()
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
        with contextlib.suppress(queue.Full):
            self._frames.put_nowait(frame)

    def _send(self) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            while self.is_open:
                with contextlib.suppress(queue.Empty):
                    frame = self._frames.get(timeout=0.5)
                    pipe.write(_SIZE.pack(frame.shape[1], frame.shape[0]) + frame.tobytes())


def _show_standard_input(title: str) -> None:
    import pygame

    pygame.display.init()
    pygame.display.set_caption(title)
    screen = None
    while header := sys.stdin.buffer.read(_SIZE.size):
        size = _SIZE.unpack(header)
        pixels = sys.stdin.buffer.read(3 * size[0] * size[1])
        if len(pixels) < 3 * size[0] * size[1] or any(
            event.type == pygame.QUIT for event in pygame.event.get()
        ):
            return
        screen = screen or pygame.display.set_mode(size)
        screen.blit(pygame.image.frombuffer(pixels, size, "RGB"), (0, 0))
        pygame.display.flip()


if __name__ == "__main__":
    _show_standard_input(sys.argv[1])
