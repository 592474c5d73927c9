"""Take an on-policy agent from demonstrations to better than them, in three phases.

1. Clone the demonstrations.
2. Play the clone, while only the critic learns. An untrained critic's advantages would undo the cloning.
3. Learn from rewards, with a step size that rises from 0 and a pull toward the clone that fades
   (Baker et al. 2022, "Video PreTraining"; Ramrakhya et al. 2023, "PIRLNav").

Axes: T steps, B games, S numbers of recurrent state.
"""

import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING

import keras
import numpy as np
import tensorflow as tf

from playloop.agents import replicas
from playloop.agents.contract import Report, SavedState, Setup
from playloop.agents.graphs import compiled, merge_time
from playloop.agents.imitation.cloner import Cloner
from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.agents.imitation.settings import FINAL_CLONING_SHARE
from playloop.agents.on_policy import losses
from playloop.agents.on_policy.batch import Batch, Loss, LossFunction
from playloop.agents.on_policy.learner import Learner
from playloop.agents.on_policy.rollouts import Rollout
from playloop.agents.optimizer_settings import OptimizerSettings
from playloop.models.distributions import Heads
from playloop.models.inputs import Tensor
from playloop.models.policy import Policy, Prediction
from playloop.plugins.contract import Arrays, HostGames
from playloop.plugins.errors import UserError

if TYPE_CHECKING:
    from playloop.agents.on_policy.settings import OnPolicySettings

logger = logging.getLogger(__name__)

_CLONING_ROUND = 8192  # Recorded steps between reports.
_WARM_UP_LIMITS = (10, 60)  # Updates.
_RISE_UPDATES = 10
# The observations' statistics weigh as much as this many rollouts, since moving them fast would change the clone.
_STATISTICS_INERTIA = 500


