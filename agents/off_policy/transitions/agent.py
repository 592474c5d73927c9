"""The loop of a replay learner: store what was played, and make a gradient step whenever one is due.

A tick is one step of each of B games, and a round is T ticks.
"""

import logging
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import jax
import numpy as np

from playloop.agents import aiming, statistics
from playloop.agents.contract import Report, SavedState, Setup
from playloop.agents.off_policy.acting import blank_rows
from playloop.agents.off_policy.dqn import DQNSettings
from playloop.agents.off_policy.scales import Scales, divergence
from playloop.agents.off_policy.transitions.buffer import Buffer, Transitions
from playloop.agents.off_policy.transitions.demonstrated import Demonstrated
from playloop.agents.off_policy.transitions.learner import Learner, LossFunction
from playloop.agents.off_policy.transitions.play import Player, RealTimePlayer, Tick
from playloop.agents.off_policy.transitions.shifts import Shifter
from playloop.models.policy import Policy
from playloop.plugins.contract import HostGames

_STEPS_TO_JUDGE_MEMORY = 1000


@dataclass
class _Counts:
    """How far the run has come, as a checkpoint stores it."""

    steps: int = 0  # Over all games, valid or not.
    gradient_steps: int = 0
    steps_owed: int = 0  # Stored since the warm-up, and not yet answered by a gradient step.


