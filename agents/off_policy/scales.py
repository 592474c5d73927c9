"""Keep a Q-network's statistics of observations and returns up to date, and name numbers that are not finite.

Axes: T steps, B games, C reward channels.
"""

import numpy as np

from playloop.agents import statistics
from playloop.agents.contract import DivergedError, Outcomes, Setup
from playloop.agents.graphs import compiled
from playloop.agents.off_policy.acting import Row
from playloop.models.normalizers import Moments
from playloop.models.policy import Policy
from playloop.models.widening import as_floats
from playloop.plugins.specs import GameSpec

_RECORDED_STRIDE = 3  # Neighbouring views are much alike.


class Scales:
    """Measures each round for --normalize_observations and --normalize_returns."""

    def __init__(self, setup: Setup, discount: float) -> None:
        self._policy: Policy = setup.policy
        self._discount, self._shape = discount, (setup.n_envs, len(self._policy.spec.channels))
        self._returns: np.ndarray = np.zeros(self._shape)  # Each game's running return.
        self._moments = compiled(
            lambda *arrays: setup.strategy.run(
                lambda *own: statistics.observation_moments(self._policy, *own), arrays
            )
        )

    @property
    def awaits_a_reward(self) -> bool:
        """Until one has been measured, all rewards count for nothing."""
        scale = self._policy.return_scale
        return scale is not None and not scale.count.numpy().any()

    def observe_views(self, rows: Row) -> None:
        """Takes `[T, B]` rows."""
        if self._policy.standardizers:
            statistics.observe(self._policy, self._moments(rows.timestep.view.observation, rows.valid))

    def observe_rewards(self, outcomes: Outcomes) -> None:
        if self._policy.return_scale:
            rewards = np.where(outcomes.valid[..., None], outcomes.terms, 0) @ self._policy.spec.reward_matrix
            returns = running_returns(rewards, outcomes.episode_start, self._discount, self._returns)
            self._policy.return_scale.observe(returns, rewards)
            self._returns = returns[-1]

    def observe_recorded(self, rows: Row) -> None:
        """Takes `[T]` rows of one recorded episode, which may show what the agent cannot yet reach."""
        if not rows.valid.any():
            return
        times = np.flatnonzero(rows.valid)
        for name, layer in self._policy.standardizers.items():
            floats = as_floats(layer.kind, rows.timestep.view.observation[name][times[::_RECORDED_STRIDE]])
            layer.observe(Moments.of(np.asarray(floats)))
        self.observe_recorded_rewards(rows)

    def observe_recorded_rewards(self, rows: Row) -> None:
        times = np.flatnonzero(rows.valid)
        if self._policy.return_scale and len(times):
            rewards, starts = rows.rewards[times, None], rows.timestep.episode_start[times, None]
            self._policy.return_scale.observe(
                running_returns(rewards, starts, self._discount, 0 * rewards[0]), rewards
            )

    def state(self) -> dict[str, np.ndarray]:
        return {"returns": self._returns}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """With nothing saved for as many games, be as new."""
        fits = "returns" in state and state["returns"].shape == self._shape
        self._returns = state["returns"] if fits else np.zeros(self._shape)


def running_returns(
    rewards: np.ndarray, episode_start: np.ndarray, discount: float, before: np.ndarray
) -> np.ndarray:
    """`[T, B, C]`: each episode's rewards so far, the earlier ones discounted, going on from `[B, C]` sums."""
    returns = np.zeros(rewards.shape)
    for time, starts in enumerate(episode_start):
        returns[time] = before = rewards[time] + discount * np.where(starts[:, None], 0, before)
    return returns


def divergence(spec: GameSpec, rows: Row, outcomes: Outcomes, values: np.ndarray) -> DivergedError:
    """Names the earliest thing that was not finite, from the game's numbers to the loss."""
    from_game = [
        (f"observation {name!r}", array)
        for view in (rows.timestep.view, rows.next_view)
        for name, array in view.observation.items()
    ]
    terms = outcomes.terms[outcomes.valid].T
    from_game += [(f"reward term {name!r}", terms[index]) for index, name in enumerate(spec.terms)]
    for source, array in from_game:
        if not np.isfinite(array).all():
            return DivergedError(f"The game's {source} is not finite. Mend the game.")
    source = "loss or its gradient" if np.isfinite(values).all() else "Q-value"
    return DivergedError(
        f"Learning diverged: a {source} is not finite. Lower --learning_rate or the size of the rewards."
    )
