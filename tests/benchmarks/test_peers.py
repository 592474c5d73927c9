"""The speed benchmark still runs. What it measures is no test's business."""

import json
import subprocess
import sys

import pytest
from helpers import ROOT


@pytest.mark.slow
def test_the_benchmark_pairs_playloop_with_its_limit():
    options = "sb3-cartpole-8 beacon --rounds 2 --seconds 0 --warm --json -- --n_steps_per_batch 8 --xla off"
    command = [sys.executable, ROOT / "benchmarks" / "peers", *options.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=850)
    assert done.returncode == 0, done.stderr
    beacon = json.loads(done.stdout.splitlines()[-1])["comparisons"]["beacon"]
    assert list(beacon["contestants"]) == ["Playloop", "limit"]
    assert 0 < beacon["ratio"]["least"] <= beacon["ratio"]["median"] <= beacon["ratio"]["most"]
    assert list(beacon["limit_parts"]) == ["game", "acting", "learning"]
