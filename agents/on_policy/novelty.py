"""Pay for rare observations while the game's own reward has not yet told one way of playing from another.

In a game such as MountainCar, random play earns the same everywhere, so a policy gradient has nothing to follow.
The bonus then spreads the agent over the states that it can reach, which raises their entropy (as in Seo et
al. 2021, RE3). It fades as real rewards arrive. Where they are frequent it is gone before the first update.
Axes: T steps, B games, C reward channels, N = T * B observations.
"""

import math

import numpy as np

from playloop.agents.contract import Outcomes
from playloop.plugins.contract import Arrays
from playloop.plugins.specs import Continuous, GameSpec, Image, Layer

_ENOUGH_NEWS = 200  # The bonus has faded out once this many steps have earned something unusual.
_ROUNDING = 1e-5
_CODE_SIZE = 16
_REFERENCES = 512
_BANDWIDTH = 0.02  # Of the kernel, as a share of the mean squared distance between observations.
_LONGEST_SIDE = 32  # A larger picture is thinned to about this size.


class Novelty:
    """Gives the bonus until enough steps have been news: steps that earned more or less than the usual cost."""

    def __init__(self, spec: GameSpec, weight: float, discount: float) -> None:
        self._spec, self._weight, self._discount = spec, weight, discount
        self._news, self._largest_reward = 0.0, 0.0

    @property
    def share(self) -> float:
        """How much of the bonus is left, from 1 to 0."""
        return max(0.0, 1 - self._news / _ENOUGH_NEWS) if self._weight else 0.0

    def bonus(
        self, outcomes: Outcomes, actions: Arrays, observation: Arrays, random: np.random.Generator
    ) -> np.ndarray:
        """Count a rollout's news, and return the `[T, B, 1]` rewards to add to its own."""
        valid = outcomes.valid
        rewards = (outcomes.terms @ self._spec.reward_matrix)[valid]
        is_news = surprises(rewards, _efforts(self._spec, actions)[valid])
        usual = float(np.abs(rewards[~is_news]).mean()) if not is_news.all() else 0.0
        # Where every step pays or costs something, an ending is news too.
        self._news += np.sum(is_news | (outcomes.terminated[valid] & (usual > 0)))
        self._largest_reward = max(self._largest_reward, float(np.abs(rewards).max()))

        # Even a whole future of bonuses must be worth less than the reward that is being looked for.
        unit = usual or max(1 - self._discount, 1e-3) * (self._largest_reward or 1.0)
        reached = np.zeros(valid.shape, np.float32)
        if self.share:
            rarity = _standardized(rarities(_codes(self._spec, observation, random), random))
            reached[:-1] = np.where(outcomes.episode_start[1:], 0, rarity.reshape(valid.shape)[1:])
        return np.float32(self._weight * self.share * unit) * reached[..., None]

    def state(self) -> dict[str, np.ndarray]:
        return {"news": np.array(self._news), "largest_reward": np.array(self._largest_reward)}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._news, self._largest_reward = (float(state.get(name, 0)) for name in ("news", "largest_reward"))


def surprises(rewards: np.ndarray, efforts: np.ndarray) -> np.ndarray:
    """`[N]` flags for the `[N, C]` rewards that are more than a fixed price on the step's `[N, K]` efforts."""
    fitted = np.ones(len(rewards), bool)
    for _ in range(3):  # The later fits leave out the surprises, which distort the first.
        prices = np.linalg.lstsq(efforts[fitted], rewards[fitted].astype(float), rcond=None)[0]
        errors = np.abs(rewards - efforts @ prices).max(-1)
        fitted = errors <= np.quantile(errors, 0.9)
    return errors > _ROUNDING * np.abs(rewards).max()


def _efforts(spec: GameSpec, actions: Arrays) -> np.ndarray:
    """`[T, B, K]`: what games commonly charge for, which is the step itself and the force of each action."""
    efforts = [np.ones((*next(iter(actions.values())).shape[:2], 1))]
    for name, head in spec.heads.items():
        if isinstance(head, Continuous):
            force = np.abs(actions[name].astype(float)) / head.centre_and_reach[1]
            efforts += [force, force**2]
    return np.concatenate(efforts, axis=-1)


def rarities(codes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`[N]`: minus the log of how densely a sample of the `[N, size]` codes lies around each."""
    references = codes[random.permutation(len(codes))[:_REFERENCES]]
    squares = (codes**2).sum(1)[:, None] + (references**2).sum(1) - 2 * codes @ references.T
    nearness = 1 / (1 + np.maximum(squares, 0) / (_BANDWIDTH * squares.mean() or 1)) ** 2
    return -np.log(1 + nearness.sum(1))


def _codes(spec: GameSpec, observations: Arrays, random: np.random.Generator) -> np.ndarray:
    """`[N, size]` random projections of `[T, B]` observations, in which no unit or offset matters."""
    codes = []
    for name, kind in spec.observations.items():
        array = observations[name].reshape(-1, *kind.shape)
        if isinstance(kind, Image | Layer) and len(kind.shape) > 1:
            stride = math.ceil(max(kind.shape[:2]) / _LONGEST_SIDE)
            array = array[:, ::stride, ::stride]
        array = array.reshape(len(array), -1)
        if isinstance(kind, Layer):
            # Class ids have no order, so each becomes a few unrelated numbers. The network takes an id
            # past the last class without an error, and so does this.
            labels = random.standard_normal((kind.classes, max(1, _CODE_SIZE // array.shape[1])), np.float32)
            array = labels.take(array, axis=0, mode="clip").reshape(len(array), -1)
        array = array.astype(np.float32) if isinstance(kind, Image | Layer) else _standardized(array)
        code = array @ random.standard_normal((array.shape[1], _CODE_SIZE), np.float32)
        code -= code.mean(0)
        codes.append(code / (code.std() or 1))
    return np.concatenate(codes, axis=1)


def _standardized(samples: np.ndarray) -> np.ndarray:
    """Over the first axis. What never varies becomes 0."""
    centred = samples - samples.mean(0, np.float64)
    return (centred / np.maximum(centred.std(0), 1e-30)).astype(np.float32)
