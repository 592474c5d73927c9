"""The speed benchmark still runs. What it measures is no test's business."""

import json
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest
from helpers import ROOT


def test_a_ratio_is_the_median_over_pairs_of_turns(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "peers")
    summary = runpy.run_path(ROOT / "benchmarks" / "peers" / "__main__.py")["_summary"]

    def contestant(module, *speeds):
        first = {"steps": 600, "wall": 10, "parameters": 1, "precision": "float32", "xla": False}
        turns = [{"parts": {"wall": {"game": 1, "learning": 3}}}]
        return SimpleNamespace(module=module, speeds=lambda clock: speeds, first=first, turns=turns)

    ours, limit = contestant("ours", 100, 300, 400), contestant("limit", 200, 600, 500)
    result = summary([ours, limit, contestant("all_jax", 100, 100, 200)], "wall")
    assert result["ratio"] == {"median": 2, "least": 1, "most": 3}  # The ratio of the medians would be 3.
    assert result["contestants"]["Playloop"]["of_limit"]["median"] == 0.5
    assert result["contestants"]["Playloop"]["start_seconds"] == 8
    assert result["limit_parts"] == {"game": 0.25, "learning": 0.75}


@pytest.mark.slow
def test_the_benchmark_pairs_playloop_with_its_limit():
    options = "sb3-cartpole-8 beacon --rounds 2 --seconds 0 --warm --json -- --n_steps_per_batch 8 --xla off"
    command = [sys.executable, ROOT / "benchmarks" / "peers", *options.split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=850)
    assert done.returncode == 0, done.stderr
    beacon = json.loads(done.stdout.splitlines()[-1])["comparisons"]["beacon"]
    assert list(beacon["contestants"]) == ["Playloop", "limit"]
    assert list(beacon["limit_parts"]) == ["game", "acting", "learning"]
