"""An outlet is a process that takes scenes: the page's server, the broadcast or the recording.

Each has its own, so that nothing it waits for, spends or dies of reaches training or the others.
FFmpeg, for one, holds Python's lock while it connects. Options and scenes go to its standard input, which
keeps the stream key off its command line, and it ends when that closes, however its parent ended.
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
from playloop.stream.scene import Scene
from playloop.system.environment import say
from playloop.system.stdin import take_standard_input

_Drawing = TypeVar("_Drawing")
_warned: set[str] = set()


class Latest:
    """Hands scenes from one thread to another. One that is not taken in time gives way to the next."""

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

    def after(self, earlier: Scene | None) -> Scene | None:
        """Wait for a newer scene. None means that there will be no more."""
        with self._changed:
            self._changed.wait_for(lambda: self.scene is not earlier or self.closed.is_set())
            return None if self.scene is earlier else self.scene


class Outlet:
    """The parent's end. Only `close` ever waits."""

    def __init__(self, title: str, module: str, options: dict[str, Any]) -> None:
        self.scenes = Latest()
        self.facts: dict[str, Any] = {}  # Whatever the process has told of itself.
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
            channel, scene = _over_pipe(pipe.fileno()), None
            channel.send(options)
            while scene := self.scenes.after(scene):
                channel.send(scene)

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


def tell(**facts: Any) -> None:
    """From an outlet to its parent, which shows any `say` to the user."""
    with contextlib.suppress(OSError):
        print(json.dumps(facts), flush=True)


def warn_once(trouble: str, detail: str) -> None:
    if trouble not in _warned:
        _warned.add(trouble)
        tell(say=f"Warning: {trouble}. {detail}")


def drawn(scene: Scene, draw: Callable[[Scene], _Drawing], title: str) -> _Drawing:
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
    channel, scenes = _over_pipe(take_standard_input()), Latest()

    def receive() -> None:
        with contextlib.suppress(OSError), contextlib.closing(scenes):
            while True:
                scenes.put(channel.receive())

    try:
        options = channel.receive()
        threading.Thread(target=receive, daemon=True).start()
        work(scenes, **options)
    except Exception as error:
        tell(failure=explain(error))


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
