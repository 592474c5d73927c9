import math

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import QUICK
from numpy.testing import assert_allclose

import playloop
from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.models import heads
from playloop.models.inputs import Features
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import blank_timestep
from playloop.models.widening import Widen
from playloop.plugins import Categorical, GameSpec, Image, Layer, Spatial, UserError, Vector

VECTORS = GameSpec({"x": Vector((3,))}, {"act": Categorical(4)})


def test_the_reference_network_is_fully_conv():
    config = resolve(COMMANDS["train"], flags.from_arguments(["--preset", "reference"]))
    policy = Policy(config.build_game(1, False).spec, config.section(NetworkSettings))
    first_layers = 5 * 5 * (22 + 9) * 16 + 2 * 16
    second_layers = 2 * (3 * 3 * 16 * 32 + 32)
    dense = 32 * 32 * 64 * 256 + 256
    outputs = 64 + (256 + 1) * (573 + 1)
    assert policy.model.count_params() == 1962 * 5 + first_layers + second_layers + dense + outputs


def test_inputs_are_widened_as_their_specs_say():
    kinds = Image((1, 2, 1)), Image((1, 2, 1), scaling="signed"), Image((1, 2, 1), high=51, scaling="log")
    pixels = np.array([0, 51], np.uint8).reshape(1, 1, 2, 1)
    classes = np.array([[[2, 3]]], np.uint8)
    widened = Widen(*kinds, Layer((1, 2), 5, one_hot=(1, 3)))(pixels, pixels, pixels, classes)
    assert_allclose(widened[0, 0], [[0, -1, 0, 0, 0], [0.2, -0.6, math.log(9), 0, 1]], rtol=1e-5)


