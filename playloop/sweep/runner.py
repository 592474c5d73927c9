"""Train one run of a sweep in a process of its own, so that no failure or leak reaches the next."""

import contextlib
import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from playloop.config.flags import Given
from playloop.plugins.moving import delete
from playloop.sweep import job
from playloop.sweep.plan import Plan
from playloop.system.environment import say
from playloop.system.files import make_folder
from playloop.system.progress import ProgressBar

_POLL_SECONDS = 0.5


class RunFailed(Exception):
    """The message says why, in one line."""


def finish_run(plan: Plan, name: str, given: list[Given]) -> dict[str, Any]:
    """The run's result: from before, or after training it from its start or its checkpoint."""
    outcome_file, log = job.outcome_file(plan.folder, name), plan.folder / "logs" / f"{name}.log"
    if result := _read(outcome_file).get("result"):
        return result
    make_folder(log.parent)
    delete(outcome_file)
    order: dict[str, Any] = {"folder": str(plan.folder), "name": name, "given": given}
    order |= {"episodes": plan.settings.episodes, "metric": plan.settings.metric}
    code = _supervise(order, log, plan.settings.stall_minutes)
    outcome = _read(outcome_file)
    if "result" in outcome:
        return outcome["result"]
    if code in (job.INTERRUPTED, -signal.SIGTERM):  # A scheduler signals all of a job's processes.
        raise KeyboardInterrupt
    how = (
        f"exited with code {code}"
        if code >= 0
        else f"was ended by signal {-code} ({signal.strsignal(-code)})"
    )
    raise RunFailed(" ".join(outcome.get("error", f"It {how}, after printing: {_last_line(log)}").split()))


def _supervise(order: dict[str, Any], log: Path, stall_minutes: float) -> int:
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-u", "-P", "-m", job.__name__],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            # Ctrl-C must reach the sweep alone, which then has the run save.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    assert process.stdin
    try:
        with contextlib.suppress(OSError):  # Its exit code will tell what went wrong.
            process.stdin.write(json.dumps(order | {"path": list(map(str, sys.path))}).encode() + b"\n")
            process.stdin.flush()
        return _watch(process, order["name"], log, stall_minutes)
    except KeyboardInterrupt:
        say(f"Saving {order['name']}.")
        process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(job.SAVING_SECONDS)
        raise
    finally:
        with contextlib.suppress(OSError):
            process.stdin.close()
        process.kill()
        process.wait()


def _watch(process: subprocess.Popen, name: str, log: Path, stall_minutes: float) -> int:
    size, heard = log.stat().st_size, time.monotonic()
    with ProgressBar() as bar:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_SECONDS)
            if log.stat().st_size > size:
                size, heard = log.stat().st_size, time.monotonic()
                bar.show(f"{name}: {_last_line(log)}", None)
            elif time.monotonic() - heard > 60 * stall_minutes:
                raise RunFailed(f"It reported nothing for --stall_minutes {stall_minutes:g}.")


def _read(outcome_file: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError):
        return json.loads(outcome_file.read_text())
    return {}


def _last_line(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 1000))
        return ["", *file.read().decode(errors="replace").strip().splitlines()][-1]
