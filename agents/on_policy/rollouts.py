"""Collect experience with the current policy: in one graph call for JAX games, step by step for others.

Axes: T steps, B games, C reward channels, H heads, S numbers of recurrent state.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
import tensorflow as tf

from playloop.agents import replicas
from playloop.agents.contract import Outcomes, Setup
from playloop.agents.graphs import compiled, scan
from playloop.agents.host_function import HostFunction, fastest
from playloop.models.inputs import Tensor
from playloop.models.policy import Decision, Policy
from playloop.models.timestep import Timestep, blank_timestep, first_timestep
from playloop.plugins.contract import Array, Arrays, HostGames, JaxGame, Level, Step
from playloop.plugins.jax.batch import game_keys
from playloop.plugins.jax.bridge import JaxBridge, Leaves

_SMALLEST_CHUNK = 32  # A pass of the network over fewer games is hardly faster.


class Transition(NamedTuple):
    timestep: Timestep
    actions: Arrays
    log_probs: Array  # [..., C]
    values: Array  # [..., C]
    cut_values: Array  # [..., C]: the value of the true last view. Read only where truncated.
    outcomes: Outcomes


class Rollout(NamedTuple):
    steps: Transition  # [T, B]
    first_memory: Array  # [1, B, S]
    final_values: Array  # [1, B, C]: the value of the view that follows the last step.


class _Playing(NamedTuple):
    games: Leaves
    timestep: Timestep
    memory: Array


def _transition(timestep: Timestep, decision: Decision, step: Step, cut_values: Array) -> Transition:
    outcomes = Outcomes.of(timestep.episode_start, step)
    return Transition(timestep, decision.actions, decision.log_probs, decision.values, cut_values, outcomes)


def _before_restart(decision: Decision, step: Step) -> Timestep:
    """What the agent would have perceived next, had its episode gone on."""
    return Timestep(step.last_view, decision.actions, step.truncated & False)


class _Collector:
    def __init__(self, setup: Setup, length: int) -> None:
        self._setup, self._length = setup, length
        self._policy: Policy = setup.policy

    def _estimate(self, timestep: Timestep, memory: Array) -> Array:
        return self._policy.outputs(timestep, memory).values

    def _seeds(self, random: np.random.Generator, count: int) -> np.ndarray:
        """`[count, H, 2]`."""
        return random.integers(2**31, size=(count, len(self._policy.spec.heads), 2), dtype=np.int32)


class JaxCollector(_Collector):
    """Each replica plays its own share of the games, with no Python between steps."""

    def __init__(self, setup: Setup, length: int) -> None:
        super().__init__(setup, length)
        assert isinstance(setup.game, JaxGame)
        policy = self._policy
        choose = compiled(
            lambda outputs, masks, seeds: policy.choose(outputs.masked(masks), seeds), setup.fuses
        )
        self._decide = compiled(
            lambda timestep, memory, seeds: choose(
                policy.outputs(timestep, memory), timestep.view.masks, seeds
            ),
            setup.xla,
        )
        self._values = compiled(self._estimate, setup.xla)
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
        seeds = replicas.split(strategy, self._seeds(random, self._length * strategy.num_replicas_in_sync))
        self._playing, rollout = self._collect(self._playing, self._levels, seeds)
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

        final, steps = scan(play_one, playing, self._length)
        return final, Rollout(steps, playing.memory[None], self._values(final.timestep, final.memory)[None])

    def _cut_values(self, decision: Decision, step: Step) -> Tensor:
        """`[B, C]`, estimated for a chunk of the truncated games at a time. On most steps few or none are."""
        games = step.truncated.shape[0]
        chunk = min(games, max(_SMALLEST_CHUNK, games // 16))

        def estimate_chunk(values: Tensor, waiting: Tensor) -> tuple[Tensor, Tensor]:
            places = tf.math.top_k(waiting, chunk).indices
            timestep, memory = tf.nest.map_structure(
                lambda tensor: tf.gather(tensor, places), (_before_restart(decision, step), decision.memory)
            )
            return (
                tf.tensor_scatter_nd_update(values, places[:, None], self._values(timestep, memory)),
                tf.tensor_scatter_nd_update(waiting, places[:, None], tf.zeros(chunk)),
            )

        first = decision.values, tf.cast(step.truncated, tf.float32)
        return tf.while_loop(lambda _, waiting: tf.reduce_any(waiting > 0), estimate_chunk, first)[0]


class HostCollector(_Collector):
    """Plays this machine's games, pauses them, and only then shares the rollout among its replicas."""

    def __init__(self, setup: Setup, length: int) -> None:
        super().__init__(setup, length)
        assert isinstance(setup.game, HostGames)
        self._games = setup.game
        self._paused = False

    def start(self, seed: int, levels: Level = None) -> None:
        self._memory = self._policy.first_memory(self._games.count)
        # Compile first: games that run by the clock would not wait for it.
        blank = blank_timestep(self._policy.spec, self._games.count)
        seeds = self._seeds(np.random.default_rng(seed), 1)[0]
        xla = {self._setup.xla, self._setup.xla or (self._setup.fuses and not self._policy.convolves)}
        self._decide = fastest(self._policy.decide, (blank, self._memory, seeds), xla)
        self._values = HostFunction(self._estimate, (blank, self._memory), self._setup.xla)
        self._timestep = first_timestep(self._policy.spec, self._games.start())

    def collect(self, random: np.random.Generator) -> Rollout:
        if self._paused and (view := self._games.resume()) is not None:
            self._timestep = first_timestep(self._policy.spec, view)
        strategy, first_memory, transitions = self._setup.strategy, self._memory, []
        all_seeds = self._seeds(random, self._length * replicas.count_machines(strategy))
        for seeds in all_seeds[replicas.share_here(strategy, len(all_seeds))]:
            timestep, memory = self._timestep, self._memory
            decision = self._decide(timestep, memory, seeds)
            step = self._games.step(decision.actions)
            cut_values = decision.values
            if step.truncated.any():
                cut_values = self._values(_before_restart(decision, step), decision.memory)
            transitions.append(_transition(timestep, decision, step, cut_values))
            self._timestep, self._memory = timestep.followed_by(decision.actions, step), decision.memory
            if not self._setup.on_step(timestep, memory, decision.actions, step):
                break

        waited, self._paused = self._games.pause(), True
        steps = jax.tree.map(lambda *arrays: np.array(arrays), *transitions)
        final_values = self._values(self._timestep, self._memory)
        if not waited:
            running = ~self._timestep.episode_start
            steps.outcomes.truncated[-1, running] = True
            steps.cut_values[-1, running] = final_values[running]
        return replicas.split_here(strategy, Rollout(steps, first_memory[None], final_values[None]), axis=1)

    def state(self) -> dict[str, np.ndarray]:
        return {}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        return False


def _layout(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """The sign of integers is left out, since it differs between a CPU's bridge and a GPU's."""
    return {name: (array.shape, array.dtype.name.removeprefix("u")) for name, array in arrays.items()}
