"""The loop that A2C and PPO share: collect, estimate advantages, learn, report."""

import logging
import math
from collections.abc import Mapping, Sequence
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from playloop.agents import aiming, replicas
from playloop.agents.contract import DivergedError, Outcomes, Report, SavedState, Setup
from playloop.agents.imitation.fine_tuning import FineTuning
from playloop.agents.levels.curriculum import Curriculum
from playloop.agents.on_policy.advantages import explained_variance
from playloop.agents.on_policy.batch import LossFunction, by_channel, checked
from playloop.agents.on_policy.learner import Learner
from playloop.agents.on_policy.novelty import Novelty
from playloop.agents.on_policy.rollouts import HostCollector, JaxCollector, Rollout
from playloop.agents.on_policy.settings import OnPolicySettings
from playloop.models.inputs import Tensor
from playloop.models.normalizers import Moments
from playloop.plugins.contract import JaxGame


class OnPolicyAgent:
    """An agent made from a loss: a function from a `Batch` and the policy's `Prediction` for it to a `Loss`.

    `layers` are built Keras layers that only the loss uses. They are trained and saved with the run.
    With `keep_behaviour`, each batch also holds the distributions that its actions were drawn from.
    """

    def __init__(
        self,
        setup: Setup,
        settings: OnPolicySettings,
        loss: LossFunction,
        layers: Sequence[keras.Layer] = (),
        keep_behaviour: bool = False,
    ) -> None:
        self._setup, self._settings = setup, settings
        collector = JaxCollector if isinstance(setup.game, JaxGame) else HostCollector
        self.collector = collector(setup, settings.n_steps_per_batch)
        self._tuning = FineTuning(setup, settings) if settings.demonstrations else None
        loss = self._tuning.pulled(checked(loss)) if self._tuning else checked(loss)
        self.learner = Learner(setup, settings, loss, layers, keep_behaviour)
        self._novelty = Novelty(setup.policy.spec, settings.novelty_bonus, settings.discount)
        self._curriculum = None
        if settings.curriculum != "none":
            self._curriculum = Curriculum(setup.game, settings, setup.n_envs)
        self._rollouts = 0
        self._has_played = self._has_learnt = False

    def start(self, saved: SavedState | None) -> bool:
        saved = saved or {}
        if saved:
            self._rollouts = int(saved["agent"]["rollouts"])
            self.learner.restore(saved)
            self._novelty.restore(saved.get("novelty", {}))
        if self._tuning:
            self._tuning.start(saved)
        return self._is_cloning or self._start_games(saved)

    def _start_games(self, saved: SavedState) -> bool:
        curriculum, levels = self._curriculum, None
        if curriculum:
            if saved and "levels" not in saved:
                logging.getLogger(__name__).warning(
                    "That checkpoint holds no level buffer, so an empty one starts."
                )
            curriculum.restore(saved.get("levels", {}))
            if not curriculum.within_cycle:
                return bool(saved.get("levels"))
            levels = curriculum.levels
        # Counting rollouts into the seed keeps a run that cannot restore its games from replaying them.
        self.collector.start(self._setup.seed + 2**32 * self._rollouts, levels)
        return self.collector.restore(saved.get("games", {}))

    def iterate(self, progress: float) -> Report:
        if self._tuning and self._tuning.is_cloning:
            report = self._tuning.clone()
            if not self._tuning.is_cloning:
                self._start_games({})
            return report
        # All randomness follows from the seed and this count, so there is no random state to save.
        random = np.random.default_rng([self._setup.seed, self._rollouts])
        curriculum = self._curriculum
        if curriculum and not curriculum.within_cycle:
            curriculum.begin_cycle(random)
            self.collector.start(int(random.integers(2**62)), curriculum.levels)
        learns = curriculum.learns if curriculum else True

        with tf.profiler.experimental.Trace("playloop/collect"):
            rollout = self.collector.collect(random)
        self._rollouts += 1
        outcomes, values = replicas.join(
            self._setup.strategy, (rollout.steps.outcomes, rollout.steps.values), 1
        )
        if len(values) < self._settings.n_steps_per_batch:
            return Report(outcomes, ends_update=False)
        report = Report(outcomes, compiled=not self._has_played or (learns and not self._has_learnt))
        self._has_played, self._has_learnt = True, self._has_learnt or learns

        rollout = self._tuning.annotated(rollout) if self._tuning else rollout
        shared_advantages = self.learner.advantages(rollout, self._bonus(rollout, outcomes, random))
        advantages = replicas.join(self._setup.strategy, shared_advantages, 1)
        if not np.isfinite(advantages).all():
            raise DivergedError(self._blame(rollout, {}))
        if learns and outcomes.valid.any():
            targets = (values + advantages)[outcomes.valid]
            if popart := self._setup.policy.popart:
                popart.observe(Moments.of(targets))
            with tf.profiler.experimental.Trace("playloop/learn"):
                update = partial(self._tuning.update, self.learner) if self._tuning else self.learner.update
                report.scalars = update(rollout, shared_advantages, progress, random)
            if not all(map(math.isfinite, report.scalars.values())):
                raise DivergedError(self._blame(rollout, report.scalars))
            self._keep_exploring(progress)
            self._aim_foci(rollout, progress, random)
            explained = explained_variance(values[outcomes.valid], targets)
            by_tag = by_channel(self._setup.policy.spec, "value/explained_variance", explained)
            report.scalars |= {tag: float(share) for tag, share in by_tag.items() if np.isfinite(share)}
            if self._settings.novelty_bonus:
                report.scalars["policy/novelty_bonus_left"] = self._novelty.share

        report.histograms = {
            "value/estimate": values[outcomes.valid],
            "value/advantage": advantages[outcomes.valid],
        }
        if curriculum:
            rewards = outcomes.terms @ self._setup.policy.spec.reward_matrix
            curriculum.observe(report, rewards, values, advantages)
        return report

    def state(self) -> SavedState:
        state = {"agent": {"rollouts": np.array(self._rollouts)}} | self.learner.state()
        state["novelty"] = self._novelty.state()
        state |= self._tuning.state() if self._tuning else {}
        if self._is_cloning:
            return state
        if self._curriculum:
            state["levels"] = self._curriculum.state()
        if not self._curriculum or self._curriculum.within_cycle:
            state["games"] = self.collector.state()
        return state

    def pictures(self) -> Mapping[str, list[np.ndarray]]:
        return self._curriculum.pictures() if self._curriculum else {}

    def _keep_exploring(self, progress: float) -> None:
        """Keep continuous actions noisy. A game that charges for force would otherwise end exploration early."""
        if (least := self._settings.least_deviation * (1 - 2 * progress)) > 0:
            for variable in self._setup.policy.log_deviations:
                variable.assign(np.maximum(variable.numpy(), math.log(least)))

    def _aim_foci(self, rollout: Rollout, progress: float, random: np.random.Generator) -> None:
        policy, strategy, steps = self._setup.policy, self._setup.strategy, rollout.steps
        if aiming.count_rollout(policy, progress):
            played = replicas.join(strategy, (steps.timestep, steps.actions, steps.outcomes.valid), 1)
            aiming.aim_foci(policy, strategy, played, random)

    def _bonus(self, rollout: Rollout, outcomes: Outcomes, random: np.random.Generator) -> Tensor | None:
        strategy, steps = self._setup.strategy, rollout.steps
        if not (
            self._novelty.share and outcomes.valid.any() and np.isfinite(outcomes.terms[outcomes.valid]).all()
        ):
            return None
        actions, observation = replicas.join(strategy, (steps.actions, steps.timestep.view.observation), 1)
        return replicas.split(strategy, self._novelty.bonus(outcomes, actions, observation, random), 1)

    @property
    def _is_cloning(self) -> bool:
        """The games start only afterwards."""
        return self._tuning is not None and self._tuning.is_cloning

    def _blame(self, rollout: Rollout, diagnostics: dict[str, float]) -> str:
        """Name the earliest thing that was not finite, from the game's numbers to the gradient."""
        steps = replicas.join(self._setup.strategy, rollout.steps, 1)
        terms = steps.outcomes.terms[steps.outcomes.valid].T
        from_game = {
            f"observation {name!r}": array for name, array in steps.timestep.view.observation.items()
        }
        from_game |= {
            f"reward term {name!r}": terms[i] for i, name in enumerate(self._setup.policy.spec.terms)
        }
        for source, array in from_game.items():
            if not np.isfinite(array).all():
                return f"The game's {source} is not finite. Mend the game."
        # The total goes last, so that the part to blame is named.
        tags = sorted(diagnostics, key=lambda tag: (not tag.startswith("loss/"), tag == "loss/total"))
        learnt = {"value estimate": steps.values} | {tag: np.array(diagnostics[tag]) for tag in tags}
        source = next((name for name, array in learnt.items() if not np.isfinite(array).all()), "advantage")
        return f"Learning diverged: {source} is not finite. Lower --learning_rate or the size of the rewards."
