"""Exported policies load without Playloop, and choose as the network does."""

import contextlib
import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, arguments, call, refusal, run

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.export import command
from playloop.models.policy import Policy
from playloop.models.recurrent.names import CELLS
from playloop.models.settings import NETWORKS, NetworkSettings
from playloop.models.timestep import first_timestep
from playloop.play.players import load_policy, on_host
from playloop.runs import checkpoints

HERE = Path(__file__).parent
SHAPES = HERE.parent / "sweep" / "shapes.py"
GAMES, STEPS = 5, 6


def config_of(word, **settings):
    return resolve(COMMANDS[word], flags.from_arguments(arguments(**settings)))


def random_weights(folder, **settings):
    """A checkpoint whose choices depend on everything, as those of a network's first weights do not."""
    config = config_of("train", **{"game": SHAPES} | settings)
    spec, random = config.build_game(1, True).spec, np.random.default_rng(0)
    policy = Policy(spec, config.section(NetworkSettings), q_network=config.selected.agent.q_network)
    weights = {
        name: array
        + random.normal(0, 1 / np.sqrt(np.prod(array.shape[:-1]) + 9), array.shape).astype(np.float32)
        for name, array in policy.get_weights().items()
    }
    folder.mkdir(exist_ok=True)
    header = {"settings": config.remembered, "specs": checkpoints.describe_specs(spec), "steps": 7}
    checkpoints.write(folder / "weights.npz", checkpoints.Checkpoint(header, {"weights": weights}))
    return {"checkpoint_directory": folder / "weights.npz"}


def export_and_play(folder, source, **more):
    """Writes the export and the views of some play, and returns what the network made of them."""
    description = run("export", out_path=folder, **source, **more)
    config = config_of("eval", **source)
    with contextlib.closing(on_host(config.build_game(GAMES, True), GAMES, 0)) as games:
        policy, _ = load_policy(config, games.spec)
        timestep, memory, views, wanted = (
            first_timestep(games.spec, games.start()),
            policy.first_memory(GAMES),
            [],
            [],
        )
        for _ in range(STEPS):
            decision, heads = policy.decide(timestep, memory, None), description["heads"]
            actions, memory = (
                {name: np.array(array) for name, array in decision.actions.items()},
                decision.memory,
            )
            views.append(
                {
                    label: timestep.view.observation[name]
                    for name, label in description["observations"].items()
                }
                | {heads[name]["mask"]: mask for name, mask in timestep.view.masks.items()}
                | {"episode_start": timestep.episode_start}
            )
            wanted.append(
                {heads[name]["action"]: actions[name] for name in heads} | {"value": decision.values}
            )
            timestep = timestep.followed_by(actions, games.step(actions))
    np.savez(folder / "views.npz", **stacked(views))
    return stacked(wanted)


def stacked(steps):
    return {name: np.array([step[name] for step in steps]) for name in steps[0]}


def assert_a_stranger_agrees(wanted_by_folder):
    command = [sys.executable, "-P", HERE / "stranger.py", *wanted_by_folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=850)
    assert done.returncode == 0, done.stderr[-3000:]
    for folder, wanted in wanted_by_folder.items():
        chosen = np.load(folder / "chosen.npz")
        for format in ["saved_model"] + ["keras"] * (folder / "policy.keras").exists():
            for name, array in wanted.items():
                message = f"{folder.name}: {format}: {name}"
                np.testing.assert_allclose(chosen[f"{format}/{name}"], array, 1e-4, 1e-4, err_msg=message)


def check_all(tmp_path, cases):
    wanted = {
        tmp_path / name: export_and_play(tmp_path / name, random_weights(tmp_path / name, **settings))
        for name, settings in cases.items()
    }
    assert all((folder / "policy.keras").exists() for folder in wanted)
    assert_a_stranger_agrees(wanted)
    return wanted


def cell(name):
    return {"memory": name, "memory_size": 4} | dict.fromkeys(CELLS[name].required, 2)


