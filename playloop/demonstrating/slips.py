"""Make a script slip now and then, so that its recording shows how to recover.

A clone of flawless play is lost after its own first mistake (Laskey et al. 2017, "DART: Noise Injection for
Robust Imitation Learning"). Axes: B games.
"""

import numpy as np

from playloop.agents.actor import random_actions
from playloop.agents.spells import Spells
from playloop.models.timestep import Timestep
from playloop.plugins.contract import Arrays, HostGames

_LONGEST_SLIP = 64  # Steps. Most slips last only one or two.


class Slips:
    """Puts random actions in place of a player's on a `share` of the steps."""

    def __init__(self, games: HostGames, share: float, seed: int) -> None:
        self._games, self._share, self._random = games, share, np.random.default_rng(seed)
        self._spells = Spells.ended((games.count, 1))

    def __call__(self, actions: Arrays, timestep: Timestep) -> tuple[Arrays, np.ndarray]:
        """The actions to play, and `[B]` flags for the games in which those are still the player's."""
        self._spells = self._spells.next(self._share, _LONGEST_SLIP, self._random)
        # A recording begins with the first step that is meant, and an episode's first view may hold a cue.
        slips = self._spells.explores[:, 0] & ~timestep.episode_start
        if not slips.any():
            return actions, ~slips
        played = {name: np.array(array) for name, array in actions.items()}
        for name, array in random_actions(
            self._games.spec, len(slips), timestep.view.masks, self._random
        ).items():
            played[name][slips] = array[slips]
        return played, ~slips
