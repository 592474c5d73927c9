"""The bonus for rare observations appears only while a game's rewards say nothing."""

import numpy as np
import pytest
from helpers import run
from numpy.testing import assert_allclose

from playloop.agents import Outcomes
from playloop.agents.on_policy.novelty import Novelty
from playloop.plugins import Continuous, GameSpec, Image, Layer, Vector

T, B = 32, 16
FORCE = np.random.default_rng(0).uniform(-1, 1, (T, B, 1)).astype(np.float32)
RARE = np.arange(T * B).reshape(T, B) == 5 * B + 3


def bonus(rewards, kind=Vector((2,)), terminated=False, scale=1):  # noqa: B008
    """For a rollout in which one observation, at step 5 of game 3, is unlike the rest."""
    novelty = Novelty(GameSpec({"seen": kind}, {"push": Continuous((-1,), (1,))}), 0.5, 0.99)
    seen = np.zeros((T, B, *kind.shape), kind.dtype)
    seen[RARE] = scale
    rewards, no = np.broadcast_to(np.float32(rewards), (T, B)), np.zeros((T, B), bool)
    outcomes = Outcomes(no, rewards[..., None], rewards, no | terminated, no, ~no, None)
    return novelty.bonus(outcomes, {"push": FORCE}, {"seen": seen}, np.random.default_rng(0))[..., 0], novelty


@pytest.mark.parametrize("kind", [Vector((2,)), Layer((), 5), Layer((3, 3), 4), Image((70, 40, 3))])
def test_the_step_that_reaches_a_rare_observation_earns_most(kind):
    paid, _ = bonus(-1, kind)
    assert np.unravel_index(paid.argmax(), paid.shape) == (4, 3)


def test_a_class_id_past_the_last_is_no_error():
    assert bonus(-1, Layer((3, 3), 4), scale=255)[0].argmax() == 4 * B + 3


def test_it_follows_the_scale_of_rewards_and_not_that_of_observations():
    assert_allclose(bonus(-1e6, scale=1e-4)[0], 1e6 * bonus(-1)[0], rtol=1e-3)


@pytest.mark.parametrize(
    ("rewards", "terminated", "news"),
    [
        (-1, False, 0),
        (-1, RARE, 1),
        (0, True, 0),
        (RARE, False, 1),
        (-0.1 * FORCE[..., 0] ** 2, False, 0),
        (100 * RARE - 0.1 * FORCE[..., 0] ** 2, RARE, 1),
    ],
)
def test_a_price_on_time_or_force_is_no_news(rewards, terminated, news):
    assert bonus(rewards, terminated=terminated)[1].state()["news"] == news


def test_frequent_rewards_leave_no_bonus_even_in_the_first_rollout():
    paid, novelty = bonus(np.random.default_rng(1).normal(size=(T, B)))
    assert novelty.share == 0
    assert not paid.any()


@pytest.mark.slow
@pytest.mark.parametrize(("game", "score"), [("MountainCar-v0", -140), ("MountainCarContinuous-v0", 80)])
def test_the_defaults_find_a_reward_that_random_play_does_not(tmp_path, game, score):
    assert run(game=f"gym:{game}", total_steps=150_000, output_dir=tmp_path)["mean_score"] > score
