"""The table of results says what its benchmark measured."""

import json
import runpy
import shlex

import pytest
from helpers import ROOT

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return runpy.run_path(str(ROOT / "benchmarks" / "sources.py"))


def test_the_page_holds_the_kept_figures_and_every_row_has_all_its_seeds(benchmark):
    results = benchmark["kept"]()
    assert results == json.loads(benchmark["RESULTS"].read_text())
    assert benchmark["table"](results) in benchmark["PAGE"].read_text()
    for row in benchmark["ROWS"]:
        assert set(map(str, row.seeds)) <= results[row.key]["runs"].keys()
        recording = ["--demonstrations", "recording"] * bool(row.demonstrate)
        resolve(COMMANDS["train"], flags.from_arguments(shlex.split(row.train) + recording))


def test_a_figure_is_the_mean_over_seeds_in_their_order(benchmark):
    row = benchmark["Row"]("key", "Task", "7", "--game x", "--episodes 3")
    runs = {
        seed: {"figure": figure, "backend": "sim", "steps": 1000} for seed, figure in (("10", 4), ("2", 3))
    }
    assert benchmark["line"](row, runs) == (
        "| Task | 7 | **3.5** | 3.0; 4.0 | sim | None | 1,000 | `--game x`, then `eval --episodes 3` |"
    )


def test_a_further_metric_is_averaged_over_the_runs_that_have_it(benchmark):
    row = benchmark["Row"]("key", "Task", "", "--game x", "", also=("path_length", "coverage"))
    run = {"figure": 0.0, "backend": "sim", "steps": 1}
    runs = {"0": run, "1": run | {"coverage": 0.5}, "2": run | {"coverage": 0.2}}
    assert "| **0.00**, path length undefined, coverage 0.35 |" in benchmark["line"](row, runs)
