"""What the minigames' presets choose, and what they give way to."""

import pytest

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve


def settings(line):
    return resolve(COMMANDS["train"], flags.from_arguments(line.split())).values


@pytest.mark.parametrize(
    ("typed", "conditioned"),
    [
        ("--agent_mode ppo", True),
        ("--network attention", True),
        ("--agent_mode dqn", False),
        ("--agent_mode drqn", False),
        ("--network vision", False),
        ("--network landmarks --condition_arguments", True),
    ],
)
def test_the_preset_conditions_arguments_only_with_its_own_network_and_a_policy(typed, conditioned):
    assert settings(f"--map_name DefeatRoaches {typed}")["condition_arguments"] is conditioned