def test_a_stranger_makes_the_same_choices(tmp_path):
    cases = {
        "board": {"network": "small_fully_conv", "previous_action": True} | cell("lstm"),
        "q": {"map_name": "corridor", "agent_mode": "drqn", "tower_sizes": 4} | cell("MAGRU"),
    }
    wanted = check_all(tmp_path, cases)
    assert len(np.unique(wanted[tmp_path / "board"]["action_cell"])) > 3
    assert json.loads((tmp_path / "board" / "policy.json").read_text())["observations"] == {
        "Units": "observation_units",
        "terrain": "observation_terrain",
        "health": "observation_health",
        "player/stock": "observation_player_stock",
        "phase": "observation_phase",
    }

    # Samples follow the probabilities, keep to the mask, and repeat with the seed.
    model, count = tf.saved_model.load(str(tmp_path / "board" / "saved_model")), 2000
    description = json.loads((tmp_path / "board" / "policy.json").read_text())
    assert (description["format"], description["heads"]["verb"]["grid"]) == (1, [1, 4])
    inputs = {
        name: np.ones((count, *kind["shape"]), kind["dtype"]) for name, kind in description["inputs"].items()
    }
    inputs["mask_verb"][:, 2] = False
    first, again, other = (model.sample(inputs | {"seed": np.int32([seed, 0])}) for seed in (1, 1, 2))
    shares = np.bincount(first["action_verb"], minlength=4) / count
    np.testing.assert_allclose(shares, first["probabilities_verb"][0], atol=0.05)
    assert shares[2] == 0
    assert np.array_equal(first["action_cell"], again["action_cell"])
    assert not np.array_equal(first["action_cell"], other["action_cell"])


@pytest.mark.slow
def test_a_q_network_with_several_heads_gives_values_for_each(tmp_path):
    check_all(tmp_path, {"q": {"map_name": "board", "agent_mode": "dqn"}})
    outputs = json.loads((tmp_path / "q" / "policy.json").read_text())["outputs"]
    assert {"q_values_verb", "q_values_cell"} <= outputs.keys()


@pytest.mark.slow
def test_every_network(tmp_path):
    cases = {
        name: {"network": name, "map_name": "picture" if name == "centred" else "board"} for name in NETWORKS
    }
    cases["fully_conv"] |= cell("gru")
    cases["q"] = {"map_name": "corridor", "agent_mode": "drqn"}
    check_all(tmp_path, cases)


@pytest.mark.slow
def test_conditioned_arguments_and_foci(tmp_path):
    cases = {
        name: {"network": name, "condition_arguments": True} for name in ("attention", "small_fully_conv")
    }
    check_all(tmp_path, cases | {"foci": {"network": "vision", "foci": 2, "map_name": "picture"}})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["rnn", "gru", "lstm"])
def test_every_cell(kind, tmp_path):
    cases = {name: cell(name) for name, recipe in CELLS.items() if recipe.kind == kind}
    if kind == "rnn":
        cases["deepaction"] = cell("AARNN") | {"deepaction": True, "internal_a": 3}
    else:
        cases[f"composed {kind}"] = cell(kind) | {"keras_cell": False}
    common = {"map_name": "corridor", "tower_sizes": 4}
    modes = ("ppo", "drqn")
    check_all(
        tmp_path, {name: common | cases[name] | {"agent_mode": modes[i % 2]} for i, name in enumerate(cases)}
    )


@pytest.mark.slow
def test_shipped_weights_on_their_own_games(tmp_path):
    games = ("starcraft", "isaac", "maze", "terra")
    sources = {tmp_path / game: {"game": game, "pretrained": True} for game in games}
    assert_a_stranger_agrees({folder: export_and_play(folder, source) for folder, source in sources.items()})


