"""The vision network fits any grid, and its pointers line up with the picture."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from playloop.export.plain import foreign_layers, plain
from playloop.models.networks.foci import bearings, focused, views_around
from playloop.models.networks.pointing import pointer_logits
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import blank_timestep
from playloop.plugins import Categorical, GameSpec, Image, Layer, Vector


@pytest.mark.parametrize("seen", [Layer((8, 8), 3), Image((24, 200, 1)), Image((480, 640, 3))])
@pytest.mark.parametrize("foci", [0, 3])
def test_it_stays_small_on_any_grid_and_can_be_exported(seen, foci):
    heads = {"aim": Categorical(15, cells=(3, 5), area=(0.5, 0, 1, 1.2)), "keys": Categorical(2)}
    spec = GameSpec({"seen": seen, "stock": Vector((3,))}, heads)
    settings = NetworkSettings("vision", normalize_observations=True, normalize_returns=True, foci=foci)
    policy = Policy(spec, settings)
    assert sum(np.prod(weight.shape) for weight in policy.model.trainable_weights) < 1.5e6
    chances = np.exp(policy.predict(blank_timestep(spec, 1), policy.first_memory(1)).heads["aim"].log_probs)
    np.testing.assert_allclose(chances, np.full((1, 15), 1 / 15), rtol=0.05)
    assert not foreign_layers(plain(policy.model))


def test_a_view_is_the_crop_around_its_focus_or_a_blend_of_crops():
    features = np.random.default_rng(0).normal(size=(1, 9, 12, 2)).astype(np.float32)
    padded = np.pad(features[0], ((3, 3), (3, 3), (0, 0)))

    def crop(row, column):
        return padded[row : row + 7, column : column + 7].swapaxes(0, 1).reshape(7, 14)

    rows, columns = np.eye(9, dtype=np.float32), np.eye(12, dtype=np.float32)
    down, across = np.array([[rows[1], rows[4]]]), np.array([[columns[10], (columns[2] + columns[5]) / 2]])
    views = views_around(features, down, across)
    np.testing.assert_allclose(views[0], [crop(1, 10), (crop(4, 2) + crop(4, 5)) / 2], atol=1e-6)


def test_a_focus_follows_its_thing_and_sees_the_same_wherever_that_is():
    pictures = np.zeros((2, 11, 21, 4), np.float32)
    for picture, (row, column) in zip(pictures, [(5, 5), (0, 15)], strict=True):
        picture[row, column, 0], picture[row + 2, column - 1, 1] = 4, 9
    source = keras.Input(pictures.shape[1:])
    model = keras.Model(source, focused(source, 1))
    model.set_weights([np.eye(8, 1), np.zeros(())])
    views, positions = model(pictures)
    np.testing.assert_allclose(positions, [[0, -0.5], [-1, 0.5]], atol=1e-5)
    np.testing.assert_allclose(views[0], views[1], atol=1e-5)
    assert np.max(views) == pytest.approx(9)


def test_a_bearing_is_a_things_offset_from_the_focus_however_far_it_is_the_other_way():
    features = np.zeros((1, 21, 30, 1), np.float32)
    features[0, 4, 29] = 7
    down, across = np.eye(21, dtype=np.float32)[None, [9]], np.eye(30, dtype=np.float32)[None, [2]]
    rows, columns = bearings(features, down, across)
    np.testing.assert_allclose(rows[0, :, 0], 7 * (np.arange(-10, 11) == 4 - 9))
    assert not np.any(columns)


def test_one_step_is_convolved_in_a_pair_and_gives_its_own_outputs():
    spec = GameSpec({"seen": Image((16, 16, 1))}, {"keys": Categorical(2)})
    policy, both = Policy(spec, NetworkSettings("vision", memory="gru")), blank_timestep(spec, 2)
    both.view.observation["seen"][:] = np.random.default_rng(0).integers(256, size=(2, 16, 16, 1))
    first, memory = tf.nest.map_structure(lambda array: array[:1], both), policy.first_memory(2)
    alone = tf.function(policy.outputs).get_concrete_function(first, memory[:1])
    assert {op.inputs[0].shape[0] for op in alone.graph.get_operations() if op.type == "Conv2D"} == {2}
    found, wanted = policy.outputs(first, memory[:1]), policy.outputs(both, memory)
    np.testing.assert_allclose(found.values, wanted.values[:1], atol=1e-5)
    np.testing.assert_allclose(found.memory, wanted.memory[:1], atol=1e-5)


def test_foci_work_in_bfloat16():
    spec = GameSpec({"seen": Image((16, 16, 1))}, {"keys": Categorical(2)})
    policy = Policy(spec, NetworkSettings("vision", foci=2), "bfloat16")
    assert np.isfinite(policy.values(blank_timestep(spec, 2), policy.first_memory(2))).all()


def logits(head, features, picture, knots=0.0, scorer=0.0):
    inputs = keras.Input(features.shape[1:]), keras.Input(picture.shape[1:])
    model = keras.Model(inputs, pointer_logits(head, inputs[0], inputs[1:]))
    for layer in filter(lambda layer: layer.weights, model.layers):
        layer.kernel.assign(np.broadcast_to(knots if layer.use_bias else scorer, layer.kernel.shape))
    return model((features, picture)).numpy().reshape(head.cells)


@pytest.mark.parametrize(("cells", "wanted"), [((5, 5), (2, 1)), ((1, 5), (0, 1)), ((5, 1), (2, 0))])
def test_a_sprite_lifts_the_cell_that_it_lies_in(cells, wanted):
    """The cells cover the lower right quarter of the picture."""
    picture = np.zeros((1, 20, 20, 1), np.float32)
    picture[0, 15, 12] = 1
    head = Categorical(int(np.prod(cells)), cells=cells, area=(0.5, 0.5, 1, 1))
    found = logits(head, np.zeros((1, 1), np.float32), picture, scorer=1.0)
    assert np.unravel_index(found.argmax(), cells) == wanted


def test_what_lifts_one_cell_lifts_its_neighbours_less_and_less():
    head = Categorical(9, cells=(1, 9), area=(0, 0, 1, 1))
    (row,) = logits(head, np.ones((1, 1), np.float32), np.zeros((1, 4, 4, 1), np.float32), knots=np.eye(9)[4])
    assert row[4] > row[5] > row[6] > row[7] > 0


def test_a_head_with_more_choices_than_cells_gets_a_logit_for_each():
    spec = GameSpec({"seen": Layer((8, 8), 3)}, {"aim": Categorical(10, cells=(3, 3))})
    policy = Policy(spec, NetworkSettings("vision"))
    assert policy.predict(blank_timestep(spec, 2), policy.first_memory(2)).heads["aim"].logits.shape == (
        2,
        10,
    )
