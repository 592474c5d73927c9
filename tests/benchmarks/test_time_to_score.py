"""The benchmark of learning still runs, and counts as it says."""

import json
import runpy
import subprocess
import sys

import pytest
from helpers import ROOT

SCRIPT = ROOT / "benchmarks" / "time_to_score.py"


def test_a_target_is_reached_by_a_full_window_and_a_miss_counts_against_the_median():
    benchmark = runpy.run_path(str(SCRIPT))
    race = benchmark["Race"](target=5)
    race.add([9] * 10, steps=1)
    race.add([0] * 100, steps=2)
    assert race.reached["steps_to_target"] is None
    race.add([10] * 50, steps=3)
    race.add([10], steps=4)
    assert race.reached["steps_to_target"] == 3
    assert benchmark["summary"]([{"steps_to_target": steps} for steps in (7, None, None)]) == [
        "never",
        "1 of 3",
    ]


@pytest.mark.slow
def test_it_trains_and_scores_playloop():
    options = "Pendulum-v1 --libraries Playloop --seeds 0 --steps 1024 --episodes 1 --json"
    done = subprocess.run(
        [sys.executable, SCRIPT, *options.split()], capture_output=True, text=True, timeout=850
    )
    assert done.returncode == 0, done.stderr
    (run,) = json.loads(done.stdout.splitlines()[-1])["games"]["Pendulum-v1"]["Playloop"]
    assert run["sampled"] < 0 < run["seconds"] and run["steps_to_target"] is None
