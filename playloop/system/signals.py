"""Ctrl-C and SIGTERM. This is imported before anything slow, so it imports only the standard library."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any


@contextlib.contextmanager
def handling_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Send Ctrl-C and SIGTERM to `handler`. Only the main thread can."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Either signal ends the block with KeyboardInterrupt, so that keys are released and games closed."""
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
    try:
        with handling_signals(interrupt):
            yield
    except Exception as error:
        # A library that is interrupted while it loads raises ImportError or the like instead.
        is_a_failure = isinstance(error, OSError) or type(error).__module__.startswith("playloop.")
        if was_interrupted and not is_a_failure:
            raise KeyboardInterrupt from None
        raise
    finally:
        sys.unraisablehook = earlier_hook
