"""Play a batch of games for a replay, in turn with learning or beside it. Axes: B games, H heads, C channels."""

import contextlib
import queue
import sys
import threading
from typing import Any, NamedTuple

import jax
import numpy as np

from playloop.agents.actor import HostPlay
from playloop.agents.contract import Outcomes, Setup
from playloop.agents.graphs import compiled
from playloop.agents.host_function import HostFunction
from playloop.agents.off_policy import acting
from playloop.agents.off_policy.dqn import DQNSettings
from playloop.agents.spells import Spells
from playloop.models.policy import Policy
from playloop.models.timestep import blank_timestep
from playloop.plugins.contract import Array, HostGames, JaxGame
from playloop.plugins.jax.batch import JaxGames

_POLL_SECONDS = 0.2  # Waits are this short so that Ctrl-C is heard on every system.
_STOP_SECONDS = 10.0  # A game that is restarting can keep its step for longer. Closing it ends that step.
# The playing thread asks for Python's lock many times in a step, and by default waits up to 5 ms each time.
_SWITCH_SECONDS = 0.0005


class Tick(NamedTuple):
    """One step of every game."""

    rows: acting.Row
    outcomes: Outcomes
    values: Array  # [B, C] The Q-values of the actions taken.
    goes_on: bool  # False if the trainer wants the round to end here.


class Player:
    """Plays games that wait for it, one tick whenever the learner has nothing to do."""

    def __init__(self, setup: Setup, settings: DQNSettings, policy: Policy) -> None:
        self._setup, self._settings, self._policy = setup, settings, policy
        games = JaxGames(setup.game, setup.n_envs, 0) if isinstance(setup.game, JaxGame) else setup.game
        assert isinstance(games, HostGames)
        self._play, self._memory = HostPlay(games), policy.first_memory(setup.n_envs)
        self._jax_games = games if isinstance(games, JaxGames) and games is not setup.game else None

    def start(self, saved: dict[str, np.ndarray], steps: int) -> bool:
        """Start the games after `steps` steps in all. Returns whether the saved episodes go on."""
        setup, policy = self._setup, self._policy
        self._steps, self._spells = steps, Spells.ended((setup.n_envs, len(policy.spec.heads)))
        # Compile first: games that run by the clock would not wait for it.
        examples = blank_timestep(policy.spec, setup.n_envs), self._memory, *self._spells[1:]
        self._choose = HostFunction(lambda *arguments: acting.choose(policy, *arguments), examples, setup.xla)
        if self._jax_games:
            # Counting steps into the seed keeps a run that cannot restore its games from replaying them.
            self._jax_games.reseed(setup.seed + 2**32 * steps)
        self._play.start()
        return self._restore(saved)

    def take(self, most: int, wait: bool) -> list[Tick]:
        """Up to `most` ticks that have been played. There may be none, unless the caller can `wait`."""
        return [self._tick()] if wait else []

    def follow(self) -> None:
        """Play with the latest weights from now on."""

    def stop(self) -> None:
        """Play no more until ticks are next asked for."""

    def state(self) -> dict[str, np.ndarray]:
        return {str(index): np.asarray(leaf) for index, leaf in enumerate(jax.tree.leaves(self._playing()))}

    def _tick(self) -> Tick:
        settings, timestep = self._settings, self._play.timestep
        # All randomness follows from the seed and this count, so there is no random state to save.
        random = np.random.default_rng([self._setup.seed, self._steps, 0])
        self._spells = self._spells.next(
            float(settings.epsilon_at(self._steps)), settings.exploration_hold, random
        )
        move = self._decide()
        step = self._play.step(move.actions)
        self._steps += self._setup.n_envs
        goes_on = bool(self._jax_games) or self._setup.on_step(timestep, move.memory, move.actions, step)
        rows = acting.rows_of(self._policy.spec, timestep, move, step)
        rows = acting.ended_by(settings.terminal_terms, self._policy.spec, rows, step.terms)
        return Tick(rows, Outcomes.of(timestep.episode_start, step), move.values, goes_on)

    def _decide(self) -> acting.Move:
        return self._choose(self._play.timestep, self._memory, self._spells.explores, self._spells.draws)

    def _playing(self) -> Any:
        """What a JAX game needs to go on with its episodes. Other games cannot."""
        return (self._jax_games.state, self._play.timestep, self._spells) if self._jax_games else ()

    def _restore(self, saved: dict[str, np.ndarray]) -> bool:
        ours, structure = jax.tree.flatten(self._playing())
        layouts = [[(leaf.shape, leaf.dtype) for leaf in leaves] for leaves in (ours, saved.values())]
        if not self._jax_games or layouts[0] != layouts[1]:
            return False
        self._jax_games.state, self._play.timestep, self._spells = structure.unflatten(saved.values())
        return True


class RealTimePlayer(Player):
    """Plays on a thread of its own, so that neither learning nor saving ever holds up a decision.

    It has its own copy of the network, because a gradient step may lock the weights that it changes.
    """

    def __init__(self, setup: Setup, settings: DQNSettings, policy: Policy) -> None:
        super().__init__(setup, settings, twin := policy.twin())
        self._copy_weights, self._weights_lock = compiled(lambda: twin.copy_from(policy)), threading.Lock()
        self._played: queue.SimpleQueue[Tick | BaseException] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._stopping, self._has_rested = threading.Event(), False

    def start(self, saved: dict[str, np.ndarray], steps: int) -> bool:
        self.follow()
        return super().start(saved, steps)

    def take(self, most: int, wait: bool) -> list[Tick]:
        if not self._thread or (self._stopping.is_set() and not self._thread.is_alive()):
            self._stopping.clear()
            self._thread = threading.Thread(target=self._play_on, name="playloop-player", daemon=True)
            self._thread.start()
        ticks: list[Tick] = []
        with contextlib.suppress(queue.Empty):
            while len(ticks) < most:
                played = self._played.get(block=wait and not ticks, timeout=_POLL_SECONDS)
                if isinstance(played, BaseException):
                    raise played
                ticks.append(played)
        return ticks

    def follow(self) -> None:
        with self._weights_lock:
            self._copy_weights()

    def stop(self) -> None:
        if self._thread:
            self._stopping.set()
            self._thread.join(_STOP_SECONDS)
            self._has_rested = True

    def _play_on(self) -> None:
        usual_seconds = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            while not self._stopping.is_set():
                has_rested, self._has_rested = self._has_rested, False
                tick = self._tick()
                if has_rested:  # The game ran on meanwhile, so this step's action answered an old view.
                    tick = tick._replace(rows=tick.rows._replace(valid=np.zeros_like(tick.rows.valid)))
                self._played.put(tick)
        except BaseException as error:
            self._stopping.set()
            self._played.put(error)
        finally:
            sys.setswitchinterval(usual_seconds)

    def _decide(self) -> acting.Move:
        with self._weights_lock:
            return super()._decide()
