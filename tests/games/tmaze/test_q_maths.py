"""Q-learning's arithmetic, its schedule, and one whole update against plain NumPy."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from playloop.agents.off_policy import losses
from playloop.agents.off_policy.acting import blank_rows
from playloop.agents.off_policy.drqn import DRQNSettings
from playloop.agents.off_policy.sequences.learner import QLearner
from playloop.agents.off_policy.sequences.plan import plan_round
from playloop.agents.off_policy.sequences.replay import Replay
from playloop.agents.optimizer import Optimizer
from playloop.agents.optimizer_settings import OPTIMIZERS, OptimizerSettings
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import blank_timestep
from playloop.plugins import Categorical, GameSpec, UserError, Vector

MASKED = GameSpec({"x": Vector((2,))}, {"act": Categorical(3, masked=True)})
TINY = NetworkSettings(network="mlp", tower_sizes=(), keras_cell=False, memory="AARNN", memory_size=2)


def test_exploring_is_uniform_over_the_legal_actions_and_ties_go_to_the_lowest():
    q_values = tf.constant([[9.0, 2, 2, 1]] * 6)
    mask, draws = (
        tf.constant([[False, True, True, True]] * 6),
        tf.constant([0, 0.33, 0.34, 0.66, 0.67, 1 - 1e-8]),
    )
    assert_array_equal(losses.epsilon_greedy(q_values, mask, True, draws), [1, 1, 2, 2, 3, 3])
    assert_array_equal(losses.epsilon_greedy(q_values, mask, False, draws), [1] * 6)
    for nothing in (None, mask & False):
        assert_array_equal(losses.epsilon_greedy(q_values, nothing, True, draws), [0, 1, 1, 2, 2, 3])
        assert_array_equal(losses.epsilon_greedy(q_values, nothing, False, draws), [0] * 6)


def test_a_q_network_is_a_greedy_policy():
    policy, timestep = Policy(MASKED, TINY, q_network=True), blank_timestep(MASKED, 2)
    policy.variables["dense.0/1"].assign([1.0, 3.0, 2.0])
    timestep.view.masks["act"][1, 1] = False
    policy.variables["dense.0/0"].assign(np.zeros((2, 3)))
    decision = policy.decide(timestep, policy.first_memory(2), np.int32([[5, 6]]))
    assert_array_equal(decision.actions["act"], [1, 2])
    assert_array_equal(decision.values, [[3], [2]])
    assert_array_equal(decision.log_probs, [[0], [0]])


@pytest.mark.parametrize(("kind", "wanted"), [("sum", 0.25 + 9), ("mean", 9.25 / 2), ("huber", 0.125 + 2.5)])
def test_losses_leave_out_padding(kind, wanted):
    assert losses.td_loss(tf.constant([0.5, -3, np.nan]), tf.constant([True, True, False]), kind) == wanted


@pytest.mark.parametrize(("games", "wait", "empty_at"), [(1, 4, 0), (3, 2, 0), (2, 7, 5), (1, 30, 0)])
def test_the_plan_is_what_counting_step_by_step_gives(games, wait, empty_at):
    settings = DRQNSettings(
        n_steps_per_batch=5, update_wait=wait, target_update_wait=6, warm_up=9, replay_size=12, truncation=3
    )
    length, wanted, planned, copy_is_owed = settings.replay_length(games), [], [], False
    for step in range(1, (empty_at + 70) * games + 1):
        if step % wait == 0:
            wanted += [((step - 1) // games, copy_is_owed)] * (step - empty_at * games >= 9)
            copy_is_owed = False
        copy_is_owed |= step % 6 == 0
    for first in range(empty_at, empty_at + 70, 5):
        plan = plan_round(settings, games, 2, first, empty_at, np.random.default_rng(first))
        assert_array_equal(plan.places, (first + np.arange(5)) % length * games)
        for update in range(plan.updates_due[-1]):
            tick = first + np.argmax(plan.updates_due > update)
            planned.append((tick, plan.copies_target[update]))
            held = min(tick + 1 - empty_at, length)
            assert set(plan.stored[update]) <= set(range(1, held + 1))
            assert_array_equal(
                (plan.starts[update] // games + plan.stored[update] - 1) % length, tick % length
            )
    assert planned == wanted


def test_epsilon_falls_only_when_asked_to():
    steps = np.array([0, 50, 100, 200])
    assert_allclose(DRQNSettings().epsilon_at(steps), 0.1)
    assert_allclose(DRQNSettings(epsilon_decay_steps=100).epsilon_at(steps), [1, 0.55, 0.1, 0.1])


def stepped(gradients, **settings):
    variable = keras.Variable(np.zeros(1, np.float32))
    optimizer = Optimizer(
        [variable], OptimizerSettings(learning_rate=0.1, max_gradient_norm=None, **settings)
    )
    for gradient in gradients:
        optimizer.apply([tf.constant([gradient])])
    return float(variable.numpy()[0])


def test_rmsprop_steps_as_fluxs_does_even_on_tiny_gradients():
    average, wanted = 0, 0
    for gradient in (1e-4, -3e-4):
        average = 0.99 * average + 0.01 * gradient**2
        wanted -= 0.1 * gradient / (np.sqrt(average) + 1e-8)
    assert stepped((1e-4, -3e-4), optimizer="RMSProp", rho=0.99) == pytest.approx(wanted, abs=2e-3)


def test_an_optimisers_parameters_reach_it():
    assert stepped((1.0, 1.0), optimizer="Momentum", rho=0.5) == pytest.approx(-0.1 - 0.15)
    # Without momentum or an average, Adam follows the latest gradient's sign.
    assert stepped((1.0, -5.0), beta=(0.0, 0.0)) == pytest.approx(0, abs=1e-4)
    assert stepped((1.0, 0.0), optimizer="SGD", optimizer_options={"weight_decay": 2.0}) == pytest.approx(
        -0.08
    )
    with pytest.raises(UserError, match="Did you mean 'weight_decay'"):
        stepped((), optimizer_options={"weightdecay": 1.0})
    with pytest.raises(UserError, match="Keras refuses"):
        stepped((), optimizer="SGD", optimizer_options={"momentum": 7.0})


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimiser_goes_downhill(name):
    assert stepped((1.0, 1.0), optimizer=name) < 0


# Ten rows of one game. Row 2 ends its episode, row 5 is cut by a time limit, row 7 is unreadable, and row 8
# is the newest, so that row 9 is the oldest.
OPENING, TERMINATED, ENDED, INVALID = (0, 3, 6), (2,), (2, 5), (7,)
# By first row: the rows of its sample at a truncation of 3.
SAMPLES = {
    0: (0, 1, 2),
    4: (4, 5),
    3: (3, 4, 5),
    7: (7, 8),
    9: (9,),
}  # Row 0 opens an episode though none ended.
RATE, DISCOUNT = 0.05, 0.9


def numpy_loss(weights, target, target_starts, memory, rows, settings):
    """The loss, and the states that the samples reach before their later rows."""

    def q_values(weights, state, observation, previous):
        from_features, from_hidden, bias, from_action = (
            weights[f"memory.0/{index}"] for index in range(1, 5)
        )
        state = np.tanh(observation @ from_features + state @ from_hidden + from_action[previous] + bias)
        return state @ weights["dense.0/0"] + weights["dense.0/1"], state

    loss, fresh = 0, {}
    for first, sample in SAMPLES.items():
        opens = first in OPENING
        start = weights["memory.0/0"] if opens else memory[first]
        seen = (
            rows.timestep.view.observation["x"][first],
            0 if opens else rows.timestep.previous_actions["act"][first],
        )
        now, state = q_values(weights, start, *seen)
        _, target_state = q_values(target, target_starts[first], *seen)
        for row in sample:
            seen = rows.next_view.observation["x"][row], rows.actions["act"][row]
            if row != sample[-1]:
                fresh.setdefault(row + 1, []).append(state)
            after, state = q_values(weights, state, *seen)
            valued, target_state = q_values(target, target_state, *seen)
            ranking = after if settings.lupdate == "DoubleQLearning" else valued
            best = np.argmax(np.where(rows.next_view.masks["act"][row], ranking, -np.inf))
            wanted = rows.rewards[row, 0] + DISCOUNT * (row not in TERMINATED) * valued[best]
            if row not in INVALID and (settings.loss_steps == "every" or row == sample[-1]):
                loss += (now[rows.actions["act"][row]] - wanted) ** 2
            now = after
    return loss, fresh


def slope(function, array):
    """Central differences, moving `array` in place."""
    gradient = np.zeros(array.shape)
    for index in np.ndindex(array.shape):
        for sign in (1, -1):
            array[index] += sign * 1e-6
            gradient[index] += sign * function() / 2e-6
            array[index] -= sign * 1e-6
    return gradient


@pytest.mark.parametrize(
    ("hs_strategy", "loss_steps", "lupdate"),
    [
        ("minimize", "last", "QLearning"),
        ("refill", "every", "DoubleQLearning"),
        ("stale", "every", "QLearning"),
    ],
)
def test_an_update_is_what_numpy_makes_it(hs_strategy, loss_steps, lupdate):
    settings = DRQNSettings(
        optimizer="SGD",
        learning_rate=RATE,
        max_gradient_norm=None,
        discount=DISCOUNT,
        batch_size=len(SAMPLES),
        truncation=3,
        hs_strategy=hs_strategy,
        loss_steps=loss_steps,
        lupdate=lupdate,
    )
    random, policy = np.random.default_rng(0), Policy(MASKED, TINY, q_network=True)
    weights, target = (
        {name: random.normal(size=array.shape) for name, array in policy.get_weights().items()}
        for _ in range(2)
    )
    rows = tf.nest.map_structure(np.copy, blank_rows(policy, 10))
    for array in (
        rows.timestep.view.observation["x"],
        rows.next_view.observation["x"],
        rows.memory,
        rows.rewards,
    ):
        array[:] = random.normal(size=array.shape)
    rows.actions["act"][:], rows.timestep.previous_actions["act"][:] = random.integers(3, size=(2, 10))
    rows.next_view.masks["act"][:] = np.arange(3) != random.integers(3, size=(10, 1))
    flags = rows.timestep.episode_start, rows.terminated, rows.ended, rows.valid
    for array, places in zip(flags, (OPENING, TERMINATED, ENDED, set(range(10)) - set(INVALID)), strict=True):
        array[:] = np.isin(np.arange(10), list(places))

    replay = Replay(policy, 1, 10)
    for place in range(10):
        replay.add(place, tf.nest.map_structure(lambda array, place=place: array[place : place + 1], rows))
    learner = QLearner(policy, replay, settings)
    policy.set_weights(weights)
    learner.restore({"target": target})
    diagnostics = learner.update(
        tf.constant(list(SAMPLES)), tf.constant([(8 - first) % 10 + 1 for first in SAMPLES])
    )

    memory = rows.memory.astype(float)
    starts = {
        first: (weights["memory.0/0"] if first in OPENING else memory[first]).copy() for first in SAMPLES
    }

    def loss():
        return numpy_loss(weights, target, starts, memory, rows, settings)[0]

    assert float(diagnostics[0]) == pytest.approx(loss(), rel=1e-4)
    for name, array in policy.get_weights().items():
        # The first state follows the mean over the two samples that open an episode, or stays.
        share = 1 if name != "memory.0/0" else 0.5 * (hs_strategy == "minimize")
        assert_allclose(
            array, weights[name] - share * RATE * slope(loss, weights[name]), atol=1e-4, err_msg=name
        )
    stored = replay.rows().memory[:10]
    if hs_strategy == "refill":
        for row, states in numpy_loss(weights, target, starts, memory, rows, settings)[1].items():
            assert any(np.allclose(stored[row], state, atol=1e-5) for state in states)
            memory[row] = stored[row]
    assert_allclose(stored, memory - (hs_strategy == "minimize") * RATE * slope(loss, memory), atol=1e-4)
