"""Put a network's first focus on the thing that the player's actions move.

Rewards alone seldom draw a focus away from whatever it first settles on. So early in a run, a search finds the
scoring weights whose best place moves most as the actions say. A move is measured over a few steps, since in one
step a thing may stay within its place.
Axes: T steps, B games, N steps of any game, C channels of a map, A numbers that describe an action, K candidates.
"""

from typing import NamedTuple

import jax
import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from playloop.agents import replicas
from playloop.models.networks.foci import COORDINATES, SHARPNESS
from playloop.models.policy import Policy
from playloop.models.settings import AIMING_MOVES, AIMING_SPAN
from playloop.models.timestep import Timestep
from playloop.plugins.contract import Arrays
from playloop.plugins.specs import Continuous, GameSpec, Head, Spatial

# The features change fast at first, so the aim is checked after each of these rollouts.
_AIMED_ROLLOUTS = (1, 2, 4, 8, 16, 32, 64)
_MOST_STEPS, _CHUNK = 1024, 128
# Among fewer steps, the search would find something that seems controlled by mere chance.
_FEWEST_STEPS, _FEWEST_STEPS_PER_CAUSE = 0.8 * AIMING_MOVES, 4
_LATEST_PROGRESS = 0.75  # The network needs some of the budget to learn what a moved focus shows.
_MOST_CHOICES = 32  # A larger head without cells is left out.
# A new aim must pass this control, and this many times the old one's. Among N steps, the search reaches
# about _CHANCE / N by luck, which is added.
_LEAST_CONTROL, _LEAST_GAIN, _CHANCE = 0.15, 1.5, 40
_ENOUGH_CONTROL = 0.45  # A focus that has this needs no search.
_CANDIDATES, _GENERATIONS, _ELITE = 192, 8, 8
_LONGEST_MOVE = 4  # Places. Anything further is a jump to another thing.
# A sprite stands out by many deviations, so its whereabouts need this much weight to count.
_COORDINATE_WEIGHT = 5.0
_PEAK_LOGIT = 15.0  # By how much an aimed focus's place usually leads the average one.


class Play(NamedTuple):
    """Consecutive steps of some games."""

    maps: np.ndarray  # [T, B, height, width, C]
    # [N, 2A]: the sum of the actions during each counted move, and the same a step earlier.
    causes: np.ndarray
    counted: np.ndarray  # [T - 1 - span, B]: whether a move and the step before it lie within one episode.

    @classmethod
    def of(
        cls, maps: np.ndarray, described: np.ndarray, episode_start: np.ndarray, valid: np.ndarray
    ) -> "Play":
        """From `[T, B, A]` described actions and `[T, B]` flags."""
        follows = valid[1:] & valid[:-1] & ~episode_start[1:]
        counted = sliding_window_view(follows, AIMING_SPAN + 1, axis=0).min(-1)
        # Earlier actions count too, since games answer late and a pointer moves by the difference of two.
        sums = sliding_window_view(described[:-1], AIMING_SPAN, axis=0).sum(-1)
        return cls(maps, np.concatenate([sums[1:], sums[:-1]], -1)[counted], counted)


