"""A Keras optimiser under a distribution strategy, with its schedule."""

import inspect

import keras
import numpy as np
import tensorflow as tf

from playloop.agents.optimizer_settings import OPTIMIZERS, OptimizerSettings
from playloop.agents.replicas import global_sum
from playloop.models.inputs import Tensor
from playloop.plugins.errors import UserError, unknown

# Keras's own clipping, averaging and accumulation do not cover the whole batch of several replicas.
_NOT_OPTIONS = {"name", "kwargs", "clipnorm", "clipvalue", "global_clipnorm", "loss_scale_factor"}
_NOT_OPTIONS |= {"use_ema", "ema_momentum", "ema_overwrite_frequency", "gradient_accumulation_steps"}


def scheduled(shape: str, progress: float, final_share: float = 0.0) -> float:
    """The share of its first value that a scheduled setting has, as `progress` goes from 0 to 1."""
    done = {"constant": 0.0, "linear": min(progress, 1.0), "step": float(progress >= 1)}[shape]
    return 1 + done * (final_share - 1)


class Optimizer:
    """Steps some variables along their gradients. Build it within the strategy's scope."""

    def __init__(self, variables: list[keras.Variable], settings: OptimizerSettings) -> None:
        self.variables, self._settings = variables, settings
        self.rate_share = 1.0  # Of the scheduled rate, from the next `set_progress` on.
        self._keras = _keras_optimizer(settings)
        self._keras.build(variables)
        # `apply` has to sum the replicas' gradients before it clips them, and Keras has no public way to
        # skip its own sum afterwards.
        self._keras._all_reduce_sum_gradients = lambda pairs: pairs

    def set_progress(self, progress: float) -> float:
        """Move along the schedule, and return the learning rate there."""
        settings = self._settings
        share = scheduled(settings.learning_rate_schedule, progress, settings.final_learning_rate_share)
        self._keras.learning_rate = rate = settings.learning_rate * share * self.rate_share
        return rate

    def gradients(self, tape: tf.GradientTape, loss: Tensor) -> list[Tensor]:
        """One dense gradient for each variable, which is zero for those that the loss does not use."""
        found = tape.gradient(loss, self.variables)
        return [
            tf.zeros(variable.shape, variable.dtype) if gradient is None else tf.convert_to_tensor(gradient)
            for gradient, variable in zip(found, self.variables, strict=True)
        ]

    def apply(self, gradients: list[Tensor]) -> Tensor:
        """Inside `strategy.run`: step along the sum of the replicas' gradients, and return its norm."""
        # Keras would clip each replica's own gradient, so the sum is taken and clipped here.
        gradients = global_sum(gradients)
        norm = tf.linalg.global_norm(gradients)
        limit = self._settings.max_gradient_norm
        scale = 1.0 if limit is None else limit / tf.maximum(norm, limit)
        self._keras.apply([gradient * scale for gradient in gradients], self.variables)
        return norm

    def state(self) -> dict[str, np.ndarray]:
        return {str(index): variable.numpy() for index, variable in enumerate(self._keras.variables)}

    def fits(self, state: dict[str, np.ndarray]) -> bool:
        shapes = {str(index): tuple(variable.shape) for index, variable in enumerate(self._keras.variables)}
        return shapes == {name: array.shape for name, array in state.items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        if not self.fits(state):
            raise UserError(
                "The run's optimiser kept other statistics than these settings need. "
                "Continue with its own optimiser settings, or start a new run with --init_from."
            )
        for index, variable in enumerate(self._keras.variables):
            variable.assign(state[str(index)])


def _keras_optimizer(settings: OptimizerSettings) -> keras.Optimizer:
    kind = getattr(keras.optimizers, OPTIMIZERS[settings.optimizer].keras_name)
    options = [name for name in inspect.signature(kind).parameters if name not in _NOT_OPTIONS]
    for name in settings.optimizer_options:
        if name not in options:
            raise unknown(f"option of {settings.optimizer}", name, options)
    try:
        return kind(**settings.keras_arguments)
    except ValueError as error:
        raise UserError(f"Keras refuses these settings of {settings.optimizer}: {error}") from None
