"""The settings that a game without a tuned preset gets, and that they always fit what the user chose."""

import itertools
import shutil

import pytest
from helpers import ROOT, TOYS

import playloop
from playloop.agents import PPOSettings
from playloop.config.general import training_defaults
from playloop.models.settings import network_defaults
from playloop.plugins import Categorical, GameSpec, Image, Layer, Spatial, Vector
from playloop.plugins.settings import declared

PENDULUM = "gym:Pendulum-v1"


def test_only_a_game_without_a_tuned_preset_is_normalised():
    for game, wanted in ((PENDULUM, True), (TOYS, False), ("starcraft", False)):
        config = playloop.default_config(game=game)
        assert config["normalize_observations"] == config["normalize_returns"] == wanted
    assert not playloop.default_config(game=PENDULUM, preset="reference")["normalize_returns"]


def test_only_a_run_from_nothing_has_its_noise_held_up():
    game = playloop.build_game(game=PENDULUM, n_envs=1)
    for chosen, least in (({}, 0.5), ({"init_from": "run"}, 0), ({"demonstrations": "shown"}, 0)):
        assert training_defaults(game, PPOSettings, chosen)["least_deviation"] == least


def test_what_the_user_sets_stands():
    config = playloop.default_config(game=PENDULUM, entropy_coef=0.2, ppo_batch_size=64, total_steps=None)
    assert (config["continuous_entropy_coef"], config["ppo_batch_size"]) == (None, 64)
    assert config["learning_rate_schedule"] == "constant"  # A run without an end has nothing to anneal over.


@pytest.mark.parametrize(
    ("seen", "head", "network"),
    [
        (Vector((900,)), Categorical(2), None),
        (Layer((7, 7), 3), Categorical(2), None),
        (Layer((10, 20), 3), Categorical(2), "vision"),
        (Image((210, 160, 3)), Categorical(2), "vision"),
        (Image((32, 32, 3)), Spatial((32, 32)), None),
    ],
)
def test_the_network_follows_the_specs(seen, head, network):
    assert network_defaults(GameSpec({"seen": seen}, {"act": head}), {}).get("network") == network


def test_the_batch_divides_whatever_else_was_chosen():
    game = playloop.build_game(game=PENDULUM, n_envs=1)
    options = {
        "n_envs": (None, 6, 42, 3000),
        "n_steps_per_batch": (None, 1, 7, 100),
        "total_steps": (None, 10, 40_000),
        "memory": (None, "gru"),
        "num_devices": (None, 3),
    }
    for values in itertools.product(*options.values()):
        chosen = {name: value for name, value in zip(options, values, strict=True) if value}
        values = training_defaults(game, PPOSettings, chosen) | chosen
        settings = PPOSettings(**{name: values[name] for name in values.keys() & declared(PPOSettings)})
        settings.check_batch(values["n_envs"], chosen.get("num_devices", 1), "memory" in chosen)


def test_a_released_run_keeps_its_own_scaling_and_exploration(tmp_path):
    shutil.copytree(ROOT / "tests/stored_runs/format_1", tmp_path / "models" / "old")
    config = playloop.default_config(output_dir=tmp_path, model_name="old", if_output_exists="continue")
    assert not (config["normalize_observations"] or config["normalize_returns"] or config["novelty_bonus"])
    start = playloop.default_config(game="gym:CartPole-v1", init_from="pretrained")
    assert not (start["normalize_observations"] or start["normalize_returns"])


def test_dqn_looks_about_a_third_of_its_horizon_ahead_on_pictures():
    crowd = {"game": ROOT / "tests" / "agents" / "crowd.py", "agent_mode": "dqn"}
    for flags, wanted in (({}, (0.97, 10)), ({"discount": 0.95}, (0.95, 6)), ({"discount": 1}, (1, 10))):
        config = playloop.default_config(**crowd, **flags)
        assert (config["discount"], config["n_step"], config["gap_increase"]) == (*wanted, 0.8)
    shapes = {"game": ROOT / "tests" / "sweep" / "shapes.py", "map_name": "board"}
    assert playloop.default_config(**shapes, agent_mode="dqn")["gap_increase"] == 0  # It has a pointer.
    config = playloop.default_config(game="gym:CartPole-v1", agent_mode="dqn")
    assert (config["discount"], config["n_step"], config["gap_increase"]) == (0.99, 5, 0)


def test_vision_has_foci_where_they_can_be_aimed():
    crowd = ROOT / "tests" / "agents" / "crowd.py"
    for flags, foci in (({}, 3), ({"network": "vision"}, 3), ({"network": "conv"}, 0), ({"foci": 1}, 1)):
        assert playloop.default_config(game=crowd, **flags)["foci"] == foci
    for flags, foci in (
        ({"agent_mode": "a2c"}, 0),
        ({"agent_mode": "dqn"}, 3),
        ({"agent_mode": "dqn", "n_envs": 1}, 3),
        ({"agent_mode": "dqn", "n_envs": 1, "num_steps": 32}, 0),
        ({"agent_mode": "drqn"}, 0),
        ({"demonstrations": "shown"}, 0),
    ):
        assert playloop.default_config(game=crowd, **flags)["foci"] == foci
