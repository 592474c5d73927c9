"""Ctrl-C, SIGTERM and SIGHUP. This is imported before anything slow, so it imports only the standard library."""

import contextlib
import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

INTERRUPTED = 130  # The exit code.
# A wrapper such as `timeout` can deliver one signal twice, so only a later Ctrl-C counts as a second one.
_REPEAT_SECONDS = 1.0
_NATIVE_CALL_SECONDS = 1.0
_SHOW_CURSOR = b"\x1b[?25h"  # The progress bar hides it.

# Set by a command that holds keys on the user's desktop, which would stay down if the process just ended.
must_clean_up = threading.Event()


@contextlib.contextmanager
def handling_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Send the signals that ask a program to end to `handler`. Only the main thread can."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in _ending_signals() if on_main_thread}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def asking_to_stop(stop: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    """Within this, a signal only calls `stop`. A second Ctrl-C interrupts as usual."""
    first, usual = math.inf, signal.getsignal(signal.SIGINT)

    def ask(number: int, frame: FrameType | None) -> None:
        nonlocal first
        if number == signal.SIGINT and time.monotonic() - first > _REPEAT_SECONDS:
            (usual if callable(usual) else signal.default_int_handler)(number, frame)
        first = min(first, time.monotonic())
        stop()

    return handling_signals(ask)


@contextlib.contextmanager
def interruptible(may_exit: bool = False) -> Iterator[None]:
    """A signal ends the block with KeyboardInterrupt, so that keys are released and games closed.

    Python cannot raise that while a compiler runs. With `may_exit`, the process then ends without waiting for it.
    """
    was_interrupted, earlier_hook = False, sys.unraisablehook

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        raise KeyboardInterrupt

    def raise_again(lost: Any) -> None:
        # Python prints and drops what is raised in a finaliser, or in JAX's garbage collection callback.
        if lost.exc_type is not KeyboardInterrupt:
            return earlier_hook(lost)
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()

    sys.unraisablehook = raise_again
    watching = _exiting_if_stuck(interrupt, lambda: was_interrupted) if may_exit else contextlib.nullcontext()
    try:
        with handling_signals(interrupt), watching:
            yield
    except Exception as error:
        # A library that is interrupted while it loads raises ImportError or the like instead.
        is_a_failure = isinstance(error, OSError) or type(error).__module__.startswith("playloop.")
        if was_interrupted and not is_a_failure:
            raise KeyboardInterrupt from None
        raise
    finally:
        sys.unraisablehook = earlier_hook


@contextlib.contextmanager
def _exiting_if_stuck(interrupt: object, was_interrupted: Callable[[], bool]) -> Iterator[None]:
    """End the process if a signal should have called `interrupt`, and the main thread is still in native code."""
    reader, writer = socket.socketpair()  # Python writes each signal's number here, as soon as it arrives.
    writer.setblocking(False)
    standard_error = os.dup(2)  # A copy, since descriptor 2 is redirected while libraries load.

    def watch() -> None:
        first = math.inf
        with reader:
            while arrived := reader.recv(1):
                if (number := arrived[0]) not in _ending_signals():
                    continue
                is_second = number == signal.SIGINT and time.monotonic() - first > _REPEAT_SECONDS
                first = min(first, time.monotonic())
                if is_second or signal.getsignal(number) is interrupt:
                    time.sleep(_NATIVE_CALL_SECONDS)
                    if not (was_interrupted() or must_clean_up.is_set()):
                        with contextlib.suppress(OSError):
                            cursor = _SHOW_CURSOR + b"\n" if os.isatty(standard_error) else b""
                            os.write(standard_error, cursor + b"playloop: interrupted.\n")
                        os._exit(INTERRUPTED)
        os.close(standard_error)

    earlier = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier)
        writer.close()


def _ending_signals() -> list[int]:
    """SIGHUP comes when the terminal closes. Windows has none, and `nohup` asks for it to be ignored."""
    hang_up = getattr(signal, "SIGHUP", None)
    is_heeded = hang_up is not None and signal.getsignal(hang_up) is not signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([hang_up] if hang_up and is_heeded else [])]
