"""Play at random for spells of several steps. Axes: B games, H heads."""

from typing import NamedTuple

import numpy as np


class Spells(NamedTuple):
    """Each head of each game explores or is greedy for a spell of steps. All arrays are `[B, H]`.

    Holding a random action goes further than dithering does (Dabney et al. 2021, "Temporally-Extended
    Epsilon-Greedy Exploration"). Greedy spells are as long, so epsilon remains the share of random steps.
    """

    steps_left: np.ndarray
    explores: np.ndarray
    draws: np.ndarray  # From [0, 1): which of the legal actions an exploring head takes.

    @classmethod
    def ended(cls, shape: tuple[int, int]) -> "Spells":
        return cls(np.zeros(shape, np.int64), np.zeros(shape, bool), np.zeros(shape, np.float32))

    def next(self, epsilon: float, longest: int, random: np.random.Generator) -> "Spells":
        """One step later. A new spell lasts n steps with a chance in proportion to 1 / n²."""
        shape, renews = self.steps_left.shape, self.steps_left <= 1
        return Spells(
            np.where(renews, np.minimum(random.zipf(2, shape), longest), self.steps_left - 1),
            np.where(renews, random.random(shape) < epsilon, self.explores),
            np.where(renews, random.random(shape, np.float32), self.draws),
        )
