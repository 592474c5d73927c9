"""Whole runs through the command line. Within an edition they share one set of compiled programs."""

import helpers
import numpy as np
import pytest

from playloop.agents.on_policy import rollouts
from playloop.plugins.jax.bridge import JaxBridge

pytestmark = pytest.mark.slow

CLASSIC, FULL = "Craftax-Classic-Symbolic-v1", "Craftax-Symbolic-v1"
# A cycle of 260 steps outlasts many lives, so levels are scored from the first cycle on.
TINY = {
    "n_envs": 4,
    "num_steps": 130,
    "outer_rollout_steps": 2,
    "level_buffer_capacity": 8,
    "minimum_fill_ratio": 0.1,
    "convolutions": "2x1/1",
    "shared_sizes": 8,
    "ppo_epochs": 1,
    "learning_rate_schedule": "constant",
}
RECIPES = [{"curriculum": name} for name in ("dr", "plr", "robust_plr")]
RECIPES += [{"curriculum": "accel", "accel_mutation": name} for name in ("swap", "swap_restricted", "noise")]


BRIDGES = {}


def shared_bridge(game, platform):
    """Neither a recipe nor a mutation changes how a game steps, so one compilation serves them all."""
    return BRIDGES.setdefault(repr(game.spec), JaxBridge(game, platform))


@pytest.fixture
def train(make, tmp_path, monkeypatch):
    monkeypatch.setattr(rollouts, "JaxBridge", shared_bridge)

    def train_until(updates, name="run", **flags):
        helpers.train(tmp_path, model_name=name, num_updates=updates, if_output_exists="continue", **flags)
        return helpers.saved(tmp_path, name).parts

    return train_until


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: "-".join(recipe.values()))
@pytest.mark.parametrize("map_name", [CLASSIC, FULL])
def test_each_recipe_runs_its_kinds_of_cycle_and_resumes(train, map_name, recipe):
    before = train(4, map_name=map_name, **TINY, **recipe)
    after = train(8)
    expected = [recipe["curriculum"] != "dr", recipe["curriculum"] == "accel"]
    first_half, both = before["levels"]["cycles"], after["levels"]["cycles"]  # New, replay, mutate.
    assert (first_half.sum(), both.sum()) == (4, 8)
    assert (first_half[1:] > 0).tolist() == (both[1:] > first_half[1:]).tolist() == expected
    assert after["levels"]["clock"] == 8 * TINY["n_envs"]
    assert any((after["weights"][name] != array).any() for name, array in before["weights"].items())


def test_a_resumed_accel_run_equals_one_that_never_stopped(train):
    flags = {"map_name": CLASSIC, "curriculum": "accel", **TINY}
    train(3, **flags)
    resumed, unbroken = train(6), train(6, "unbroken", **flags)
    for part in ("weights", "levels"):
        helpers.assert_same_training(resumed[part], unbroken[part])


@pytest.mark.parametrize("map_name", ["Craftax-Classic-Pixels-v1", "Craftax-Pixels-v1"])
def test_pixels_train_with_the_presets_network(train, map_name):
    weights = train(1, map_name=map_name, n_envs=2, num_steps=4)["weights"]
    assert weights["conv2d.0/0"].shape[2] == 3 and all(np.isfinite(array).all() for array in weights.values())
