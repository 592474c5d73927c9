"""The process of one run. It reads its order from standard input, and saves and stops when that closes.

The system closes the pipe however the sweep ends, so even a killed sweep leaves nothing training.
"""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

import filelock

from playloop.config.commands import COMMANDS
from playloop.config.flags import Given, from_values
from playloop.config.resolution import resolve
from playloop.config.settings import TrainSettings
from playloop.plugins import registry
from playloop.plugins.settings import declared
from playloop.system import environment, failures
from playloop.system.files import replacing
from playloop.system.signals import INTERRUPTED, interruptible
from playloop.system.stdin import take_standard_input

SAVING_SECONDS = 120.0
TIMINGS = ("steps_per_second", "compile_seconds", "seconds")


def outcome_file(folder: Path, name: str) -> Path:
    """Holds the run's `result`, or its `error`."""
    return folder / "logs" / f"{name}.json"


def train_and_score(
    folder: str, name: str, given: list[list[Any]], episodes: int | None, metric: str
) -> dict[str, Any]:
    settings, place = [Given(*item) for item in given], {"output_dir": folder, "model_name": name}
    config = resolve(COMMANDS["train"], settings)
    # The clock starts anew in each process, so a run that is limited or judged by it starts again too.
    is_timed = metric in TIMINGS or config.section(TrainSettings).max_minutes
    result = _run("train", settings, **place, if_output_exists="overwrite" if is_timed else "continue")
    if result["stopped"] == "signal":
        raise KeyboardInterrupt
    if episodes:
        counts = {"episodes": result["episodes"], "evaluation_episodes": episodes}
        # A run does not restore its backend's text.
        of_backend = config.typed.keys() & declared(config.selected.backend.settings).keys()
        again = from_values({name: config.typed[name] for name in of_backend}, "--")
        result |= _run("eval", again, **place, episodes=episodes) | counts
    return result


def _run(word: str, given: list[Given], **flags: Any) -> dict[str, Any]:
    config = resolve(COMMANDS[word], given + from_values(flags))
    result = registry.load(COMMANDS[word].run)(config)
    return result | {"seed": config.seed} if word == "train" else result


def _stop_with_the_sweep(pipe: int) -> None:
    os.read(pipe, 1)
    signal.raise_signal(signal.SIGTERM)
    time.sleep(SAVING_SECONDS)
    os._exit(INTERRUPTED)


def main() -> int:
    order = json.loads(sys.stdin.buffer.readline())
    sys.path[:] = order.pop("path")
    environment.prepare()
    path = outcome_file(Path(order["folder"]), order["name"])
    threading.Thread(target=_stop_with_the_sweep, args=(take_standard_input(),), daemon=True).start()
    try:
        # The run of a sweep that was killed a moment ago may still be saving.
        lock = filelock.FileLock(path.with_name(".lock"), timeout=2 * SAVING_SECONDS)
        with interruptible(may_exit=True), lock:
            outcome: dict[str, Any] = {"result": train_and_score(**order)}
    except Exception as error:
        if (known := failures.explained(error)) is None:
            raise
        environment.say(str(known))
        outcome = {"error": str(known)}
    except KeyboardInterrupt:
        return INTERRUPTED
    with replacing(path) as partial:
        partial.write_text(json.dumps(outcome, indent=1) + "\n")
    return int("error" in outcome)


if __name__ == "__main__":
    sys.exit(main())