@pytest.mark.parametrize("coarseness", [1, 2])
def test_a_spatial_head_scores_the_cell_that_it_reads(coarseness):
    """Off the diagonal of a board that is neither square nor even."""
    spec = GameSpec({"board": Image((5, 7, 1))}, {"cell": Spatial((5, 7))})
    grid = keras.Input((-(-5 // coarseness), -(-7 // coarseness), coarseness**2))
    model = keras.Model(grid, heads.head_parameters(spec, Features(None, None, {"screen": grid}))["cell"])
    model.set_weights([np.eye(coarseness**2)])
    marked = np.zeros((1, *grid.shape[1:]))
    marked[0, 1 // coarseness, 4 // coarseness, 1 % coarseness * coarseness + 4 % coarseness] = 1
    assert_allclose(model(marked)[0], np.arange(35) == 1 * 7 + 4)


def test_landmarks_can_point_at_the_thing_nearest_another():
    """On a board that is not square, with a channel that is empty."""
    spec = GameSpec({"board": Layer((6, 10), 4, one_hot=(1, 2, 3))}, {"cell": Spatial((6, 10))})
    policy = Policy(spec, NetworkSettings(network="landmarks"))
    (query,) = (layer for layer in policy.model.layers if getattr(layer, "units", None) == 9)
    on_a_prize, far_from_the_player = np.eye(9)[[1, 3]]
    query.set_weights([np.zeros((64, 9)), 10 * on_a_prize - far_from_the_player])
    timestep = blank_timestep(spec, 2)
    board = timestep.view.observation["board"]
    board[:, [0, 5], [8, 2]] = 2
    board[0, 2, 6] = board[1, 3, 3] = 1
    decision = policy.decide(timestep, policy.first_memory(2), None)
    assert list(decision.actions["cell"]) == [0 * 10 + 8, 5 * 10 + 2]
    assert np.isfinite(decision.values).all()


def test_landmarks_serves_a_head_of_another_size_than_its_grid():
    spec = GameSpec({"board": Image((6, 10, 1))}, {"cell": Spatial((3, 5))})
    policy = Policy(spec, NetworkSettings(network="landmarks"))
    assert policy.predict(blank_timestep(spec, 2), policy.first_memory(2)).heads["cell"].log_probs.shape == (
        2,
        15,
    )


def test_a_presets_entropy_weight_for_a_head_that_is_gone_is_passed_over(tmp_path):
    flags = {"map_name": "CollectMineralShards", "arguments": "spatial", "output_dir": tmp_path, **QUICK}
    assert list(playloop.build_agent(flags).game.spec.heads) == ["function", "point"]
    with pytest.raises(UserError, match="Unknown head"):
        playloop.build_agent(flags, head_entropy_coef={"minimap": 1})


@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_a_sequence_gives_what_its_steps_give_and_memory_ends_with_the_episode(memory):
    policy = Policy(VECTORS, NetworkSettings(memory=memory, memory_size=5, previous_action=True))
    random = np.random.default_rng(0)
    timesteps = [blank_timestep(VECTORS, 2) for _ in range(4)]
    for time, timestep in enumerate(timesteps):
        timestep.view.observation["x"][:] = (
            random.normal(size=3) if time != 2 else timesteps[0].view.observation["x"]
        )
        timestep.previous_actions["act"][:] = time
        timestep.episode_start[:] = time == 0, time in (0, 2)
    state, values = random.normal(size=(2, policy.memory_size)).astype(np.float32), []
    whole = policy.predict(tf.nest.map_structure(lambda *steps: np.concatenate(steps), *timesteps), state)
    for timestep in timesteps:
        _, value, state, _ = policy.predict(timestep, state)
        values.append(value[:, 0])
    assert_allclose(whole.values[:, 0], np.concatenate(values), atol=1e-6)
    assert_allclose(whole.memory, state, atol=1e-6)
    assert_allclose(values[2][1], values[0][1], atol=1e-6)
    assert abs(values[2][0] - values[0][0]) > 1e-4


def test_bfloat16_keeps_outputs_in_float32():
    spec = GameSpec({"board": Image((8, 8, 1))}, {"act": Categorical(2), "cell": Spatial((8, 8))})
    policy = Policy(spec, NetworkSettings(memory="gru"), "bfloat16")
    prediction = policy.predict(blank_timestep(spec, 2), policy.first_memory(2))
    outputs = [*(head.logits for head in prediction.heads.values()), prediction.values, prediction.memory]
    assert {output.dtype for output in outputs} == {tf.float32}
    assert "bfloat16" in {layer.compute_dtype for layer in policy.model.layers}
    assert keras.config.dtype_policy().name == "float32"


def test_weights_move_between_builds_and_misfits_are_named():
    first, second = (Policy(VECTORS, NetworkSettings(tower_sizes=(4, 4, 4, 4, 4, 4))) for _ in range(2))
    second.set_weights(first.get_weights())
    for ours, theirs in zip(first.model.get_weights(), second.model.get_weights(), strict=True):
        assert_allclose(ours, theirs)
    with pytest.raises(UserError, match="another network"):
        Policy(VECTORS, NetworkSettings(tower_sizes=(5,))).set_weights(first.get_weights())


def test_a_network_from_a_users_file_may_ignore_an_observation(tmp_path):
    (tmp_path / "net.py").write_text(
        "from playloop.models.inputs import Features\n"
        "def first_only(inputs, settings):\n"
        "    return Features(inputs.vectors[0], inputs.vectors[0])\n"
    )
    spec = GameSpec({"x": Vector((3,)), "unread": Vector((9,))}, {"act": Categorical(4)})
    name = f"{tmp_path / 'net.py'}:first_only"
    policy = Policy(spec, NetworkSettings(network=name))
    assert policy.model.count_params() == (3 + 1) * (4 + 1)
    assert policy.predict(blank_timestep(spec, 2), policy.first_memory(2)).values.shape == (2, 1)
    with pytest.raises(UserError, match="cannot have --memory"):
        Policy(spec, NetworkSettings(network=name, memory="gru"))
