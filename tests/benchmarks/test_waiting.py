"""The benchmark of a user's wait reads what a run prints."""

import math
import runpy
import sys

import pytest
from helpers import ROOT

wait_for = runpy.run_path(str(ROOT / "benchmarks" / "waiting.py"))["wait_for"]
RUN = """
import time
from playloop.system.progress import ProgressBar

with ProgressBar() as bar:
    for text in ("1,024 steps | score - (sim)", "8,192 steps | score 20.00 (sim) | 2,869 steps/s | 0:01:00 left"):
        bar.show(text, 0.5)
        time.sleep(1.2)
print("run: 9,216 steps, 32 episodes, a recent mean score of 25.10. MoveToBeacon.")
"""


@pytest.mark.slow
@pytest.mark.parametrize(("score", "steps"), [(None, 1024), (20, 8192), (25, 9216), (26, math.inf)])
def test_a_score_is_read_from_the_bar_or_from_the_summary(tmp_path, score, steps):
    python = tmp_path / "python"
    python.write_text(f"#!{sys.executable}\n{RUN}")
    python.chmod(0o755)
    assert wait_for(python, "", tmp_path, score).steps == steps
