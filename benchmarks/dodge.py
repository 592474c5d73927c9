"""A game of pictures in which everything depends on what is near the player, who is the dimmest thing shown.

playloop --game gym:benchmarks/dodge.py:Dodge --total_steps 60000 [--foci 0]
"""

from typing import Any

import gymnasium
import numpy as np

SIDE, SPRITE, STEPS = 63, 4, 150
LAST = SIDE - SPRITE  # The last row or column at which a sprite can begin.
MOVES = np.array([(0, 0), (3, 0), (-3, 0), (0, 3), (0, -3)])
FLOOR = np.random.default_rng(0).integers(60, 120, (9, 9, 3)).repeat(7, 0).repeat(7, 1).astype(np.uint8)
COIN, HAZARD, PLAYER = (240, 220, 40), (255, 240, 255), (30, 60, 170)


class Dodge(gymnasium.Env):
    """Each of five coins pays 1 and each of five drifting hazards costs 1. Whatever is touched moves elsewhere."""

    observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(len(MOVES))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.player, self.coins, self.hazards = self._places(1)[0], self._places(5), self._places(5)
        self.drifts, self.steps = self.np_random.integers(-1, 2, (5, 2)), 0
        return self._picture(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.player = np.clip(self.player + MOVES[action], 0, LAST)
        self.hazards = (self.hazards + self.drifts) % (LAST + 1)
        self.steps += 1
        reward = self._touch(self.coins) - self._touch(self.hazards)
        return self._picture(), float(reward), False, self.steps >= STEPS, {}

    def _places(self, count: int) -> np.ndarray:
        return self.np_random.integers(0, LAST, (count, 2))

    def _touch(self, things: np.ndarray) -> int:
        touched = (abs(things - self.player) < SPRITE).all(1)
        things[touched] = self._places(touched.sum())
        return int(touched.sum())

    def _picture(self) -> np.ndarray:
        picture = FLOOR.copy()
        for places, colour in ((self.coins, COIN), (self.hazards, HAZARD), ([self.player], PLAYER)):
            for row, column in places:
                picture[row : row + SPRITE, column : column + SPRITE] = colour
        return picture
