"""The program: its output streams, and how it ends.

Imports wait until Ctrl-C is handled, so that an early one prints no traceback.
"""

import io
import os
import sys
from typing import Any

from playloop.system.signals import INTERRUPTED, interruptible


def main(arguments: list[str] | None = None) -> int:
    """Run a command. Returns 0 when done, 2 for wrong input or set-up, and 1 for a failure while running."""
    owns_process = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    variables = list(os.environ)  # The user's, before Playloop sets its own.
    _prepare_streams()
    try:
        with interruptible(may_exit=owns_process):
            from playloop.cli.dispatch import run_command
            from playloop.system import environment

            environment.owns_process = owns_process
            code = run_command(arguments)
            sys.stdout.flush()
            return code
    except KeyboardInterrupt:
        print("playloop: interrupted.", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:
        return _report(error, arguments, variables)
    finally:
        _drop_unwritable_output()


def _report(error: Exception, arguments: list[str], variables: list[str]) -> int:
    from playloop.plugins.errors import UserError
    from playloop.stream.address import without_keys
    from playloop.system import failures

    known = failures.explained(error) or failures.unforeseen(error, variables)
    if known is None:
        raise error
    if not isinstance(error, BrokenPipeError):  # A reader such as `head` has had enough.
        print(without_keys(f"playloop: {known}", arguments), file=sys.stderr)
    return 2 if isinstance(known, UserError) else 1


class _LossyFile(io.FileIO):
    """Drops what cannot be written, as when a terminal has closed or a pipe's reader has ended."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller closed it.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a name's letters.
    # Messages are not worth ending a run for. A Windows console is not a plain file, and is left as it is.
    errors = sys.__stderr__
    if errors is not None and sys.stderr is errors and not (sys.platform == "win32" and errors.isatty()):
        file = _LossyFile(errors.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(file, errors.encoding, "backslashreplace", line_buffering=True)


def _drop_unwritable_output() -> None:
    """Python would try it again at exit, and print that failure."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
