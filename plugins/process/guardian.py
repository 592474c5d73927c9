"""Run a command, and end it and its children once standard input closes. Run as a script.

The system closes that pipe however its holder dies, so even a killed trainer leaves nothing behind.
Usage: guardian.py FOLDER COMMAND... The command's variables are those in the JSON file FOLDER/environment,
if there is one. Its process id goes to FOLDER/pid and its exit code to FOLDER/status. FOLDER is deleted at the end.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

_GRACE_SECONDS = 2.0


def guard(folder: Path, command: list[str]) -> None:
    status, variables = folder / "status", folder / "environment"
    environment = json.loads(variables.read_text()) if variables.exists() else None
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment, start_new_session=True)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}", flush=True)
        status.write_text("126")
        sys.stdin.buffer.read()
        return

    (folder / "pid").write_text(str(child.pid))

    def watch() -> None:
        with suppress(OSError):
            status.write_text(str(child.wait()))
        while _signal_group(child.pid, 0):  # A launcher may have left the game running.
            time.sleep(0.2)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        sys.stdin.buffer.read()
    finally:
        # The group holds children whose parent has exited, and the family those that left the group.
        family = psutil.Process().children(recursive=True)
        for force in (False, True):
            if watcher.is_alive():  # Once a group is empty, the system may reuse its id.
                _signal_group(child.pid, 9 if force else signal.SIGTERM)
            for process in family:
                with suppress(psutil.Error):
                    process.kill() if force else process.terminate()
                    process.resume()  # A frozen process does not act on SIGTERM until it runs again.
            watcher.join(_GRACE_SECONDS)


def _signal_group(group: int, number: int) -> bool:
    """Returns whether the group has any process."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(group, number)
            return True
    return False


if __name__ == "__main__":
    # A scheduler that signals every process of a job must not get rid of the guardian first.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        guard(Path(sys.argv[1]), sys.argv[2:])
    finally:
        shutil.rmtree(sys.argv[1], ignore_errors=True)
