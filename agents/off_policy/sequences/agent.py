"""Deep recurrent Q-learning: at each tick act, store the step, and make the updates that are due.

A tick is one step of each of B games, and a round is T ticks. A JAX game's round is one graph call. Games
on the host play their round first, and are paused while the same loop goes over its steps.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from playloop.agents.actor import HostPlay
from playloop.agents.contract import Outcomes, Report, SavedState, Setup
from playloop.agents.graphs import compiled, scan
from playloop.agents.host_function import HostFunction
from playloop.agents.off_policy.acting import Row
from playloop.agents.off_policy.drqn import DRQNSettings
from playloop.agents.off_policy.scales import Scales, divergence
from playloop.agents.off_policy.sequences.context import Context, after, choose, first_context
from playloop.agents.off_policy.sequences.learner import DIAGNOSTICS, QLearner
from playloop.agents.off_policy.sequences.plan import Plan, plan_round
from playloop.agents.off_policy.sequences.replay import Replay
from playloop.models.inputs import Tensor
from playloop.models.policy import Policy
from playloop.models.timestep import blank_timestep
from playloop.plugins.contract import Array, HostGames, JaxGame
from playloop.plugins.jax.batch import game_keys
from playloop.plugins.jax.bridge import JaxBridge, Leaves


class _Played(NamedTuple):
    """What one tick of play gave."""

    outcomes: Outcomes
    values: Array  # The Q-values of the actions taken, by reward channel.


class _QAgent(ABC):
    """The networks, the replay and the update, which games in JAX and on the host share."""

    def __init__(self, setup: Setup, settings: DRQNSettings) -> None:
        self._setup, self._settings, self._seed = setup, settings, setup.seed
        self._policy: Policy = setup.policy
        with setup.strategy.scope():
            self.replay = Replay(self._policy, setup.n_envs, settings.replay_length(setup.n_envs))
            self.learner = QLearner(self._policy, self.replay, settings)
        self._scales = Scales(setup, settings.discount)
        self._latest_rows = compiled(
            lambda first: self.replay.sequences(first + tf.range(setup.n_envs), settings.n_steps_per_batch)[0]
        )
        self._has_compiled = False

    def start(self, saved: SavedState | None) -> bool:
        saved = saved or {}
        self._ticks, self._empty_at, self._gradient_steps = (
            int(saved["agent"][name]) if saved else 0 for name in ("ticks", "empty_at", "gradient_steps")
        )
        if "games" in saved.get("replay", {}):  # Epsilon's schedule goes by steps, over however many games.
            self._ticks = self._ticks * int(saved["replay"]["games"]) // self._setup.n_envs
        self.learner.restore(saved)
        self._scales.restore(saved.get("agent", {}))
        if not self.replay.restore(saved.get("replay", {})) and saved:
            logging.getLogger(__name__).warning(
                "That checkpoint holds no replay of this size and --n_envs, so an empty one warms up."
            )
            self._empty_at = self._ticks
        return self._start_games(saved.get("games", {}))

    def iterate(self, progress: float) -> Report:
        settings, games = self._settings, self._setup.n_envs
        # All randomness follows from the seed and this count, so there is no random state to save.
        random = np.random.default_rng([self._seed, self._ticks])
        plan = plan_round(settings, games, len(self._policy.spec.heads), self._ticks, self._empty_at, random)
        rate = self.learner.set_progress(progress)
        (outcomes, values), totals = self._round(plan)
        if totals is None:
            return Report(outcomes, ends_update=False)

        updates = int(plan.updates_due[-1])
        self._ticks += settings.n_steps_per_batch
        self._gradient_steps += updates
        learnt = dict(zip(DIAGNOSTICS, map(float, totals / updates), strict=True)) if updates else {}
        values = values[outcomes.valid]
        if not all(np.isfinite(array).all() for array in (outcomes.terms[outcomes.valid], values, totals)):
            raise divergence(self._policy.spec, self.replay.rows(), outcomes, values)
        self._scales.observe_rewards(outcomes)
        if self._policy.standardizers:
            self._scales.observe_views(self._latest_rows(tf.constant(plan.places[0])))
        scalars = learnt | {
            "optimizer/learning_rate": rate,
            "policy/epsilon": float(settings.epsilon_at(self._ticks * games)),
            "count/gradient_steps": self._gradient_steps,
        }
        scalars |= {"value/q": float(values.mean())} if values.size else {}
        compiles, self._has_compiled = not self._has_compiled, True
        return Report(outcomes, compiled=compiles, scalars=scalars, histograms={"value/estimate": values})

    def state(self) -> SavedState:
        counters = {"ticks": self._ticks, "empty_at": self._empty_at, "gradient_steps": self._gradient_steps}
        agent = {name: np.array(count) for name, count in counters.items()} | self._scales.state()
        return self.learner.state() | {"agent": agent, "replay": self.replay.state()}

    def pictures(self) -> Mapping[str, list[np.ndarray]]:
        return {}

    @abstractmethod
    def _start_games(self, saved: dict[str, np.ndarray]) -> bool:
        """Returns whether the saved episodes go on."""

    @abstractmethod
    def _round(self, plan: Plan) -> tuple[_Played, np.ndarray | None]:
        """What was played, and the sums of the `DIAGNOSTICS`, or None if the round was cut short."""

    def _loop(
        self, play: Callable[[Any, Tensor], tuple[Any, Row, Any]], playing: Any, plan: Plan
    ) -> tuple[Any, Any, Tensor]:
        """In a graph: take each tick's rows from `playing, rows, output = play(playing, time)`, and learn."""

        def learn(done: Tensor, totals: Tensor) -> tuple[Tensor, Tensor]:
            tf.cond(plan.copies_target[done], self.learner.copy_target, lambda: None)
            return done + 1, totals + self.learner.update(plan.starts[done], plan.stored[done])

        def tick(carry: tuple[Any, Any], time: Tensor) -> tuple[tuple[Any, Any], Any]:
            playing, learnt = carry
            playing, rows, output = play(playing, time)
            self.replay.add(plan.places[time], rows)
            due = plan.updates_due[time]
            learnt = tf.while_loop(lambda done, _: done < due, learn, learnt, parallel_iterations=1)
            return (playing, tuple(learnt)), output

        nothing_learnt = tf.constant(0), tf.zeros(len(DIAGNOSTICS))
        (playing, (_, totals)), outputs = scan(
            tick, (playing, nothing_learnt), self._settings.n_steps_per_batch
        )
        return playing, outputs, totals

    def _compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return compiled(lambda *arguments: self._setup.strategy.run(function, arguments), self._setup.xla)


