"""The five larger maps through the command line, against scores from the real game."""

import pytest
from helpers import run, train
from starcraft.helpers import BANELINGS, FIND, GAS, MARINES, ROACHES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("map_name", "policy", "episodes", "low", "high"),
    [
        (FIND, "random", 200, 2, 7),
        (ROACHES, "random", 200, -5, 5),
        (BANELINGS, "random", 200, 14, 30),
        (GAS, "random", 200, 0, 150),
        (MARINES, "random", 200, 0, 1),
        (ROACHES, "scripted", 200, 20, 130),
        (BANELINGS, "scripted", 200, 30, 130),
    ],
)
def test_scores(tmp_path, map_name, policy, episodes, low, high):
    result = run("eval", map_name=map_name, policy=policy, episodes=episodes, output_dir=tmp_path)
    assert low <= result["mean_score"] < high


@pytest.mark.parametrize("map_name", [FIND, MARINES])
def test_a_map_trains(tmp_path, map_name):
    assert train(tmp_path, map_name=map_name, n_envs=8, total_steps=1024)["steps"] == 1024
