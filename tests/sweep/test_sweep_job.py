"""The process of one of a sweep's runs."""

import json
import subprocess
import sys

import pytest

from playloop.sweep import job


@pytest.mark.parametrize(
    ("metric", "limits", "wanted"),
    [
        ("mean_score", [], "continue"),
        ("mean_score", [["max_minutes", 1, "sweep.toml"]], "overwrite"),
        ("steps_per_second", [], "overwrite"),
        ("seconds", [], "overwrite"),
    ],
)
def test_only_a_run_that_goes_by_the_clock_starts_again(monkeypatch, tmp_path, metric, limits, wanted):
    monkeypatch.setattr(job, "_run", lambda word, given, **flags: flags | {"stopped": "budget"})
    given = [["game", "tmaze", "sweep.toml"], *limits]
    assert job.train_and_score(str(tmp_path), "trial-001", given, None, metric)["if_output_exists"] == wanted


# A job whose training only reports whether its standard input is still the sweep's pipe.
JOB = """
import os, stat
from playloop.sweep import job
job.train_and_score = lambda **_: stat.S_ISFIFO(os.fstat(0).st_mode)
job.main()
"""


def test_training_does_not_meet_the_sweeps_pipe_which_would_hang_its_imports_on_windows(tmp_path):
    (outcome := job.outcome_file(tmp_path, "trial-001")).parent.mkdir()
    order = {"path": sys.path, "folder": str(tmp_path), "name": "trial-001"}
    with subprocess.Popen([sys.executable, "-c", JOB], stdin=subprocess.PIPE, text=True) as process:
        print(json.dumps(order), file=process.stdin, flush=True)
        assert process.wait(timeout=60) == 0
    assert json.loads(outcome.read_text()) == {"result": False}
