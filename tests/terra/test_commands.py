"""Terra through Playloop's own settings, networks and commands."""

import json

import pytest
from PIL import Image
from terra.helpers import pit_map

from playloop import cli, flags
from playloop.commands import COMMANDS
from playloop.config import resolve
from playloop.games.terra.drawing import draw_map
from playloop.models.settings import NetworkSettings
from playloop.plugins import UserError


def configured(line):
    return resolve(COMMANDS["train"], flags.from_arguments(line.split()))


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
    ["--loaded_max 50", "--curriculum plr --increase_level_threshold 2", "--map_file a.png --dataset_size 5"],
)
def test_a_setting_without_effect_is_refused(flag):
    with pytest.raises(UserError, match="would be ignored"):
        configured(f"--game terra {flag}")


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
