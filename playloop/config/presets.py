"""Which of a game's presets an agent gets, and the values that it holds."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from playloop.agents.levels.settings import RECIPES
from playloop.config import refusals
from playloop.config.commands import COMMANDS, CommandSpec
from playloop.config.flags import Given, normalize
from playloop.config.selection import Selection
from playloop.config.settings import WatchSettings
from playloop.plugins import registry
from playloop.plugins.settings import declared


def preset_values(selection: Selection, command: CommandSpec) -> dict[str, Any]:
    """The preset's values for the command's settings. A game file may use any spelling of them."""
    agent, is_borrowed = selection.agent.settings, _is_tuned_for_another(selection)
    given = [
        Given(normalize(name), value, f"{name} in the preset of {selection.game}")
        for name, value in _preset_for(selection, "ppo" if is_borrowed else agent.preset_of).items()
    ]
    training = selection.catalogue(COMMANDS["train"])
    refusals.refuse_nonexistent(given, training, selection)
    refusals.refuse_choosing(given, training)
    catalogue = selection.catalogue(command)
    values = with_recipe(catalogue.merge(*(catalogue.read([item]) for item in given)))
    if is_borrowed:
        values = agent.without_tuning(values)
    # What users put in their own files is refused, never dropped.
    unusable = set() if registry.is_file(selection.game) else agent.cannot_use()
    # eval has settings of the same names as training's periodic evaluation, with defaults of its own.
    foreign = {} if WatchSettings in command.sections else declared(WatchSettings)
    return {name: value for name, value in values.items() if name not in unusable and name not in foreign}


def is_tuned(selection: Selection) -> bool:
    """Whether the game's preset says how this agent learns it. If not, the general defaults do."""
    if not selection.agent.settings.borrows_tuning:  # Its defaults fill whatever the preset leaves out.
        return False
    if selection.choice.preset == "reference":
        return True
    if selection.plugin.tuned is not None:
        return selection.plugin.tuned
    return "learning_rate" in preset_values(selection, COMMANDS["train"])


def with_recipe(values: dict[str, Any]) -> dict[str, Any]:
    """Add the settings that a named curriculum stands for."""
    return RECIPES.get(values.get("curriculum", ""), {}) | values


def _is_tuned_for_another(selection: Selection) -> bool:
    """Whether the game has only PPO's or A2C's preset, and their tuning would harm this agent."""
    agent, plugin = selection.agent.settings, selection.plugin
    if agent.borrows_tuning or plugin.tuned is False or plugin.agent_mode == selection.choice.agent_mode:
        return False
    try:
        own = _preset_for(selection, agent.preset_of)
        return any(own == _preset_for(selection, mode) for mode in ("ppo", "a2c"))
    except KeyError:  # The preset looks agents up in a table of those that it knows.
        return True


def _preset_for(selection: Selection, agent_mode: str) -> Mapping[str, Any]:
    return selection.plugin.preset(dataclasses.replace(selection.choice, agent_mode=agent_mode))
