"""An outlet is a process that takes scenes: the page's server, the broadcast or the recording.

Each has a process of its own, so that an outlet that is slow or crashes cannot affect training or the others.
FFmpeg, for example, holds Python's lock while it connects. Options and scenes go to the outlet's standard input,
which keeps the stream key off its command line. The outlet ends when that closes, however its parent ended.
"""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from playloop.plugins.process.channel import Channel
from playloop.stream.address import without_keys
from playloop.stream.scene import CRASHED, NOT_RESPONDING, Scene, halted, is_final
from playloop.system.environment import say
from playloop.system.stdin import take_standard_input

_Drawing = TypeVar("_Drawing")
_HEARTBEAT_SECONDS = 2.0  # Without a new scene for this long, the parent sends a sign of life instead.
_SILENCE_SECONDS = 10.0  # A parent that sends nothing for this long is shown as not responding.
_warned: set[str] = set()


class LatestScene:
    """Hands scenes from one thread to another. It keeps only the newest, so nobody waits for a slow taker."""

    def __init__(self) -> None:
        self.scene: Scene | None = None
        self.closed = threading.Event()
        self._changed = threading.Condition()

    def put(self, scene: Scene) -> None:
        with self._changed:
            self.scene = scene
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self.closed.set()
            self._changed.notify_all()

    def after(self, earlier: Scene | None, timeout: float | None = None) -> Scene | None:
        """Wait for a newer scene. None means that there will be no more, or that none came in time."""
        with self._changed:
            self._changed.wait_for(lambda: self.scene is not earlier or self.closed.is_set(), timeout)
            return None if self.scene is earlier else self.scene


class Outlet:
    """An outlet as its parent process sees it. Only `close` ever waits."""

    def __init__(self, title: str, module: str, options: dict[str, Any]) -> None:
        self.scenes = LatestScene()
        self.facts: dict[str, Any] = {}  # What the process has reported, such as whether it is watched.
        self._title = title
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # FFmpeg's own lines would hold the key.
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            # Ctrl-C is for the parent, which then lets this finish its file.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        threading.Thread(target=self._send, args=(options,), daemon=True).start()

    def close(self, deadline: float) -> None:
        self.scenes.close()
        self._listener.join(max(deadline - time.monotonic(), 0))
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)

    def _send(self, options: dict[str, Any]) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            channel, sent = _over_pipe(pipe.fileno()), None
            channel.send(options)
            while not self.scenes.closed.is_set() or self.scenes.scene is not sent:
                newer = self.scenes.after(sent, _HEARTBEAT_SECONDS)
                channel.send(newer)  # None is the sign of life.
                sent = newer or sent

    def _listen(self) -> None:
        assert self._process.stdout is not None
        with io.BufferedReader(cast(io.RawIOBase, self._process.stdout)) as pipe:
            for line in pipe:
                with contextlib.suppress(ValueError, TypeError):  # Something else printed it.
                    facts = dict(json.loads(line))
                    self.facts |= facts
                    if "say" in facts:
                        say(without_keys(facts["say"]))
        if not self.scenes.closed.is_set():
            reason = without_keys(self.facts.get("failure", "its process was ended"))
            say(f"Warning: {self._title} has stopped: {reason}. Everything else goes on.")
        self.facts["watched"] = False


def report(**facts: Any) -> None:
    """Send facts from an outlet to its parent, which shows any named `say` to the user."""
    with contextlib.suppress(OSError):
        print(json.dumps(facts), flush=True)


def warn_once(trouble: str, detail: str) -> None:
    if trouble not in _warned:
        _warned.add(trouble)
        report(say=f"Warning: {trouble}. {detail}")


def draw_or_fall_back(scene: Scene, draw: Callable[[Scene], _Drawing], title: str) -> _Drawing:
    """`draw(scene)`, or the figures alone if the game cannot be drawn, as when its picture has the wrong shape."""
    try:
        return draw(scene)
    except Exception as error:
        warn_once(f"{title} cannot draw the game", explain(error))
        return draw({**scene, "play": None})


def serve(work: Callable[..., None]) -> None:
    """Be an outlet's process: call `work` with the arriving scenes and the options."""
    # A scheduler may signal every process of a job. The parent ends this one when it is done.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    channel, scenes = _over_pipe(take_standard_input()), LatestScene()

    try:
        options = channel.receive()
        _Receiver(channel, scenes).start()
        work(scenes, **options)
    except Exception as error:
        report(failure=explain(error))


class _Receiver:
    """Passes on the parent's scenes, and corrects their state if the parent freezes or dies."""

    def __init__(self, channel: Channel, scenes: LatestScene) -> None:
        self._channel, self._scenes = channel, scenes
        self._received: Scene | None = None
        self._lock, self._heard = threading.Lock(), threading.Event()

    def start(self) -> None:
        for work in (self._receive, self._notice_silence):
            threading.Thread(target=work, daemon=True).start()

    def _receive(self) -> None:
        with contextlib.closing(self._scenes):
            with contextlib.suppress(OSError):
                while True:
                    self._received = self._channel.receive() or self._received
                    self._heard.set()
                    self._show()
            self._show(CRASHED)  # The pipe has closed. A parent that ended well has said so already.

    def _notice_silence(self) -> None:
        while not self._scenes.closed.is_set():
            self._heard.clear()
            if not self._heard.wait(_SILENCE_SECONDS):
                self._show(NOT_RESPONDING)

    def _show(self, state: str | None = None) -> None:
        with self._lock:
            shown = self._scenes.scene
            if self._received and not (state and shown and is_final(shown)):
                self._scenes.put(halted(self._received, state) if state else self._received)


def explain(error: Exception) -> str:
    """The system's and FFmpeg's errors are given without the file or address that they name."""
    return getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"


class _Pipe:
    """As much of a socket as a `Channel` uses, without deadlines."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def sendall(self, data: bytes) -> None:
        left = memoryview(data)
        while left:
            left = left[os.write(self._descriptor, left) :]

    def recv(self, size: int) -> bytes:
        return os.read(self._descriptor, size)

    def setsockopt(self, *_: object) -> None:
        return None

    settimeout = setsockopt


def _over_pipe(descriptor: int) -> Channel:
    return Channel(cast(Any, _Pipe(descriptor)))
