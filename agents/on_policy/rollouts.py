"""Collect experience with the current policy: in one graph call for JAX games, step by step for others.

Axes: T steps, B games, C reward channels, H heads, S numbers of recurrent state.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
import tensorflow as tf

from playloop.agents import replicas
from playloop.agents.actor import Actor, HostPlay, sampling_seeds
from playloop.agents.contract import Outcomes, Setup
from playloop.agents.graphs import compiled, gatherer, scan
from playloop.agents.host_function import HostFunction
from playloop.models.inputs import Tensor
from playloop.models.policy import Decision, Policy
from playloop.models.timestep import Timestep, blank_timestep, first_timestep
from playloop.plugins.contract import Array, Arrays, HostGames, JaxGame, Level, Step
from playloop.plugins.jax.batch import game_keys
from playloop.plugins.jax.bridge import JaxBridge, Leaves

_SMALLEST_CHUNK = 32  # A pass of the network over fewer games is hardly faster.


class Transition(NamedTuple):
    """One step of play: what was seen, what was chosen and what came of it."""

    timestep: Timestep
    actions: Arrays
    log_probs: Array  # [..., C]
    values: Array  # [..., C]
    cut_values: Array  # [..., C]: the value of the true last view. Read only where truncated.
    outcomes: Outcomes


class Rollout(NamedTuple):
    """T steps of each game."""

    steps: Transition  # [T, B]
    first_memory: Array  # [1, B, S]
    final_values: Array  # [1, B, C]: the value of the view that follows the last step.
    extras: Arrays = {}  # noqa: RUF012  # [T, B, ...]: what an agent adds for its loss to read.


class _Playing(NamedTuple):
    """Everything that JAX games and the policy carry from one step to the next."""

    games: Leaves
    timestep: Timestep
    memory: Array


def _transition(timestep: Timestep, decision: Decision, step: Step, cut_values: Array) -> Transition:
    outcomes = Outcomes.of(timestep.episode_start, step)
    return Transition(timestep, decision.actions, decision.log_probs, decision.values, cut_values, outcomes)


def _before_restart(decision: Decision, step: Step) -> Timestep:
    """What the agent would have seen next, had its episode gone on."""
    return Timestep(step.last_view, decision.actions, step.truncated & False)


class JaxCollector:
    """Each replica plays its own share of the games, with no Python between steps."""

    def __init__(self, setup: Setup, length: int) -> None:
        assert isinstance(setup.game, JaxGame)
        policy: Policy = setup.policy
        self._setup, self._length, self._policy = setup, length, policy
        choose = compiled(policy.choose, setup.compile_sampling)

        def decide(timestep: Timestep, memory: Tensor, seeds: Tensor) -> Decision:
            given = policy.lead(timestep, memory, seeds)
            return choose(policy.outputs(timestep, memory, given=given), timestep.view.masks, seeds, given)

        self._decide = compiled(decide, setup.xla)
        self._values = compiled(policy.values, setup.xla)
        self._gather = gatherer(setup.platform)
        self._bridge = JaxBridge(setup.game, setup.platform)
        self._collect = compiled(lambda *arguments: setup.strategy.run(self._play, arguments))

    def start(self, seed: int, levels: Level = None) -> None:
        """Start new episodes. With `levels`, each game repeats its own until this is called again."""
        strategy, n_envs = self._setup.strategy, self._setup.n_envs
        here = replicas.share_here(strategy, n_envs)
        keys, levels = jax.tree.map(lambda leaf: leaf[here], (game_keys(seed, n_envs), levels))
        games, view = self._bridge.start(keys, levels, here.start)
        playing = _Playing(
            games, first_timestep(self._policy.spec, view), self._policy.first_memory(len(keys))
        )
        self._playing, self._levels = replicas.split_here(strategy, (playing, jax.tree.leaves(levels)))

    def collect(self, random: np.random.Generator) -> Rollout:
        strategy = self._setup.strategy
        seeds = sampling_seeds(self._policy.spec, random, self._length * strategy.num_replicas_in_sync)
        self._playing, rollout = self._collect(self._playing, self._levels, replicas.split(strategy, seeds))
        return rollout

    def state(self) -> dict[str, np.ndarray]:
        leaves = tf.nest.flatten(replicas.join(self._setup.strategy, self._playing))
        return {str(index): leaf for index, leaf in enumerate(leaves)}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        """After `start`: go on with saved episodes, if they are of as many games of the same kind."""
        strategy, ours = self._setup.strategy, state and self.state()
        if not ours or _layout(ours) != _layout(state):
            return False
        template = strategy.experimental_local_results(self._playing)[0]
        leaves = [state[key].view(leaf.dtype) for key, leaf in ours.items()]
        self._playing = replicas.split(strategy, tf.nest.pack_sequence_as(template, leaves))
        return True

    def _play(self, playing: _Playing, levels: Leaves, seeds: Tensor) -> tuple[_Playing, Rollout]:
        def play_one(playing: _Playing, time: Tensor) -> tuple[_Playing, Transition]:
            decision = self._decide(playing.timestep, playing.memory, seeds[time])
            games, step = self._bridge.step(playing.games, decision.actions, levels)
            cut_values = self._cut_values(decision, step)
            after = _Playing(games, playing.timestep.followed_by(decision.actions, step), decision.memory)
            return after, _transition(playing.timestep, decision, step, cut_values)

        final, steps = scan(play_one, playing, self._length, self._setup.platform)
        return final, Rollout(steps, playing.memory[None], self._values(final.timestep, final.memory)[None])

    def _cut_values(self, decision: Decision, step: Step) -> Tensor:
        """`[B, C]`, estimated for a chunk of the truncated games at a time. On most steps few or none are."""
        games = step.truncated.shape[0]
        chunk = min(games, max(_SMALLEST_CHUNK, games // 16))

        def estimate_chunk(values: Tensor, waiting: Tensor) -> tuple[Tensor, Tensor]:
            places = tf.math.top_k(waiting, chunk).indices
            timestep, memory = self._gather((_before_restart(decision, step), decision.memory), places)
            return (
                tf.tensor_scatter_nd_update(values, places[:, None], self._values(timestep, memory)),
                tf.tensor_scatter_nd_update(waiting, places[:, None], tf.zeros(chunk)),
            )

        first = decision.values, tf.cast(step.truncated, tf.float32)
        return tf.while_loop(lambda _, waiting: tf.reduce_any(waiting > 0), estimate_chunk, first)[0]


class HostCollector:
    """Plays this machine's games, pauses them, and only then shares the rollout among its replicas."""

    def __init__(self, setup: Setup, length: int) -> None:
        assert isinstance(setup.game, HostGames)
        self._setup, self._length, self._play = setup, length, HostPlay(setup.game)

    def start(self, seed: int, levels: Level = None) -> None:
        setup, policy, count = self._setup, self._setup.policy, self._play.games.count
        # Compile first: games that run by the clock would not wait for it.
        xla = setup.xla or (setup.compile_sampling and not policy.convolves)
        self._actor = Actor(policy, count, seed, xla=xla)
        blank = blank_timestep(policy.spec, count)
        self._values = HostFunction(policy.values, (blank, self._actor.memory), setup.xla)
        self._play.start()

    def collect(self, random: np.random.Generator) -> Rollout:
        strategy, play, actor = self._setup.strategy, self._play, self._actor
        first_memory, transitions = actor.memory, []
        seeds = sampling_seeds(actor.policy.spec, random, self._length * replicas.count_machines(strategy))
        rejoined = play.resume()
        for step_seeds in seeds[replicas.share_here(strategy, len(seeds))]:
            timestep, memory = play.timestep, actor.memory
            decision = actor.decide(timestep, step_seeds)
            step = play.step(decision.actions)
            cut_values = decision.values
            if step.truncated.any():
                cut_values = self._values(_before_restart(decision, step), decision.memory)
            transitions.append(_transition(timestep, decision, step, cut_values))
            if not self._setup.on_step(timestep, memory, decision.actions, step):
                break

        cut = play.pause()
        steps = jax.tree.map(lambda *arrays: np.array(arrays), *transitions)
        final_values = self._values(play.timestep, actor.memory)
        steps.outcomes.mark_unattended(rejoined, cut)
        steps.cut_values[-1, cut] = final_values[cut]
        return replicas.split_here(strategy, Rollout(steps, first_memory[None], final_values[None]), axis=1)

    def state(self) -> dict[str, np.ndarray]:
        return {}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        return False


def _layout(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """The sign of integers is left out, since it differs between a CPU's bridge and a GPU's."""
    return {name: (array.shape, array.dtype.name.removeprefix("u")) for name, array in arrays.items()}