def test_the_manuals_example_balances_gymnasiums_own_pole(tmp_path, monkeypatch):
    """Only with the bridge's scaling inside the model can it read the game's own numbers."""
    monkeypatch.chdir(tmp_path)
    run("export", game="gym:CartPole-v1", pretrained=True, formats="keras")
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "export.md").read_text(), re.DOTALL)[1]
    names = {}
    exec(example, names)
    assert names["score"] == 500

    config = config_of("eval", game="gym:CartPole-v1", pretrained=True, workers="off")
    policy, _ = load_policy(config, config.build_game(1, True).spec)
    raw, bounds = np.float32([[1, 0.5, 0.1, -0.5]]), gymnasium.make("CartPole-v1").observation_space.high
    scaled = raw / np.where(np.isfinite(bounds), bounds, 1)
    ours = policy.model({"observation_0": scaled})["values"]
    np.testing.assert_allclose(names["policy"]({"observation": raw})["value"], ours, 1e-4)


def test_a_gymnasium_games_own_numbers_go_in_and_come_out(tmp_path):
    source = random_weights(tmp_path, game="gym:process.games:tests/Echo-v0", previous_action=True)
    description = run("export", out_path=tmp_path, formats="keras", **source)
    inputs = {
        name: np.zeros((1, *kind["shape"]), kind["dtype"]) for name, kind in description["inputs"].items()
    }
    assert inputs["observation_picture"].shape == (1, 2, 3)
    inputs["observation_first"][:] = 5
    outputs = keras.saving.load_model(tmp_path / "policy.keras")(inputs)
    for name, first in (("0", 5), ("1", -1)):
        assert outputs[f"action_{name}"][0] == first + np.argmax(outputs[f"probabilities_action_{name}"])


def test_a_users_layer_is_rewritten_or_refused_and_nothing_is_lost(tmp_path):
    def source(name):
        return random_weights(tmp_path, map_name="corridor", network=f"{HERE / 'networks.py'}:{name}")

    out = tmp_path / "out"
    run("export", out_path=out, formats="keras", **source("squared"))
    before = (out / "policy.keras").read_bytes()
    assert "--if_output_exists overwrite" in refusal("export", out_path=out, **source("raw"))
    again = {"out_path": out, "if_output_exists": "overwrite"}
    assert "would need the code of the network's Raw" in refusal("export", **again, **source("raw"))
    assert "--formats saved_model" in refusal("export", **again, **source("registered"))
    code, _, message = call("export", **again, **source("mistaken"))
    assert (code, "differs from the network's" in message) == (1, True)
    assert (out / "policy.keras").read_bytes() == before

    run("export", formats="saved_model", **again, **source("raw"))
    assert sorted(path.name for path in out.iterdir()) == ["policy.json", "saved_model"]


@pytest.mark.parametrize("failing", range(5))
def test_an_export_that_cannot_be_replaced_whole_is_put_back(tmp_path, monkeypatch, failing):
    old = {"policy.json": "old", "policy.keras": "old", "saved_model": "old"}
    (scratch := tmp_path / "scratch").mkdir()
    for name in old:
        (tmp_path / name).write_text("old")
    for name in ("policy.json", "policy.keras"):
        (scratch / name).write_text("new")
    moves = itertools.count()

    def move(source, target):
        if next(moves) == failing:
            raise PermissionError
        source.replace(target)

    monkeypatch.setattr(command, "move", move)
    with pytest.raises(PermissionError):
        command._swap_in(scratch, tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir() if path.is_file()} == old


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": "random"}, "has no network to export"),
        ({"pretrained": True, "deterministic": True}, "would be ignored"),
        ({"pretrained": True, "out_path": "policy.keras"}, "Name a folder"),
        ({"pretrained": True, "formats": "onnx"}, "must be one of keras, saved_model"),
        ({}, "There is no run"),
    ],
)
def test_bad_input_is_named(settings, message, tmp_path):
    assert message in refusal("export", output_dir=tmp_path, **settings)


@pytest.mark.parametrize("name", ["policy.json", "policy.keras", "saved_model/saved_model.pb"])
def test_only_an_export_is_overwritten(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    message = refusal("export", "--pretrained", out_path=tmp_path, if_output_exists="overwrite")
    assert "is not Playloop's" in message and (tmp_path / name).read_text() == "{}"
