"""Run a command, and end it and its children once standard input closes. Run as a script.

The system closes that pipe however its holder dies, so even a killed trainer leaves nothing running.
Usage: guardian.py STATUS_FILE COMMAND... The command's exit code is written to STATUS_FILE.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

GRACE_SECONDS = 2.0


def guard(status: Path, command: list[str]) -> None:
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}", flush=True)
        status.write_text("126")
        return
    watcher = threading.Thread(target=lambda: status.write_text(str(child.wait())), daemon=True)
    watcher.start()
    # A scheduler that signals every process of a job must not get rid of the guardian first.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        sys.stdin.buffer.read()
    finally:
        family = psutil.Process().children(recursive=True)
        for force in (False, True):
            _end(child.pid, family, force)
            watcher.join(GRACE_SECONDS)


def _end(group: int, family: list[psutil.Process], force: bool) -> None:
    """The group holds children whose parent has exited, and the family those that left the group."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL if force else signal.SIGTERM)
    for process in family:
        with suppress(psutil.Error):
            process.kill() if force else process.terminate()


if __name__ == "__main__":
    guard(Path(sys.argv[1]), sys.argv[2:])
