"""Keep the workers in step, and stop them all when one fails.

TensorFlow carries the gradients and the rollouts. This carries decisions, checkpoints and signs of life,
over one connection from each worker to the chief.
"""

import contextlib
import os
import queue
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from playloop.compute.cluster.layout import Layout, Worker
from playloop.plugins.errors import RunError, UserError
from playloop.plugins.process.channel import Channel

_BEATS_PER_DEADLINE = 6
_PIECE_BYTES = 2**22  # Small enough to cross a slow network well within the deadline.
# After a failure, how long the main thread has to close its games and files before the process is ended.
_GRACE_SECONDS = 20.0
# How long an unexplained error waits for the news that would explain it.
_NEWS_SECONDS = 2.0


class _Link:
    """The connection to one other worker."""

    def __init__(self, worker: Worker, channel: Channel, seconds: float) -> None:
        self.worker, self._seconds = worker, seconds
        # A socket object has one timeout, so reading and writing get one each.
        self._reader, self._writer = channel, Channel(channel.socket.dup())
        self._writing = threading.Lock()
        self.inbox = queue.SimpleQueue[dict[str, Any]]()

    def send(self, message: dict[str, Any]) -> None:
        """A far end that is gone shows at the next read."""
        with self._writing, contextlib.suppress(OSError):
            self._writer.send(message, time.monotonic() + self._seconds)

    def receive(self) -> dict[str, Any]:
        return self._reader.receive(time.monotonic() + self._seconds)

    def close(self) -> None:
        with self._writing:
            self._writer.socket.close()
        self._reader.socket.close()


class Team:
    """This process among the workers. `Team()` is a process that trains alone.

    Every worker must make the same calls in the same order. Leaving the `with` block by an error
    raises it on all the others.
    """

    def __init__(
        self, layout: Layout | None = None, channels: Mapping[int, Channel] = {}, seconds: float = 60.0
    ) -> None:
        self.layout, self.seconds = layout, seconds
        self.rank, self.size = (layout.rank, len(layout.workers)) if layout else (0, 1)
        self.advice = ""  # Added to the message when a worker is lost.
        self.on_failure: Callable[[], None] = lambda: None  # Wakes the main thread from a wait on the others.
        self._links = [
            _Link(layout.workers[rank], channels[rank], seconds) for rank in sorted(channels) if layout
        ]
        self._failure: Exception | None = None
        self._failing, self._failed, self._left = threading.Lock(), threading.Event(), threading.Event()

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    def gather(self, value: Any) -> list[Any]:
        """Every worker's JSON value, by rank."""
        if self.is_chief:
            return self.broadcast([value, *map(self._take, self._links)])
        self._links[0].send({"value": value})
        return self.broadcast(None)

    def broadcast(self, value: Any) -> Any:
        """The chief's JSON value."""
        if not self.is_chief:
            return self._take(self._links[0])
        for link in self._links:
            link.send({"value": value})
        return value

    def broadcast_bytes(self, data: bytes) -> bytes:
        ours = np.frombuffer(data, np.uint8)
        starts = range(0, self.broadcast(len(data)), _PIECE_BYTES)
        pieces = [self.broadcast(ours[start : start + _PIECE_BYTES]) for start in starts]
        return data if self.is_chief else b"".join(pieces)

    def __enter__(self) -> "Team":
        # A copy for the final message, since standard error is redirected while TensorFlow starts.
        self._standard_error = os.dup(2) if self.layout else -1
        for link in self._links:
            for task in (self._listen, self._beat):
                threading.Thread(target=task, args=(link,), daemon=True).start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not self.layout:
            return
        try:
            if error is None:
                self.gather(None)
                return
            is_explained = isinstance(error, UserError | RunError | KeyboardInterrupt)
            if not is_explained and self._failed.wait(_NEWS_SECONDS):
                assert self._failure
                raise self._failure from None
            reason = f"{error}" if is_explained else f"{type(error).__name__}: {error}"
            self._spread(f"On {self.layout.own}: {reason or 'Interrupted.'}", isinstance(error, UserError))
        finally:
            self._left.set()
            for link in self._links:
                link.send({"leaving": True})
                link.close()
            os.close(self._standard_error)

    def _take(self, link: _Link) -> Any:
        # This cannot wait for ever: the listening thread times out, and then wakes it.
        message = link.inbox.get()
        if "value" not in message:
            raise self._failure or RunError(f"Lost {link.worker}: it finished early.")
        return message["value"]

    def _beat(self, link: _Link) -> None:
        while not self._left.wait(self.seconds / _BEATS_PER_DEADLINE):
            link.send({})

    def _listen(self, link: _Link) -> None:
        try:
            while not (message := link.receive()).keys() & {"failure", "leaving"}:
                if message:
                    link.inbox.put(message)
        except (OSError, ValueError) as error:
            silent = f"it has been silent for {self.seconds:g} seconds"
            cause = silent if isinstance(error, TimeoutError) else "its process has ended"
            message = {"failure": f"Lost {link.worker}: {cause}. {self.advice}".strip(), "of_user": False}
        if "failure" in message and not self._left.is_set():
            self._fail(message["failure"], message["of_user"])
        link.inbox.put({})

    def _spread(self, failure: str, of_user: bool) -> None:
        for link in self._links:
            link.send({"failure": failure, "of_user": of_user})

    def _fail(self, failure: str, of_user: bool) -> None:
        with self._failing:
            if self._failure:
                return
            self._failure = (UserError if of_user else RunError)(failure)
        if self.is_chief:
            self._spread(failure, of_user)
        self._failed.set()
        for link in self._links:
            link.inbox.put({})
        self.on_failure()
        if not self._left.wait(_GRACE_SECONDS):
            # No exception reaches a thread that waits inside TensorFlow.
            os.write(self._standard_error, f"playloop: {failure}\n".encode(errors="replace"))
            os._exit(2 if of_user else 1)
