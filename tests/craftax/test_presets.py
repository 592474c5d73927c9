import pytest

from playloop import flags
from playloop.commands import COMMANDS
from playloop.config import resolve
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
