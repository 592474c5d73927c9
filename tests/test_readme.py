"""The README's first command learns, exactly as it is typed."""

import re

from helpers import ROOT, run


def test_make_run_learns_beacon(tmp_path):
    """Random play scores 1, and the scripted player 26.3."""
    command = re.search(r"run_agent\.py (.*) \$\(ARGS\)", (ROOT / "Makefile").read_text())[1]
    assert f"playloop {command}" in (ROOT / "README.md").read_text()
    assert run(*command.split(), output_dir=tmp_path)["steps"] <= 80_000
    assert run("eval", output_dir=tmp_path, episodes=64)["mean_score"] > 24.5