class JaxQAgent(_QAgent):
    """Plays a JAX game and learns from it inside one graph."""

    def __init__(self, setup: Setup, settings: DRQNSettings) -> None:
        super().__init__(setup, settings)
        assert isinstance(setup.game, JaxGame)
        self._bridge = JaxBridge(setup.game, setup.platform)
        self._play_and_learn = self._compile(self._graph)

    def reseed(self, seed: int) -> None:
        self._seed = seed

    def state(self) -> SavedState:
        leaves = tf.nest.flatten(self._playing)
        return super().state() | {
            "games": {str(index): np.asarray(leaf) for index, leaf in enumerate(leaves)}
        }

    def _start_games(self, saved: dict[str, np.ndarray]) -> bool:
        # Counting ticks into the seed keeps a run that cannot restore its games from replaying them.
        games, view = self._bridge.start(game_keys(self._seed + 2**32 * self._ticks, self._setup.n_envs))
        playing = games, first_context(self._policy, view)
        ours, theirs = tf.nest.flatten(playing), list(saved.values())
        fits = [(leaf.shape, leaf.dtype) for leaf in ours] == [(leaf.shape, leaf.dtype) for leaf in theirs]
        self._playing = tf.nest.pack_sequence_as(playing, list(map(tf.identity, theirs if fits else ours)))
        return fits

    def _round(self, plan: Plan) -> tuple[_Played, np.ndarray | None]:
        self._playing, played, totals = self._play_and_learn(self._playing, plan)
        return tf.nest.map_structure(np.asarray, (played, totals))

    def _graph(self, playing: tuple[Leaves, Context], plan: Plan) -> tuple[Any, _Played, Tensor]:
        def play(playing: tuple[Leaves, Context], time: Tensor) -> tuple[Any, Row, _Played]:
            games, context = playing
            move = choose(self._policy, context, plan.explores[time], plan.draws[time])
            games, step = self._bridge.step(games, move.actions, [])
            next_context, rows = after(self._policy, context, move, step)
            outcomes = Outcomes.of(context.timestep.episode_start, step)
            return (games, next_context), rows, _Played(outcomes, move.values)

        return self._loop(play, playing, plan)


class HostQAgent(_QAgent):
    """Steps its games from Python, and learns between the steps."""

    def __init__(self, setup: Setup, settings: DRQNSettings) -> None:
        super().__init__(setup, settings)
        assert isinstance(setup.game, HostGames)
        self._play = HostPlay(setup.game)
        self._learn = self._compile(self._graph)

    def _start_games(self, saved: dict[str, np.ndarray]) -> bool:
        # Compile first: games that run by the clock would not wait for it.
        policy, count = self._policy, self._play.games.count
        shape = count, len(policy.spec.heads)
        blank = first_context(policy, blank_timestep(policy.spec, count).view)
        self._choose = HostFunction(
            lambda *arguments: choose(policy, *arguments),
            (blank, np.zeros(shape, bool), np.zeros(shape, np.float32)),
            self._setup.xla,
        )
        self._context = first_context(policy, self._play.start().view)
        return False

    def _round(self, plan: Plan) -> tuple[_Played, np.ndarray | None]:
        if rejoined := self._play.resume():
            self._context = first_context(self._policy, self._play.timestep.view)
        ticks = []
        for explores, draws in zip(plan.explores, plan.draws, strict=True):
            timestep, move = self._context.timestep, self._choose(self._context, explores, draws)
            step = self._play.step(move.actions)
            self._context, rows = after(self._policy, self._context, move, step)
            ticks.append((rows, _Played(Outcomes.of(timestep.episode_start, step), move.values)))
            if not self._setup.on_step(timestep, move.memory, move.actions, step):
                break

        cut = self._play.pause()
        rows, played = tf.nest.map_structure(lambda *arrays: np.stack(arrays), *ticks)
        played.outcomes.mark_unattended(rejoined, cut)
        return played, self._learn(rows, plan).numpy() if len(ticks) == len(plan.places) else None

    def _graph(self, rows: Row, plan: Plan) -> Tensor:
        def recall(nothing: Any, time: Tensor) -> tuple[Any, Row, Any]:
            return nothing, tf.nest.map_structure(lambda tensor: tensor[time], rows), ()

        return self._loop(recall, (), plan)[2]
