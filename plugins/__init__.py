"""How a game plugs in. Importing this loads no bridge, and neither JAX nor TensorFlow."""

from playloop.plugins.contract import HostGames, JaxGame, Outcome, Step, View
from playloop.plugins.errors import RunError, UserError
from playloop.plugins.plugin import Backend, Choice, Command, Launch, Plugin
from playloop.plugins.settings import setting
from playloop.plugins.specs import (
    Categorical,
    Continuous,
    GameSpec,
    Image,
    Layer,
    RewardTerm,
    Spatial,
    UsedBy,
    Vector,
)

__all__ = [
    "Backend",
    "Categorical",
    "Choice",
    "Command",
    "Continuous",
    "GameSpec",
    "HostGames",
    "Image",
    "JaxGame",
    "Launch",
    "Layer",
    "Outcome",
    "Plugin",
    "RewardTerm",
    "RunError",
    "Spatial",
    "Step",
    "UsedBy",
    "UserError",
    "Vector",
    "View",
    "setting",
]
