"""What a player reads at one step. Needs no TensorFlow, so random and scripted play share it."""

from typing import NamedTuple

import numpy as np

from playloop.plugins.contract import Array, Arrays, Step, View
from playloop.plugins.specs import GameSpec


class Timestep(NamedTuple):
    """Everything that the network reads at one step, apart from its memory."""

    view: View
    previous_actions: Arrays
    episode_start: Array

    def followed_by(self, actions: Arrays, step: Step) -> "Timestep":
        """The timestep that follows `actions`. An episode has not begun until one of its steps is valid."""
        still_starting = self.episode_start & ~step.valid
        return Timestep(step.view, actions, step.terminated | step.truncated | still_starting)


def first_timestep(spec: GameSpec, view: View) -> Timestep:
    games = len(next(iter(view.observation.values())))
    nothing = {
        name: np.zeros((games, *head.shape_of_action), head.dtype) for name, head in spec.heads.items()
    }
    return Timestep(view, nothing, np.ones(games, bool))


def blank_timestep(spec: GameSpec, games: int) -> Timestep:
    """A timestep of the right shapes, for compiling and timing before any game has started."""
    observation = {
        name: np.zeros((games, *kind.shape), kind.dtype) for name, kind in spec.observations.items()
    }
    masks = {name: np.ones((games, head.size), bool) for name, head in spec.masked_heads.items()}
    return first_timestep(spec, View(observation, masks))