def aim_foci(
    policy: Policy,
    strategy: tf.distribute.Strategy,
    steps: tuple[Timestep, Arrays, np.ndarray],
    random: np.random.Generator,
) -> None:
    """Aim the first focus on each grid, given a rollout's `[T, B]` timesteps, actions and valid flags."""
    games = max(1, _MOST_STEPS // len(steps[2]))
    timestep, actions, valid = jax.tree.map(lambda array: array[:_MOST_STEPS, :games], steps)
    described = _described(policy.spec, actions)
    if len(valid) <= AIMING_SPAN + 1 or not described.size:
        return
    for layer, maps in zip(policy.focus_scorers, _maps(policy, timestep), strict=True):
        play, kernel = Play.of(maps, described, timestep.episode_start, valid), layer.kernel.numpy()
        if len(play.causes) < max(_FEWEST_STEPS, _FEWEST_STEPS_PER_CAUSE * play.causes.shape[1]):
            return
        if (weights := better_aim(play, kernel[:, 0], random)) is not None:
            scores = maps @ weights
            kernel[:, 0] = weights * _PEAK_LOGIT / SHARPNESS / (scores.max((2, 3)).mean() - scores.mean())
        # Machines may round differently, so all take the first replica's answer.
        copies = np.array([kernel] * strategy.num_replicas_in_sync)
        layer.kernel.assign(replicas.join(strategy, replicas.split(strategy, copies))[0])


def count_rollout(policy: Policy, progress: float) -> bool:
    """Returns whether to aim after this rollout. The count is a weight, so trained foci are left alone."""
    for layer in policy.focus_scorers:
        layer.rollouts.assign(layer.rollouts.numpy() + 1)
    is_due = any(layer.rollouts.numpy() in _AIMED_ROLLOUTS for layer in policy.focus_scorers)
    return is_due and progress < _LATEST_PROGRESS


def stop_aiming(policy: Policy) -> None:
    for layer in policy.focus_scorers:
        layer.rollouts.assign(_AIMED_ROLLOUTS[-1])


def better_aim(play: Play, aim: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
    """`[C]` weights that follow the player clearly better than those of `aim` do, if any are found."""
    old = control(play, aim[None]).item()
    if old > _ENOUGH_CONTROL:
        return None
    needed = max(_LEAST_CONTROL + _CHANCE / len(play.causes), _LEAST_GAIN * old)
    weights = search(play, random)
    return weights if control(play, weights[None]).item() > needed else None


def control(play: Play, weights: np.ndarray) -> np.ndarray:
    """`[K]`: for each of `[K, C]` weights, the share of its best place's movement that the actions explain."""
    steps, games, _, width, channels = play.maps.shape
    by_channel = play.maps.reshape(steps, games, -1, channels).swapaxes(2, 3)
    places = np.array([(weights @ step).argmax(-1) for step in by_channel])  # [T, B, K]
    places = np.stack(np.divmod(places, width), -1)
    moves = (places[1 + AIMING_SPAN :] - places[1:-AIMING_SPAN])[play.counted]  # [N, K, 2]
    moves = moves.clip(-_LONGEST_MOVE, _LONGEST_MOVE).reshape(len(moves), -1)
    moves, causes = moves - moves.mean(0), play.causes - play.causes.mean(0)
    fitted, _, rank, _ = np.linalg.lstsq(causes, moves, rcond=1e-4)
    total, left = (np.square(own).sum(0).reshape(-1, 2).sum(1) for own in (moves, moves - causes @ fitted))
    # The adjusted R², which is near 0 for noise however many actions there are.
    unexplained = left / np.maximum(total, 1e-6) * (len(moves) - 1) / (len(moves) - 1 - rank)
    return np.where(total > 0, 1 - unexplained, 0)


def search(play: Play, random: np.random.Generator) -> np.ndarray:
    """`[C]` weights with a high `control`. They go by looks alone, unless whereabouts help clearly."""
    by_looks, by_both = (_breed(play, weight, random) for weight in (0.0, _COORDINATE_WEIGHT))
    plain, placed = control(play, np.array([by_looks, by_both]))
    return by_both if placed > _LEAST_GAIN * plain else by_looks


def _breed(play: Play, coordinate_weight: float, random: np.random.Generator) -> np.ndarray:
    """The best `[C]` weights after some generations of mixing and varying the best candidates.

    The first candidates are the features of places that stand out, whitened so that each picks out its own kind.
    """
    features = play.maps.reshape(-1, play.maps.shape[-1])
    features = features[random.integers(len(features), size=200_000)]
    features = features - features.mean(0)
    spreads, axes = np.linalg.eigh(np.cov(features.T))
    whitening = (axes / np.sqrt(spreads + 0.01 * spreads.mean() + 1e-12)).astype(np.float32)  # [C, C]
    white = features @ whitening
    whitening[-COORDINATES:] *= coordinate_weight
    salience = np.square(white, dtype=np.float64).sum(1) + 1e-12
    candidates = white[random.choice(len(white), 3 * _CANDIDATES, p=salience / salience.sum())]
    for generation in range(_GENERATIONS):
        candidates /= np.linalg.norm(candidates, axis=1, keepdims=True) + 1e-12
        elite = candidates[np.argsort(-control(play, candidates @ whitening.T))[:_ELITE]]
        parents = elite[random.integers(_ELITE, size=(2, _CANDIDATES))]
        noise = 0.15 * 0.8**generation * random.standard_normal(parents[0].shape, np.float32)
        candidates = np.concatenate([elite, parents.mean(0) + noise])
    return whitening @ elite[0]


def _described(spec: GameSpec, actions: Arrays) -> np.ndarray:
    """`[T, B, A]`: the actions as numbers on which a movement could depend linearly."""

    def numbers(head: Head, chosen: np.ndarray) -> np.ndarray:
        if isinstance(head, Continuous):
            centre, reach = head.centre_and_reach
            return ((np.clip(chosen, *head.bounds) - centre) / reach).reshape(*chosen.shape[:2], -1)
        if cells := head.shape if isinstance(head, Spatial) else head.cells:
            return np.stack(np.divmod(chosen, cells[1]), -1) / cells
        return chosen[..., None] == np.arange(head.size if head.size <= _MOST_CHOICES else 0)

    parts = [numbers(head, actions[name]) for name, head in spec.heads.items()]
    return np.concatenate(parts, -1, dtype=np.float32)


def _maps(policy: Policy, timestep: Timestep) -> list[np.ndarray]:
    """The `[T, B, height, width, C]` map that each of the network's focus scorers reads."""
    shape = timestep.episode_start.shape
    flat = jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), timestep)
    chunks = [
        policy.focus_maps(jax.tree.map(lambda array, start=start: array[start : start + _CHUNK], flat))
        for start in range(0, len(flat.episode_start), _CHUNK)
    ]
    joined = (np.concatenate(parts, dtype=np.float32) for parts in zip(*chunks, strict=True))
    return [maps.reshape(*shape, *maps.shape[1:]) for maps in joined]
