"""Q-values for several heads and reward channels, worked out by hand."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.python.framework import kernels

from playloop.agents.off_policy import losses
from playloop.agents.off_policy.scales import running_returns
from playloop.agents.off_policy.sequences.replay import Replay
from playloop.models.policy import Policy
from playloop.models.q_network import ReturnScale
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import blank_timestep
from playloop.plugins import Categorical, GameSpec, Image, Layer, RewardTerm, Spatial, UsedBy

# Only verb 1 uses the cell, and only verb 2 uses the aim, which has a channel to itself.
SPEC = GameSpec(
    {"picture": Image((1, 2, 1)), "ids": Layer((2,), 2**16, embedding=2), "kind": Layer((), 300)},
    {
        "verb": Categorical(3, masked=True, channel="work"),
        "cell": Spatial((1, 2), channel="work", used_by=UsedBy("verb", (1,))),
        "aim": Categorical(2, channel="war", used_by=UsedBy("verb", (2,))),
    },
    {"pay": RewardTerm(1.0, ("work", "war"))},
)
SMALL = {"network": "mlp", "tower_sizes": (4,)}


def thrice(**rows):
    return {name: tf.constant([row] * 3, tf.float32) for name, row in rows.items()}


def test_a_target_takes_the_legal_actions_that_the_online_network_likes_and_the_heads_that_they_use():
    online = thrice(verb=[1, 2, 0], cell=[5, 0], aim=[0, 1])
    target = thrice(verb=[10, 20, 90], cell=[40, 80], aim=[70, 6])
    masks = {"verb": tf.constant([[True, True, True], [True, False, True], [True, True, True]])}
    rewards, discounts = tf.constant([[1.0, -1.0]] * 3), tf.constant([0.5, 0.25, 0.0])
    wanted = [[1 + 0.5 * (20 + 40) / 2, -1 + 0.5 * 6], [1 + 0.25 * 10, -1 + 0.25 * 6], [1, -1]]
    assert_allclose(losses.q_targets(SPEC, rewards, discounts, target, online, masks), wanted)


def test_each_head_in_use_answers_to_its_own_channel():
    q_values = thrice(verb=[1, 2, 3], cell=[4, 5], aim=[6, 7])
    actions = {"verb": tf.constant([0, 1, 2]), "cell": tf.constant([0, 1, 0]), "aim": tf.constant([1, 0, 1])}
    errors, counted = losses.td_errors(SPEC, q_values, actions, tf.constant([[10.0, 20.0]] * 3))
    assert_array_equal(errors, [[-9, -6, -13], [-8, -5, -14], [-7, -6, -13]])
    # The aim counts even where it is unused, since nothing else holds its channel's value.
    assert_array_equal(counted, [[True, False, True], [True, True, True], [True, False, True]])


def test_an_actions_gap_is_to_the_best_legal_one_and_has_no_gradient():
    q_values = thrice(verb=[1, 3, 9], cell=[4, 5], aim=[2, 2])
    actions = {"verb": tf.constant([0, 1, 0]), "cell": tf.constant([0, 1, 0]), "aim": tf.constant([1, 0, 1])}
    masks = {"verb": tf.constant([[True, True, False], [True, True, False], [True, True, True]])}
    with tf.GradientTape() as tape:
        tape.watch(q_values)
        gaps = losses.action_gaps(SPEC, q_values, actions, masks)
    assert_array_equal(gaps, [[2, 1, 0], [0, 0, 0], [8, 1, 0]])
    assert tape.gradient(gaps, q_values["verb"]) is None


def test_a_demonstrated_action_must_lead_the_other_legal_ones_by_the_margin():
    q_values = thrice(verb=[1, 1.25, 9], cell=[4, 5], aim=[0, 0])
    actions = {"verb": tf.constant([0, 1, 2]), "cell": tf.constant([0, 1, 0]), "aim": tf.constant([1, 0, 1])}
    masks = {"verb": tf.constant([[True, True, False], [True, True, False], [True, True, True]])}
    found = losses.margin_losses(SPEC, q_values, actions, masks, margin=0.5)
    assert_array_equal(found, [[0.75, 1.5, 0.5], [0.25, 0, 0.5], [0, 1.5, 0.5]])
    masks = {"verb": tf.constant([[False, True, True]] * 3)}  # The first step's action is now illegal.
    assert_array_equal(losses.margin_losses(SPEC, q_values, actions, masks, 0.5)[:, 0], [0, 8.25, 0])


def test_duelling_branches_share_their_channels_value_and_are_reported_in_the_rewards_units():
    policy = Policy(SPEC, NetworkSettings(**SMALL, dueling=True, normalize_returns=True), q_network=True)
    random = np.random.default_rng(0)
    policy.set_weights({name: random.random(array.shape) for name, array in policy.get_weights().items()})
    policy.return_scale.scale.assign([100.0, 0.5])
    seen = blank_timestep(SPEC, 1), policy.first_memory(1)
    own, standard = (policy.q_values(*seen, standardized=flag)[0] for flag in (False, True))
    assert np.mean(own["verb"]) == pytest.approx(np.mean(own["cell"]), rel=1e-5)
    assert np.mean(standard["aim"]) != pytest.approx(np.mean(standard["cell"]), rel=1e-2)
    for name, scale in {"verb": 100, "cell": 100, "aim": 0.5}.items():
        assert_allclose(own[name], scale * standard[name], rtol=1e-5)

    seen[0].view.masks["verb"][0] = [False, True, False]
    decision = policy.decide(*seen, np.int32([[1, 2]] * 3))
    assert [int(action[0]) for action in decision.actions.values()] == [
        1,
        *map(np.argmax, (own["cell"], own["aim"])),
    ]
    assert_allclose(
        decision.values[0], [(own["verb"][0, 1] + np.max(own["cell"])) / 2, np.max(own["aim"])], 1e-5
    )


def test_the_unit_of_a_return_comes_from_the_steps_that_paid():
    rewards = np.array([[4.0, 0], [0, 0], [3, 0], [12, 0]])[:, None]
    returns = running_returns(
        rewards, np.array([[False], [False], [False], [True]]), 0.5, np.array([[2.0, 0]])
    )
    assert_array_equal(returns[:, 0, 0], [5, 2.5, 4.25, 12])
    layer = ReturnScale(SPEC)
    for part in (slice(0, 1), slice(1, 4)):
        layer.observe(returns[part], rewards[part])
    unit = np.sqrt((5**2 + 4.25**2 + 12**2) / 3)
    assert_allclose(layer.standardize(np.float32([6, 1e9])), [6 / unit, 0], 1e-6)


def test_the_replay_of_sequences_keeps_only_types_that_a_gpu_can_reach():
    """TensorFlow lists its GPU kernels even on a machine without one."""
    replay = Replay(Policy(SPEC, NetworkSettings(**SMALL), q_network=True), 2, 3)
    stored = {variable.dtype for variable in tf.nest.flatten(replay._rows)}
    for operation in ("VarHandleOp", "ResourceGather", "ResourceScatterNdUpdate"):
        on_gpu = {
            tf.as_dtype(dtype)
            for kernel in kernels.get_registered_kernels_for_op(operation).kernel
            if kernel.device_type in ("GPU", "DEFAULT") and len(kernel.host_memory_arg) <= 1
            for constraint in kernel.constraint
            if constraint.name in ("T", "dtype")
            for dtype in constraint.allowed_values.list.type
        }
        if tf.test.is_built_with_cuda():
            assert stored <= on_gpu, operation
    assert stored.isdisjoint({tf.int32, tf.bool})
    assert (replay.rows().valid.dtype, replay.rows().actions["aim"].dtype) == (bool, np.int32)
