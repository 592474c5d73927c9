"""How long a user waits, here and in another version. Run it on an idle machine.

python benchmarks/waiting.py start OTHER_CHECKOUT    # From the command to its first update, with a warm cache.
python benchmarks/waiting.py beacon OTHER_CHECKOUT   # From the README's command to a mean score of 25.

The other checkout needs its own `.venv`, as `make install` leaves it. The two versions take turns. The clock stops
when the progress bar shows what is awaited, and that bar is drawn twice a second. It never shows the last
rollout, so a score that is reached only then counts from the run's summary, after its last save and clip.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

BEACON = "--map_name MoveToBeacon --agent_mode ppo"
STARTS = {"Beacon": BEACON, "Craftax": "--game craftax --agent_mode ppo"}
BEACON_SCORE = 25
# The bar, or the summary.
_PROGRESS = re.compile(r"([\d,]+) steps(?: \| score|, [\d,]+ episodes, a recent mean score of) (\d+\.\d\d|-)")
_DEADLINE_SECONDS = 1800


class Wait(NamedTuple):
    """Both are infinite if the run ended first."""

    seconds: float
    steps: float


def wait_for(python: Path, flags: str, cache: Path, score: float | None = None) -> Wait:
    """Train until the bar shows this score, or with None until it shows any steps."""
    environment = os.environ | {"PLAYLOOP_CACHE_DIR": str(cache), "TTY_COMPATIBLE": "1", "TERM": "xterm"}
    with tempfile.TemporaryDirectory() as folder:
        command, began = [python, "-m", "playloop", *flags.split()], time.monotonic()
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            deadline = threading.Timer(_DEADLINE_SECONDS, process.kill)
            deadline.start()
            try:
                text = ""
                while chunk := process.stdout.read1():  # A line of the bar ends only when the next is drawn.
                    text = text[-200:] + chunk.decode(errors="ignore")
                    for steps, shown in _PROGRESS.findall(text):
                        if score is None or (shown != "-" and float(shown) >= score):
                            return Wait(time.monotonic() - began, int(steps.replace(",", "")))
                if process.wait():
                    sys.exit(f"{python} -m playloop {flags} failed. Run it to see why.")
            finally:
                deadline.cancel()
                process.kill()
    return Wait(float("inf"), float("inf"))


def compare(name: str, other: Path, flags: str, seeds: list[int], score: float | None) -> None:
    pythons = {"this": Path(sys.executable), "other": other.absolute() / ".venv" / "bin" / "python"}
    waits: dict[str, list[Wait]] = {version: [] for version in pythons}
    with tempfile.TemporaryDirectory() as caches:
        for version, python in pythons.items():
            cold = wait_for(python, flags, Path(caches, version))
            print(f"{name}, {version} version: first update after {cold.seconds:.1f} s, from an empty cache")
        for seed in seeds:
            for version, python in pythons.items():
                wait = wait_for(python, f"{flags} --seed {seed}", Path(caches, version), score)
                waits[version].append(wait)
                print(
                    f"{name}, {version} version, seed {seed}: {wait.seconds:.1f} s, {wait.steps:,} steps",
                    flush=True,
                )
    this, other_seconds = (statistics.median(wait.seconds for wait in own) for own in waits.values())
    print(f"{name}: medians {this:.1f} s and {other_seconds:.1f} s, {other_seconds / this:.2f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("start", "beacon"))
    parser.add_argument("other", type=Path, help="a checkout of the version to compare with")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    options = parser.parse_args()
    if options.what == "beacon":
        compare("Beacon", options.other, BEACON, options.seeds, BEACON_SCORE)
    else:
        for name, flags in STARTS.items():
            compare(name, options.other, flags, options.seeds, None)


if __name__ == "__main__":
    main()
