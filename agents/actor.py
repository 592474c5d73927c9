"""Turn what games show into actions, for training, evaluation, recording, the stream and the API alike.

Importing this loads no TensorFlow, so random and scripted play start at once. Axes: B games, H heads.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from playloop.models.timestep import Timestep, blank_timestep, first_timestep
from playloop.plugins.contract import Arrays, HostGames, Step
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Continuous, GameSpec

if TYPE_CHECKING:
    from playloop.models.policy import Decision, Policy

Player = Callable[[Timestep], Arrays]  # A network, a script or chance.


class Actor:
    """Plays B games with a policy, and carries its `memory` from each step to the next."""

    def __init__(
        self, policy: "Policy", games: int, seed: int, deterministic: bool = False, xla: bool = False
    ) -> None:
        from playloop.agents.host_function import HostFunction

        self.policy, self.memory = policy, policy.first_memory(games)
        self._deterministic, self._random = deterministic, np.random.default_rng(seed)
        # Compile now: games that run by the clock would not wait for it.
        examples = blank_timestep(policy.spec, games), self.memory, self._seeds()
        self._decide = HostFunction(policy.decide, examples, xla)

    def __call__(self, timestep: Timestep) -> Arrays:
        return self.decide(timestep, self._seeds()).actions

    def decide(self, timestep: Timestep, seeds: np.ndarray | None) -> "Decision":
        """Act with these `[H, 2]` seeds, and also give the log-probabilities and values."""
        decision = self._decide(timestep, self.memory, seeds)
        self.memory = decision.memory
        return decision

    def _seeds(self) -> np.ndarray | None:
        return None if self._deterministic else sampling_seeds(self.policy.spec, self._random, 1)[0]


class HostPlay:
    """Games on the host, and the `timestep` that they have reached.

    An agent that wants the games to wait while it learns calls `pause` and `resume`. One that learns
    beside play calls neither.
    """

    def __init__(self, games: HostGames) -> None:
        self.games, self._is_paused = games, False

    def start(self) -> Timestep:
        self.timestep = first_timestep(self.games.spec, self.games.start())
        return self.timestep

    def step(self, actions: Arrays) -> Step:
        step = self.games.step(actions)
        self.timestep = self.timestep.followed_by(actions, step)
        return step

    def pause(self) -> np.ndarray:
        """Returns `[B]` flags for the episodes that end here, because their games could not wait."""
        waited, self._is_paused = self.games.pause(), True
        return ~self.timestep.episode_start & (not waited)

    def resume(self) -> bool:
        """Returns whether the games ran on, so that `timestep` now starts new episodes."""
        view = self.games.resume() if self._is_paused else None
        self._is_paused = False
        if view is not None:
            self.timestep = first_timestep(self.games.spec, view)
        return view is not None


def sampling_seeds(spec: GameSpec, random: np.random.Generator, steps: int) -> np.ndarray:
    """`[steps, H, 2]` seeds for a policy's samples."""
    return random.integers(2**31, size=(steps, len(spec.heads), 2), dtype=np.int32)


def random_actions(spec: GameSpec, games: int, masks: Arrays, random: np.random.Generator) -> Arrays:
    """Uniform over each head's legal actions, or over a continuous head's range."""
    actions = {}
    for name, head in spec.heads.items():
        draws = random.random((games, head.size))
        if isinstance(head, Continuous):
            centre, reach = head.centre_and_reach
            actions[name] = np.clip(np.float32(centre + reach * (2 * draws - 1)), *head.bounds)
        else:
            actions[name] = (draws + masks.get(name, 0)).argmax(-1).astype(np.int32)
    return actions


def random_player(spec: GameSpec, seed: int) -> Player:
    random = np.random.default_rng(seed)
    return lambda timestep: random_actions(spec, len(timestep.episode_start), timestep.view.masks, random)


def scripted_player(games: HostGames) -> Player:
    def choose(timestep: Timestep) -> Arrays:
        actions = games.scripted()
        if actions is None:
            raise UserError("This game has no scripted player on this backend. Try --policy random.")
        return actions

    return choose