class FineTuning:
    """What an `OnPolicyAgent` does differently when it has demonstrations. Build it within the strategy's scope."""

    def __init__(self, setup: Setup, settings: "OnPolicySettings") -> None:
        self._setup, self._settings, self._strategy = setup, settings, setup.strategy
        self._policy: Policy = setup.policy
        self._clone = self._policy.twin()
        schedule = OptimizerSettings(
            learning_rate=settings.clone_learning_rate,
            learning_rate_schedule="linear",
            final_learning_rate_share=FINAL_CLONING_SHARE,
        )
        self._cloner = Cloner(setup, settings, schedule)
        self._critic = Learner(setup, settings, _value_loss, only=_critic_variables(self._policy))
        self._fade = keras.Variable(1.0, dtype="float32", trainable=False)
        self._consult = compiled(lambda *arguments: self._strategy.run(self._clones_choices, arguments))
        self._demonstrations: Demonstrations | None = None
        self.is_cloning = True
        self._updates = self._warm_up = self._episodes = 0

    def start(self, saved: SavedState) -> None:
        if saved and "fine_tuning" not in saved:
            raise UserError(
                "That run began without --demonstrations, and cloning them now would undo what it has learnt. "
                "Leave them out, or start a new run with --init_from."
            )
        self._memory = replicas.split(self._strategy, self._clone.first_memory(self._setup.n_envs))
        if saved and "clone" in saved:
            self._restore(saved)
        path = self._settings.demonstrations
        assert path
        if self.is_cloning or (self._may_be_corrected and Path(path).exists()):
            self._demonstrations = Demonstrations(path, self._setup.game, needs_rewards=False)
            self._cloner.start(self._demonstrations, saved)
        if self.is_cloning and not self._settings.clone_steps:
            self._end_cloning()

    def clone(self) -> Report:
        """One round of the first phase. Its steps do not count toward the run's budget."""
        cloner, most = self._cloner, self._settings.clone_steps
        report = cloner.learn(min(_CLONING_ROUND, most - cloner.progress.steps), cloner.progress.steps / most)
        report.recorded_steps, report.ends_update = 0, False
        if cloner.progress.steps >= most and not cloner.progress.finished:
            report.scalars |= cloner.finish()
        if cloner.progress.finished:
            self._end_cloning()
        return report

    def pulled(self, loss: LossFunction) -> LossFunction:
        """`loss`, plus KL(clone, policy). Its entropy bonus, which would blur the clone, grows as that pull fades."""

        def with_pull(batch: Batch, prediction: Prediction) -> Loss:
            own, fade = loss(batch, prediction), tf.convert_to_tensor(self._fade)
            clone = Heads(self._policy.spec, batch.extras["parameters"], batch.extras["masks"])
            weights = {
                "clone_kl": self._settings.clone_pull * fade,
                "entropy": own.weights.get("entropy", 1.0) * (1 - fade),
            }
            terms = {"clone_kl": batch.mean_by_head(clone.kl(prediction.heads))}
            return Loss({**own.terms, **terms}, {**own.weights, **weights}, own.charts)

        return with_pull

    def annotated(self, rollout: Rollout) -> Rollout:
        """With the clone's own distributions for its steps. The clone keeps a memory of its own."""
        extras, self._memory = self._consult(rollout, self._memory)
        return rollout._replace(extras=extras)

    def update(
        self,
        learner: Learner,
        rollout: Rollout,
        advantages: Tensor,
        progress: float,
        random: np.random.Generator,
    ) -> dict[str, float]:
        """One update of the second phase, or one of the third by the agent's own `learner`."""
        settings, tuned = self._settings, self._updates - self._warm_up
        fade = 0.5 ** (max(tuned, 0) / settings.clone_pull_half_life)
        self._fade.assign(fade)
        learner.optimizer.rate_share = settings.fine_tuning_rate_share * min(1, (tuned + 1) / _RISE_UPDATES)
        if tuned == 0:
            logger.warning("The critic is warm. Fine-tuning the policy.")
        scalars = (self._critic if tuned < 0 else learner).update(rollout, advantages, progress, random)
        self._updates += 1
        self._take_corrections()
        return scalars | {"policy/clone_pull": settings.clone_pull * fade}

    def state(self) -> SavedState:
        counts = {"updates": self._updates, "warm_up": self._warm_up, "episodes": self._episodes}
        own = {name: np.array(count) for name, count in counts.items()}
        state = {"fine_tuning": own | {"memory": replicas.join(self._strategy, self._memory)}}
        if self.is_cloning:
            return state | self._cloner.state()
        return state | {
            "clone": self._clone.get_weights(),
            "critic_optimizer": self._critic.optimizer.state(),
        }

    @property
    def _may_be_corrected(self) -> bool:
        """Whether a person could take over from the agent, which adds to the demonstrations."""
        game = self._setup.game
        return isinstance(game, HostGames) and game.real_time and replicas.count_machines(self._strategy) == 1

    def _restore(self, saved: SavedState) -> None:
        own, self.is_cloning = saved["fine_tuning"], False
        self._updates, self._warm_up, self._episodes = (
            int(own[name]) for name in ("updates", "warm_up", "episodes")
        )
        self._clone.set_weights(saved["clone"])
        self._critic.optimizer.restore(saved["critic_optimizer"])
        if len(own["memory"]) == self._setup.n_envs:
            self._memory = replicas.split(self._strategy, own["memory"])

    def _end_cloning(self) -> None:
        assert self._demonstrations
        settings, rollout_steps = self._settings, self._setup.n_envs * self._settings.n_steps_per_batch
        for layer in self._policy.standardizers.values():
            if count := layer.moments.count:
                layer.count.assign(max(count, _STATISTICS_INERTIA * rollout_steps))
        self._clone.set_weights(self._policy.get_weights())
        self._cloner.release()
        self.is_cloning, self._episodes = False, len(self._demonstrations)
        episode = np.median([entry.steps for entry in self._demonstrations.entries])
        usual = int(np.clip(math.ceil(episode / settings.n_steps_per_batch), *_WARM_UP_LIMITS))
        self._warm_up = usual if settings.critic_warm_up is None else settings.critic_warm_up
        logger.warning(
            f"Playing the clone. For its first {self._warm_up * rollout_steps:,} steps only the critic learns."
        )

    def _take_corrections(self) -> None:
        """Teach new episodes to the policy, and to the clone so that the pull does not undo them."""
        if not (self._demonstrations and self._may_be_corrected):
            return
        self._demonstrations.refresh()
        if added := range(self._episodes, len(self._demonstrations)):
            # The cloner is bound to the policy's variables, so the clone's weights borrow them first.
            own = self._policy.get_weights()
            self._policy.set_weights(self._clone.get_weights())
            self._cloner.correct(added)
            self._clone.set_weights(self._policy.get_weights())
            self._policy.set_weights(own)
            self._cloner.correct(added)
        self._episodes = len(self._demonstrations)

    def _clones_choices(self, rollout: Rollout, memory: Tensor) -> tuple[Arrays, Tensor]:
        timestep = rollout.steps.timestep
        merged, given = tf.nest.map_structure(merge_time, (timestep, rollout.steps.actions))
        outputs = self._clone.outputs(merged, memory, given=given)
        parameters = {
            name: tf.reshape(each, [*timestep.episode_start.shape, -1])
            for name, each in outputs.parameters.items()
        }
        return {"parameters": parameters, "masks": timestep.view.masks}, outputs.memory


def _value_loss(batch: Batch, prediction: Prediction) -> Loss:
    return Loss({"value": batch.mean(losses.value_loss(prediction.values, batch.targets))})


def _critic_variables(policy: Policy) -> list[keras.Variable]:
    """Those that no action depends on."""
    of_actions = set(map(id, keras.Model(policy.model.input, policy.model.output["logits"]).weights))
    return [variable for variable in policy.variables.values() if id(variable) not in of_actions]
