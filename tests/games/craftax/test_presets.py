import pytest

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.plugins import UserError


def configure(words):
    return resolve(COMMANDS["train"], flags.from_arguments(["--game", "craftax", *words.split()]))


@pytest.mark.usefixtures("make")
def test_reference_is_jaxueds_network_on_the_unchanged_full_game():
    config = configure("--preset reference")
    game = config.build_game(1, evaluation=False)
    assert config.values["map_name"] == "Craftax-Symbolic-v1"
    assert not game.spec.masked_heads and not game.settings.egocentric
    assert Policy(game.spec, config.section(NetworkSettings)).model.count_params() == 9_540_652


def test_the_published_defaults_are_the_reference_preset():
    published = (
        "--seed 0 --checkpoint_save_interval 0 --max_number_of_checkpoints 60 --eval_freq 10 "
        "--eval_num_attempts 1 --n_eval_levels 5 --num_eval_steps 2048 --lr 1e-4 --max_grad_norm 1.0 "
        "--num_updates 256 --num_steps 64 --outer_rollout_steps 64 --num_train_envs 1024 --num_minibatches 2 "
        "--gamma 0.995 --epoch_ppo 5 --clip_eps 0.2 --gae_lambda 0.9 --entropy_coeff 0.01 --critic_coeff 0.5 "
        "--no-use_accel --score_function MaxMC --no-exploratory_grad_updates --level_buffer_capacity 4000 "
        "--replay_prob 0.8 --staleness_coeff 0.3 --temperature 0.3 --minimum_fill_ratio 0.5 "
        "--prioritization rank --buffer_duplicate_check"
    )
    values = configure("--preset reference").values
    assert configure(f"--preset reference {published}").values == values
    assert (values["num_edits"], values["accel_mutation"], values["topk_k"]) == (30, "swap", 4)


def test_jaxueds_accel_command_line_carries_over():
    words = (
        "--replay_prob 0.5 --use_accel --num_edits 30 --accel_mutation noise --no-exploratory_grad_updates"
    )
    values = configure(f"--preset reference --env_name Craftax-Classic-Symbolic-v1 {words}").values
    assert (values["use_accel"], values["accel_mutation"], values["replay_prob"]) == (True, "noise", 0.5)


@pytest.mark.parametrize("words", ["--num_edits 3", "--curriculum plr --accel_mutation noise"])
def test_mutation_settings_are_refused_without_accel(words):
    with pytest.raises(UserError, match="use_accel"):
        configure(words)