class ReplayAgent:
    """An agent made from a loss on `Transitions`. Build it within the strategy's scope."""

    def __init__(self, setup: Setup, settings: DQNSettings, loss: LossFunction) -> None:
        self._setup, self._settings = setup, settings
        self._policy: Policy = setup.policy
        self.buffer = Buffer(blank_rows(self._policy, 1), setup.n_envs, settings.replay_size)
        self._demonstrated = Demonstrated(setup, settings) if settings.demonstrations else None
        self._learner = Learner(setup, settings, loss)
        self._scales, self._shifter = Scales(setup, settings.discount), Shifter(self._policy, settings.shift)
        self._is_real_time = isinstance(setup.game, HostGames) and setup.game.real_time
        self._player = (RealTimePlayer if self._is_real_time else Player)(setup, settings, self._policy)
        self._has_played = self._has_judged_memory = False

    def start(self, saved: SavedState | None) -> bool:
        saved = saved or {}
        self._counts = _Counts(**{name: int(saved["agent"][name]) for name in asdict(_Counts()) if saved})
        if saved and not self.buffer.restore(saved.get("replay", {})):
            logging.getLogger(__name__).warning(
                "That checkpoint holds no replay for this game, so an empty one warms up."
            )
            self._counts.steps_owed = 0
        self._scales.restore(saved.get("agent", {}))
        if self._demonstrated and not saved:
            self._demonstrated.read(self._scales.observe_recorded)
        elif self._demonstrated:
            # A run that found no reward may have been given its demonstrations only now.
            is_unpaid = self._scales.awaits_a_reward
            self._demonstrated.read(self._scales.observe_recorded_rewards if is_unpaid else None)
        if self._demonstrated:
            aiming.stop_aiming(self._policy)  # Play is not random, so an action may seem to move anything.
        self._shifter.note_statistics()
        rows, zeros = (
            blank_rows(self._policy, self._settings.batch_size),
            np.zeros(self._settings.batch_size, np.float32),
        )
        example = Transitions(
            rows.timestep, rows.actions, rows.rewards, zeros, rows.timestep, rows.actions, zeros
        )
        self._learner.start(saved, example)
        return self._player.start(saved.get("games", {}), self._counts.steps)

    def iterate(self, progress: float) -> Report:
        settings, counts = self._settings, self._counts
        random = np.random.default_rng([self._setup.seed, counts.steps, 1])
        rate = self._learner.optimizer.set_progress(progress)
        statistics.seed_noise(self._policy, random)
        if self._demonstrated and self._is_real_time:
            # A person may have taken over for a while.
            self._demonstrated.read(self._scales.observe_recorded)
        ticks: list[Tick] = []
        updates: list[dict[str, float]] = []
        while len(ticks) < settings.n_steps_per_batch and (not ticks or ticks[-1].goes_on):
            for tick in self._player.take(
                settings.n_steps_per_batch - len(ticks), wait=not self._update_is_due
            ):
                ticks.append(tick)
                self._store(tick)
            if self._update_is_due:
                updates.append(self._update(progress, random))

        report = self._report(ticks, updates, progress, random)
        self._player.follow()
        report.scalars["optimizer/learning_rate"] = rate
        return report

    def stop_playing(self) -> None:
        self._player.stop()

    def state(self) -> SavedState:
        counts = {name: np.array(count) for name, count in asdict(self._counts).items()}
        own = {
            "agent": counts | self._scales.state(),
            "replay": self.buffer.state(),
            "games": self._player.state(),
        }
        return own | self._learner.state()

    def pictures(self) -> Mapping[str, list[np.ndarray]]:
        return {}

    @property
    def _update_is_due(self) -> bool:
        return self._counts.steps_owed >= self._settings.update_wait

    @property
    def _is_warm(self) -> bool:
        return len(self.buffer) >= max(1, self._settings.warm_up)

    def _store(self, tick: Tick) -> None:
        self.buffer.add(tick.rows)
        self._counts.steps += len(tick.rows.valid)
        if self._is_warm or self._demonstrated:
            self._counts.steps_owed += int(tick.rows.valid.sum())
        if len(self.buffer) >= _STEPS_TO_JUDGE_MEMORY and not self._has_judged_memory:
            self._has_judged_memory = True
            self.buffer.require_room_to_fill()

    def _update(self, progress: float, random: np.random.Generator) -> dict[str, float]:
        settings, counts = self._settings, self._counts
        if counts.gradient_steps % max(1, settings.target_update_wait // settings.update_wait) == 0:
            self._learner.copy_target()
        counts.steps_owed -= settings.update_wait
        counts.gradient_steps += 1
        batch = self._batch(progress, random)
        timestep, next_timestep = (
            self._shifter(own, random) for own in (batch.timestep, batch.next_timestep)
        )
        return self._learner.update(batch._replace(timestep=timestep, next_timestep=next_timestep))

    def _batch(self, progress: float, random: np.random.Generator) -> Transitions:
        """During the warm-up, demonstrations fill the whole batch. The pull toward their actions fades."""
        settings, count = self._settings, self._settings.batch_size
        if not self._demonstrated:
            return self.buffer.sample(count, random, settings.n_step, settings.discount)
        count -= math.ceil(settings.demonstration_share * count)
        own = (
            self.buffer.sample(count, random, settings.n_step, settings.discount)
            if count and self._is_warm
            else None
        )
        return self._demonstrated.mixed_with(own, max(0.0, 1 - progress), random)

    def _report(
        self, ticks: list[Tick], updates: list[dict[str, float]], progress: float, random: np.random.Generator
    ) -> Report:
        """Also takes the round into the statistics, once it is known to be finite."""
        rows, outcomes, values, _ = jax.tree.map(lambda *arrays: np.stack(arrays), *ticks)
        values = values[outcomes.valid]
        scalars = {
            tag: float(np.mean([own[tag] for own in updates])) for tag in (updates[0] if updates else ())
        }
        floats = [array for array in rows.timestep.view.observation.values() if array.dtype.kind == "f"]
        numbers = *floats, outcomes.terms[outcomes.valid], values, list(scalars.values())
        if not all(np.isfinite(array).all() for array in numbers):
            raise divergence(self._policy.spec, rows, outcomes, values)
        is_whole = len(ticks) == self._settings.n_steps_per_batch
        self._scales.observe_rewards(outcomes)
        if is_whole:
            self._scales.observe_views(rows)
            self._shifter.note_statistics()
            if aiming.count_rollout(self._policy, progress):
                played = rows.timestep, rows.actions, rows.valid
                aiming.aim_foci(self._policy, self._setup.strategy, played, random)

        scalars |= {
            "policy/epsilon": float(self._settings.epsilon_at(self._counts.steps)),
            "count/gradient_steps": self._counts.gradient_steps,
        }
        scalars |= {"value/q": float(values.mean())} if values.size else {}
        compiled, self._has_played = not self._has_played, True
        return Report(outcomes, is_whole, compiled, scalars, {"value/estimate": values})
