"""One gradient step on a batch of transitions, with a target network."""

from collections.abc import Callable

import tensorflow as tf

from playloop.agents.contract import SavedState, Setup
from playloop.agents.graphs import compiled
from playloop.agents.host_function import HostFunction
from playloop.agents.off_policy.dqn import DQNSettings
from playloop.agents.off_policy.transitions.buffer import Transitions
from playloop.agents.optimizer import Optimizer
from playloop.models.inputs import Tensor
from playloop.models.policy import Policy

# From a batch, the online network and the target network to the named terms whose sum is minimised.
LossFunction = Callable[[Transitions, Policy, Policy], dict[str, Tensor]]


class Learner:
    """Build it within the strategy's scope."""

    def __init__(self, setup: Setup, settings: DQNSettings, loss: LossFunction) -> None:
        self._setup, self._loss, self._policy = setup, loss, setup.policy
        self._target: Policy = self._policy.twin()
        trainable = [variable for variable in self._policy.variables.values() if variable.trainable]
        self.optimizer = Optimizer(trainable, settings)
        # With small batches, the optimiser's many passes over the weights cost as much as the network
        # unless XLA fuses them. It can do so even where it would slow the convolutions.
        self._apply = compiled(
            lambda gradients: setup.strategy.run(self.optimizer.apply, (gradients,)), setup.compile_sampling
        )
        self.copy_target = compiled(lambda: self._target.copy_from(self._policy))

    def start(self, saved: SavedState, example: Transitions) -> None:
        """Compile for batches like `example`, and restore what `state` returned, if anything."""
        weights, unused = self._policy.get_weights(), self.optimizer.state()
        self._update = HostFunction(self._gradient_step, (example,), self._setup.xla)
        # Compiling has taken a step on the example.
        self._policy.set_weights(weights)
        self.optimizer.restore(saved.get("optimizer", unused))
        self._target.set_weights(saved.get("target", weights))
        self.copy_target.get_concrete_function()

    def update(self, batch: Transitions) -> dict[str, float]:
        """Learn from a batch, and return the diagnostics by chart tag."""
        return {tag: float(value) for tag, value in self._update(batch).items()}

    def state(self) -> SavedState:
        return {"optimizer": self.optimizer.state(), "target": self._target.get_weights()}

    def _gradient_step(self, batch: Transitions) -> dict[str, Tensor]:
        with tf.GradientTape() as tape:
            terms = self._loss(batch, self._policy, self._target)
            if self._policy.model.losses:
                terms["network"] = self._policy.penalty()
            total = sum(terms.values())
        gradients = tape.gradient(total, self.optimizer.variables, unconnected_gradients="zero")
        norm = self._apply(list(map(tf.convert_to_tensor, gradients)))
        return {f"loss/{name}": term for name, term in terms.items()} | {"optimizer/gradient_norm": norm}
