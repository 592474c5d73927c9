"""Adam under a distribution strategy, with its schedule."""

import keras
import numpy as np
import tensorflow as tf

from playloop.agents.replicas import global_sum
from playloop.agents.settings import OptimizerSettings
from playloop.models.inputs import Tensor


def scheduled(shape: str, progress: float, final_share: float = 0.0) -> float:
    """The share of its first value that a scheduled setting has, as `progress` goes from 0 to 1."""
    done = {"constant": 0.0, "linear": min(progress, 1.0), "step": float(progress >= 1)}[shape]
    return 1 + done * (final_share - 1)


class Optimizer:
    """Build it within the strategy's scope."""

    def __init__(self, variables: list[keras.Variable], settings: OptimizerSettings) -> None:
        self.variables, self._settings = variables, settings
        self._adam = keras.optimizers.Adam(
            settings.learning_rate, settings.adam_beta1, settings.adam_beta2, settings.adam_epsilon
        )
        self._adam.build(variables)

    def set_progress(self, progress: float) -> float:
        """Move along the schedule, and return the learning rate there."""
        settings = self._settings
        share = scheduled(settings.learning_rate_schedule, progress, settings.final_learning_rate_share)
        self._adam.learning_rate = rate = settings.learning_rate * share
        return rate

    def apply(self, gradients: list[Tensor]) -> Tensor:
        """Inside `strategy.run`: step along the sum of the replicas' gradients, and return its norm."""
        # Keras would clip each replica's own gradient, so the sum is taken and clipped here.
        gradients = global_sum(gradients)
        norm = tf.linalg.global_norm(gradients)
        limit = self._settings.max_gradient_norm
        scale = 1.0 if limit is None else limit / tf.maximum(norm, limit)
        # Keras sums over the replicas once more.
        scale /= tf.distribute.get_replica_context().num_replicas_in_sync
        self._adam.apply([gradient * scale for gradient in gradients], self.variables)
        return norm

    def state(self) -> dict[str, np.ndarray]:
        return {str(index): variable.numpy() for index, variable in enumerate(self._adam.variables)}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        for index, variable in enumerate(self._adam.variables):
            variable.assign(state[str(index)])
