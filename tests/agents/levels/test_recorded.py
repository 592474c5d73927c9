"""The level buffer and its scores against JaxUED's recorded outputs."""

import json

import numpy as np
import pytest
from helpers import RECORDINGS

from playloop.agents.levels import scores
from playloop.agents.levels.buffer import LevelBuffer, staleness_weights
from playloop.agents.levels.settings import CurriculumSettings
from playloop.agents.on_policy.advantages import generalized_advantages

pytestmark = pytest.mark.recorded
RECORDING = json.loads((RECORDINGS / "plr" / "reference.json").read_text())


def floats(values):
    return np.nan_to_num(np.array(values, np.float32), nan=-np.inf)


def assert_close(found, recorded):
    np.testing.assert_allclose(found, floats(recorded), atol=1e-5, rtol=1e-5)


def make_buffer(capacity, duplicate_check=True, **settings):
    settings = CurriculumSettings(
        level_buffer_capacity=capacity, buffer_duplicate_check=duplicate_check, **settings
    )
    return LevelBuffer(settings, [np.zeros(1, np.int64)])


def padded(weights, capacity):
    return np.pad(weights, (0, capacity - len(weights)))


@pytest.mark.parametrize("recorded", RECORDING["weights"])
def test_weights(recorded):
    capacity, size = recorded["capacity"], recorded["size"]
    ages = recorded["episode_count"] - np.array(recorded["timestamps"])
    assert_close(padded(staleness_weights(ages), capacity), recorded["staleness_weights"])
    for case in recorded["cases"]:
        ranking = {name: case[name] for name in ("prioritization", "temperature", "topk_k") if name in case}
        for mixed in case["mixed"]:
            buffer = make_buffer(capacity, staleness_coeff=mixed["staleness_coeff"], **ranking)
            buffer.size, buffer.clock = size, recorded["episode_count"]
            buffer.scores[:size], buffer.timestamps[:size] = (
                floats(recorded["scores"]),
                recorded["timestamps"],
            )
            assert_close(padded(buffer.score_weights(), capacity), case["score_weights"])
            assert_close(padded(buffer.weights(), capacity), mixed["weights"])


@pytest.mark.parametrize("recorded", RECORDING["buffers"])
def test_inserts_and_replays(recorded):
    buffer = make_buffer(**recorded["config"])
    for operation in recorded["ops"]:
        results = floats(operation["scores"]), floats(operation["max_returns"])
        if operation["op"] == "insert":
            assert buffer.insert([np.array(operation["levels"])], *results).tolist() == operation["slots"]
        else:
            for slot in operation["slots"]:
                buffer.mark_drawn(slot)
            buffer.update(operation["slots"], *results)
        after, filled = operation["after"], np.arange(buffer.size)
        assert (buffer.size, buffer.clock) == (after["size"], after["episode_count"])
        assert buffer.levels(filled)[0].tolist() == after["levels"]
        assert buffer.timestamps[filled].tolist() == after["timestamps"]
        assert_close(buffer.scores[filled], after["scores"])
        assert_close(buffer.max_returns[filled], after["max_returns"])
    assert_close(padded(buffer.weights(), buffer.capacity), recorded["final_weights"])


@pytest.mark.parametrize("recorded", RECORDING["replay_decisions"])
def test_replay_decisions(recorded):
    buffer = make_buffer(
        recorded["capacity"], **{name: recorded[name] for name in ("minimum_fill_ratio", "replay_prob")}
    )
    for buffer.size, replays in enumerate(recorded["replay_by_size"]):
        # JaxUED would replay from an empty buffer.
        assert buffer.should_replay(np.random.default_rng(0)) == (replays and buffer.size > 0)


@pytest.mark.parametrize("recorded", RECORDING["rollouts"])
def test_streamed_scores(recorded):
    rewards, values, dones = (
        floats(recorded["rewards"]),
        floats(recorded["values"]),
        np.array(recorded["dones"], bool),
    )
    tally, expected = scores.empty_tally(rewards.shape[1]), recorded["expected"]
    for index, last_values in enumerate(floats(recorded["last_values"])):
        inner = slice(index * recorded["num_steps"], (index + 1) * recorded["num_steps"])
        numbers = rewards[inner], values[inner], np.vstack([values[inner][1:], last_values])
        flags = dones[inner], np.zeros_like(dones[inner]), np.ones_like(dones[inner])
        advantages = generalized_advantages(
            *(array[..., None] for array in numbers), *flags, recorded["gamma"], recorded["gae_lambda"]
        ).numpy()[..., 0]
        assert_close(advantages, expected["advantages"][inner])
        assert_close(advantages + values[inner], expected["targets"][inner])
        tally = scores.add_rollout(tally, rewards[inner], values[inner], advantages, dones[inner])

    assert tally.episodes.tolist() == expected["episode_counts"]
    assert_close(tally.max_return, expected["max_returns"])
    assert_close(scores.max_monte_carlo(tally, tally.max_return), expected["maxmc"])
    assert_close(scores.positive_value_loss(tally), expected["pvl"])
    merged = scores.best_returns(tally, floats(recorded["stored_max_returns"]))
    assert_close(merged, expected["replay_max_returns"])
    assert_close(scores.max_monte_carlo(tally, merged), expected["replay_maxmc"])
