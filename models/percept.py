"""What a player reads at one step. Needs no TensorFlow, so random and scripted play share it."""

from typing import NamedTuple

import numpy as np

from playloop.plugins.contract import Array, Arrays, Step, View
from playloop.plugins.specs import GameSpec


class Percept(NamedTuple):
    """Everything that the network reads at one step, apart from its memory."""

    view: View
    previous_actions: Arrays
    episode_start: Array

    def followed_by(self, actions: Arrays, step: Step) -> "Percept":
        """What is perceived after `actions`. An episode has not begun until one of its steps is valid."""
        still_starting = self.episode_start & ~step.valid
        return Percept(step.view, actions, step.terminated | step.truncated | still_starting)


def first_percept(spec: GameSpec, view: View) -> Percept:
    games = len(next(iter(view.observation.values())))
    return Percept(view, {name: np.zeros(games, np.int32) for name in spec.heads}, np.ones(games, bool))


def blank_percept(spec: GameSpec, games: int) -> Percept:
    """A percept of the right shapes, for compiling and timing before any game has started."""
    observation = {
        name: np.zeros((games, *kind.shape), kind.dtype) for name, kind in spec.observations.items()
    }
    masks = {name: np.ones((games, head.size), bool) for name, head in spec.masked_heads.items()}
    return first_percept(spec, View(observation, masks))
