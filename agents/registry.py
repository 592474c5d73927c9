"""Find agents: built in, installed through the `playloop.agents` entry point, or in a user's file."""

import contextlib
import functools
import importlib.metadata
import inspect
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from playloop.agents.contract import Agent, Setup
from playloop.agents.settings import AgentSettings
from playloop.plugins import registry
from playloop.plugins.errors import UserError, unknown

_BUILT_IN = {
    "a2c": "playloop.agents.on_policy.a2c:a2c",
    "ppo": "playloop.agents.on_policy.ppo:ppo",
    "dqn": "playloop.agents.off_policy.dqn:dqn",
    "drqn": "playloop.agents.off_policy.drqn:drqn",
    "clone": "playloop.agents.imitation.clone:clone",
}


class AgentPlugin(NamedTuple):
    """An agent's factory, and the settings that the factory's annotation asks for."""

    settings: type[AgentSettings]
    build: Callable[[Setup, Any], Agent]

    @property
    def q_network(self) -> bool:
        return self.settings.q_network


def names() -> list[str]:
    return list(_references())


def canonical(mode: str) -> str:
    """`--agent_mode` as a run stores it."""
    if ":" in mode:
        return registry.absolute(registry.located(mode))
    if mode.lower() not in _references():
        raise unknown("agent mode", mode, names(), "FILE.py:FUNCTION")
    return mode.lower()


def find(mode: str) -> AgentPlugin:
    """The agent that a canonical `--agent_mode` names."""
    factory = registry.load_function(_references().get(mode, mode), "setup", "settings")
    settings = list(inspect.signature(factory).parameters.values())[1].annotation
    if isinstance(settings, str):  # As under `from __future__ import annotations`.
        settings = getattr(sys.modules[factory.__module__], settings, None)
    if not (isinstance(settings, type) and issubclass(settings, AgentSettings)):
        raise UserError(
            f"{mode} does not say which settings it takes. Annotate its second parameter with PPOSettings, "
            "or with another subclass of playloop.agents.AgentSettings."
        )
    if "__dataclass_fields__" not in vars(settings) and inspect.get_annotations(settings):
        raise UserError(
            f"The settings of {settings.__name__} would be ignored. Mark it @dataclass(frozen=True)."
        )
    return AgentPlugin(settings, factory)


def available() -> dict[str, AgentPlugin]:
    """Every agent that loads. A broken package must not take the others down; `find` names its fault."""
    found = {}
    for name in names():
        with contextlib.suppress(Exception):
            found[name] = find(name)
    return found


@functools.cache
def _references() -> dict[str, str]:
    entries = importlib.metadata.entry_points(group="playloop.agents")
    return _BUILT_IN | {
        entry.name.lower(): entry.value for entry in entries if entry.name.lower() not in _BUILT_IN
    }
