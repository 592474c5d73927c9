"""Terra through Playloop's own settings, networks and commands."""

import json
from pathlib import Path

import pytest
from helpers import refusal
from PIL import Image
from terra.helpers import pit_map

from playloop import cli
from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.games.terra.drawing import draw_map
from playloop.models.settings import NetworkSettings
from playloop.plugins import UserError
from playloop.runs.run_folder import RunFolder


def configured(line, command="train"):
    return resolve(COMMANDS[command], flags.from_arguments(line.split()))


@pytest.fixture
def run(tmp_path, capsys):
    def run(line, *more):
        assert cli.main([*line.split(), *map(str, more), "--output_dir", str(tmp_path), "--json"]) == 0
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    return run


@pytest.mark.parametrize(("vehicle", "weights"), [("tracked", 139_298), ("wheeled", 139_364)])
def test_the_reference_network_is_the_size_of_the_published_checkpoints(vehicle, weights):
    from playloop.models.policy import Policy

    config = configured(f"--game terra --preset reference --vehicle {vehicle} --dataset_size 1")
    policy = Policy(config.build_game(1, evaluation=False).spec, config.section(NetworkSettings))
    assert policy.model.count_params() == weights


def test_the_published_train_config_is_the_reference_preset():
    published = (
        "--num_devices 0 --num_envs_per_device 4096 --num_steps 32 --update_epochs 3 --num_minibatches 32 "
        "--total_timesteps 3000000000 --lr 3e-4 --clip_eps 0.5 --gamma 0.995 --gae_lambda 0.95 --ent_coef 0.01 "
        "--vf_coef 5 --max_grad_norm 0.5 --eval_episodes 100 --seed 42 --log_train_interval 1 "
        "--log_eval_interval 50 --checkpoint_interval 50 --clip_action_maps true --mask_out_arm_extension true "
        "--local_map_normalization_bounds=-16,16 --loaded_max 100 --num_rollouts_eval 300"
    )
    preset = "--game terra --preset reference"
    assert configured(preset).selected.choice.map_name == "earthworks"
    assert configured(f"{preset} {published}").values == configured(preset).values


@pytest.mark.parametrize(
    "flag",
    [
        "--loaded_max 50",
        "--curriculum plr --increase_level_threshold 2",
        "--map_file a.png --dataset_size 5",
        "--dataset_path maps --map_size 32",
    ],
)
def test_a_setting_without_effect_is_refused(flag):
    with pytest.raises(UserError, match="would be ignored"):
        configured(f"--game terra {flag}")


@pytest.mark.parametrize(
    "words",
    [
        "--map_file a.png --map_name trenches",
        "--dataset_path maps --map_seed 1",
        "--dataset_path maps --held_out",
    ],
)
def test_the_maps_command_refuses_them_too(words):
    assert "would be ignored: it needs no --" in refusal("maps", *words.split())


@pytest.mark.parametrize(
    ("words", "climbs"),
    [
        ("foundations:dense,foundations:sparse", True),
        ("foundations:dense,foundations:sparse --no-climb_levels", False),
        ("foundations:dense", False),
    ],
)
def test_climbing_several_levels_is_a_curriculum(words, climbs):
    config = configured(f"--game terra --dataset_size 2 --levels {words}")
    assert config.build_game(1, evaluation=False).has_curriculum == climbs


def test_a_score_is_headed_with_what_was_played():
    def title(words):
        return configured(f"--game terra --pretrained {words}", "eval").title

    assert title("--map_name trenches").startswith("trenches on ")
    assert title("--map_file sites/yard.png").startswith("yard.png on ")
    assert title("--levels foundations").startswith("foundations on ")


def test_a_run_keeps_the_dataset_that_the_environment_named(tmp_path, monkeypatch):
    def dataset(words, command):
        values = configured(f"--output_dir {tmp_path} --model_name run {words}", command).values
        return Path(values["dataset_path"]).relative_to(tmp_path).as_posix(), values["dataset_size"]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATASET_PATH", "first")
    monkeypatch.setenv("DATASET_SIZE", "1e2")
    (folder := tmp_path / "models" / "run").mkdir(parents=True)
    RunFolder(folder).begin(configured("--game terra").remembered, 0)
    monkeypatch.setenv("DATASET_PATH", "second")
    monkeypatch.delenv("DATASET_SIZE")
    assert dataset("--if_output_exists continue", "train") == ("first", 100)
    assert dataset("", "eval") == ("second", 100)
    assert dataset("--dataset_path third", "eval") == ("third", 100)
    monkeypatch.delenv("DATASET_PATH")
    monkeypatch.chdir(folder)
    assert dataset("", "eval") == ("first", 100)
    monkeypatch.setenv("DATASET_SIZE", "many")
    assert "DATASET_SIZE must be a whole number" in refusal("maps")


def test_the_published_recording_flags_carry_over():
    words = "--game terra --pretrained -nx 2 -ny 3 -steps 9 -s 4 -o a.gif -pg 1"
    values = configured(words, "record").values
    names = ("n_envs_x", "n_envs_y", "n_steps", "seed", "out_path", "progressive_gif")
    assert [values[name] for name in names] == [2, 3, 9, 4, "a.gif", True]


@pytest.mark.slow
def test_a_picture_is_planned_into_json(run, tmp_path):
    Image.fromarray(draw_map(pit_map())).save(tmp_path / "yard.png")
    result = run(
        "eval --game terra --pretrained -n 1 --map_file",
        tmp_path / "yard.png",
        "--plan",
        tmp_path / "plan.json",
    )
    steps = json.loads((tmp_path / "plan.json").read_text())["steps"]
    assert result["metrics"]["yard/completion_rate"] == 1
    assert (steps[0]["state"]["tiles_to_dig"], steps[-1]["actions"]) == (9, {"action": "do"})


@pytest.mark.slow
@pytest.mark.parametrize(("map_name", "share"), [("squares", 0.9), ("trenches_easy", 0.6)])
def test_the_fast_preset_learns_to_dig_unseen_maps(run, map_name, share):
    run(f"--map_name {map_name} --model_name digger --clip_minutes 0")
    assert run("eval -run digger -n 200 -steps 300")["metrics"]["completion_rate"] >= share
