"""The two presets' networks."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.games.isaac import plugin
from playloop.games.isaac.fight import art
from playloop.games.isaac.rewards import SPEC
from playloop.models.networks.centred import glimpses
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.plugins import Categorical, Choice, GameSpec, UserError, Vector
from playloop.plugins.screen.description.picture import to_grey
from playloop.plugins.settings import declared


def network(preset):
    values = plugin.preset(Choice(preset, "Monstro", "sim", "ppo"))
    settings = {name: values[name] for name in declared(NetworkSettings) if name in values}
    return Policy(SPEC, NetworkSettings(**settings)).model


def test_reference_is_the_sources_network():
    model = network("reference")
    grids = [layer.output.shape[1:] for layer in model.layers if layer.name.startswith("conv")]
    assert grids == [(16, 29, 64), (8, 15, 128), (4, 8, 256), (2, 4, 512), (2, 4, 1024)]
    assert model.count_params() == 7_620_560


@pytest.mark.parametrize(
    ("typed", "network", "convolutions"),
    [
        ("--network centred", "centred", ("16x4/4v",)),
        ("--convolutions 8x4/4", "conv", ("8x4/4",)),
    ],
)
def test_fast_still_takes_the_flags_of_its_other_networks(typed, network, convolutions):
    config = resolve(COMMANDS["train"], flags.from_arguments(["--game", "isaac", *typed.split()]))
    settings = config.section(NetworkSettings)
    assert (settings.network, settings.convolutions) == (network, convolutions)


def test_the_views_follow_the_brightest_point_of_the_newest_frame():
    pictures = np.full((2, 68, 120, 4), 50, np.uint8)
    for picture, (row, column) in zip(pictures, [(25, 40), (44, 90)], strict=True):
        picture[row - 1 : row + 2, column - 1 : column + 2, 3] = 240
        picture[row + 4, column - 8, 0] = 255  # Brighter, but in the oldest frame.
    sharp, wide = (view.numpy() for view in glimpses(tf.constant(pictures), 255.0))
    assert np.array_equal(sharp[0], sharp[1]) and np.array_equal(wide[0], wide[1])
    assert np.argwhere(sharp[0, ..., 3] > 0).mean(0).tolist() == [20, 20]
    assert np.argwhere(sharp[0, ..., 0] > 0).tolist() == [[24, 12]]
    assert np.argwhere(wide[0] > 0).tolist() == [[12, 20, 3], [13, 18, 0]]


def test_the_hero_is_the_brightest_thing_in_bogwick():
    brightest = {name: to_grey(rgba[..., :3]).max((1, 2)) for name, rgba in art.sprites().items()}
    hero = brightest.pop("hero").min()
    assert hero > max(to_grey(art.room()).max(), *(greys.max() for greys in brightest.values()))


def test_centred_refuses_a_game_without_an_image():
    spec = GameSpec({"state": Vector((4,))}, {"push": Categorical(2)})
    with pytest.raises(UserError, match="needs one image"):
        Policy(spec, NetworkSettings(network="centred"))


@pytest.mark.parametrize(
    ("typed", "looks", "steps"),
    [
        ([], "varied", 409_600),
        (["--network", "centred"], "own", 1_500_000),
        (["--init_from", str(ROOT / "tests/stored_runs/centred_1/Monstro.npz")], "own", 1_500_000),
    ],
)
def test_centred_trains_on_the_only_look_whose_hero_is_brightest(typed, looks, steps):
    values = resolve(COMMANDS["train"], flags.from_arguments(["--game", "isaac", *typed])).values
    assert (values["training_looks"], values["total_steps"]) == (looks, steps)
