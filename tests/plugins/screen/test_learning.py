"""An unmodified Debian game is learnt from its pixels, with the default settings."""

import pytest
from helpers import ROOT, train
from screen.helpers import needs_programs

pytestmark = pytest.mark.window


def test_mad_bomber_is_learnt_under_the_stepped_clock(tmp_path):
    needs_programs("Xvfb", "cc", "madbomber")
    # Random play averages about 10, and its mean over 20 episodes has a standard error of 2. The run stops at
    # the target, long before its budget. The count of windows would otherwise follow the machine's cores.
    result = train(
        tmp_path,
        game=ROOT / "examples/madbomber/madbomber.toml",
        headless=True,
        n_envs=8,
        total_steps=50_000,
        target_score=30,
        target_episodes=20,
    )
    assert (result["stopped"], result["clock"]) == ("target_score", "stepped"), result["mean_score"]
