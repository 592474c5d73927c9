"""A Keras model from what a game shows to action probabilities and values, or to Q-values.

Axes: T steps, B games, A actions of one head, C reward channels, S numbers of recurrent state.
"""

import functools
import inspect
import math
import re
from collections import Counter
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from playloop.models.assembly import Assembly
from playloop.models.distributions import Heads
from playloop.models.heads import WithDeviation
from playloop.models.inputs import Tensor
from playloop.models.networks.foci import FocusScorer
from playloop.models.q_network import best_actions, channel_values
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import Timestep
from playloop.plugins.contract import Array, Arrays
from playloop.plugins.errors import UserError
from playloop.plugins.specs import GameSpec

_DTYPE_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16"}
# These take Keras's `training` argument, but only pass it on or ignore it.
_ALIKE_IN_TRAINING = (keras.Model, keras.layers.Dense, keras.layers.GRUCell, keras.layers.LSTMCell)
_CONVOLUTIONS = (
    *(keras.layers.Conv1D, keras.layers.Conv2D, keras.layers.Conv3D),
    *(keras.layers.Conv2DTranspose, keras.layers.DepthwiseConv2D, keras.layers.SeparableConv2D),
)


class Outputs(NamedTuple):
    """What the network gives, as plain tensors."""

    parameters: Arrays  # For each head: `[..., A]` logits or Q-values, or a Gaussian's parameters.
    values: Tensor  # [..., C]
    memory: Tensor  # [B, S], after the last step.
    features: Tensor  # [..., width]: what the heads read.


class Prediction(NamedTuple):
    """What the policy makes of some steps."""

    heads: Heads  # Each head's distribution, under the game's masks.
    values: Tensor  # [..., C]
    memory: Tensor  # [B, S], after the last step.
    features: Tensor  # [..., width]: what the heads read, for a loss with layers of its own.


class Decision(NamedTuple):
    """The actions chosen for one step of B games, and what learning needs to know of that choice."""

    actions: Arrays  # [B, ...] for each head.
    log_probs: Array  # [B, C]
    values: Array  # [B, C]
    memory: Array  # [B, S]


class Policy:
    """Builds the network that `settings` names for a game's specs, and runs it.

    A `q_network` gives a value for each action of each head. As a policy it is greedy: the best
    legal actions are certain, and their value is the state's.
    """

    def __init__(
        self, spec: GameSpec, settings: NetworkSettings, precision: str = "float32", q_network: bool = False
    ) -> None:
        self.spec, self.q_network = spec, q_network
        self.settings, self._precision = settings, precision
        outer = keras.config.dtype_policy()
        keras.config.set_dtype_policy(_DTYPE_POLICIES[precision])
        try:
            built = Assembly(spec, settings, q_network)
        finally:
            keras.config.set_dtype_policy(outer)
        self.model, self.standardizers, self.popart = built.model, built.standardizers, built.popart
        self.return_scale = built.return_scale  # What a Q-network has in place of `popart`.
        self.memory_size = built.memory.state_size if built.memory else 0
        # The heads whose choices the network is told, with --condition_arguments.
        self.leaders = [name for index, name in enumerate(spec.heads) if f"given_{index}" in self.model.input]
        # The learnt state that episodes start from, if any.
        self.first_state = built.memory.first_state if built.memory else None
        layers = self.model._flatten_layers()  # Keras has no public list of nested layers.
        self.has_training_mode = any(map(_has_training_mode, layers))
        self.convolves = any(isinstance(layer, _CONVOLUTIONS) for layer in layers)

    def predict(self, timestep: Timestep, memory: Tensor, given: Arrays | None = None) -> Prediction:
        """For `[B]` timesteps, or for `[T * B]` with time first. `memory` is from before the first step.

        With `--condition_arguments`, arguments answer the actions `given`, or else the likeliest ones.
        """
        given = self.lead(timestep, memory, None) if given is None else given
        return self.interpret(self.outputs(timestep, memory, given=given), timestep.view.masks)

    def outputs(
        self, timestep: Timestep, memory: Tensor, learning: bool = False, given: Arrays | None = None
    ) -> Outputs:
        """The first half of `predict`, for callers that compile the rest apart from the network.

        Without actions `given`, conditioned arguments answer choice 0. Nothing else depends on them.
        """
        outputs = self._run(timestep, memory, learning, given)
        last_memory = outputs["memory"][-memory.shape[0] :] if self.memory_size else memory
        parameters = dict(zip(self.spec.heads, outputs["logits"], strict=True))
        return Outputs(parameters, outputs.get("values"), last_memory, outputs["features"])

    def interpret(self, outputs: Outputs, masks: Arrays) -> Prediction:
        """The second half of `predict`."""
        parameters, values, memory, features = outputs
        if self.q_network:
            best = best_actions(parameters, masks)
            values = channel_values(self.spec, parameters, best)
            masks = {
                name: tf.one_hot(best[name], head.size, True, False) for name, head in self.spec.heads.items()
            }
        return Prediction(Heads(self.spec, parameters, masks), values, memory, features)

    @property
    def log_deviations(self) -> list[keras.Variable]:
        """The learnt spread of each continuous head."""
        return [layer.log_deviation for layer in self.model.layers if isinstance(layer, WithDeviation)]

    @property
    def focus_scorers(self) -> list[FocusScorer]:
        """One for each grid on which the network has foci."""
        return [layer for layer in self.model.layers if isinstance(layer, FocusScorer)]

    def focus_maps(self, timestep: Timestep) -> list[np.ndarray]:
        """The `[B, height, width, channels]` features that each of those reads."""
        maps = self._focus_model(self._inputs(timestep, self.first_memory(len(timestep.episode_start))))
        return [tf.cast(own, tf.float32).numpy() for own in tf.nest.flatten(maps)]

    @functools.cached_property
    def _focus_model(self) -> keras.Model:
        return keras.Model(self.model.input, [layer.input for layer in self.focus_scorers])

    def values(self, timestep: Timestep, memory: Tensor) -> Tensor:
        """The critic's `[B, C]` estimates."""
        return self.outputs(timestep, memory).values

    def q_values(
        self, timestep: Timestep, memory: Tensor, learning: bool = False, standardized: bool = False
    ) -> tuple[Arrays, Tensor]:
        """A Q-network's unmasked `[T * B, A]` values by head, and its `[T * B, S]` memory after each step.

        `standardized` gives them in the units in which they are learnt, those of `standardize_rewards`.
        """
        assert self.q_network
        outputs = self._run(timestep, memory, learning)
        q_values = outputs["standard_q_values" if standardized and self.return_scale else "logits"]
        return dict(zip(self.spec.heads, q_values, strict=True)), outputs.get("memory", q_values[0][:, :0])

    def standardize_rewards(self, rewards: Tensor) -> Tensor:
        """`[..., C]` rewards in the units in which a Q-network learns."""
        return self.return_scale.standardize(rewards) if self.return_scale else rewards

    def penalty(self) -> Tensor:
        """After a pass with `learning`: the sum of the network's regularisers and of its `add_loss` terms."""
        return sum(tf.reduce_sum(tf.cast(loss, tf.float32)) for loss in self.model.losses)

    def twin(self) -> "Policy":
        """The same network, with new weights of its own."""
        return Policy(self.spec, self.settings, self._precision, self.q_network)

    def copy_from(self, twin: "Policy") -> None:
        """Take a twin's weights. This also works inside a graph."""
        theirs = twin.variables
        for name, variable in self.variables.items():
            variable.assign(theirs[name])

    def _inputs(self, timestep: Timestep, memory: Tensor, given: Arrays | None = None) -> dict[str, Tensor]:
        observation = timestep.view.observation
        offered = {f"observation_{i}": observation[name] for i, name in enumerate(self.spec.observations)}
        for index, (name, head) in enumerate(self.spec.heads.items()):
            if f"previous_{index}" in self.model.input:
                # A head's size stands for "no previous action".
                previous = timestep.previous_actions[name]
                offered[f"previous_{index}"] = tf.where(timestep.episode_start, head.size, previous)
            if name in self.leaders:
                offered[f"given_{index}"] = (
                    tf.zeros_like(timestep.episode_start, tf.int32) if given is None else given[name]
                )
        offered |= {"episode_start": timestep.episode_start, "first_memory": memory}
        return {name: tf.convert_to_tensor(offered[name]) for name in self.model.input}

    def _run(
        self, timestep: Timestep, memory: Tensor, learning: bool, given: Arrays | None = None
    ) -> dict[str, Tensor]:
        inputs = self._inputs(timestep, memory, given)
        if self.convolves and timestep.episode_start.shape[0] == 1 and not learning:
            # Without AVX-512, oneDNN convolves a batch of one about 30 times as slowly as a batch of two.
            pair = {name: tf.concat([tensor, tensor], axis=0) for name, tensor in inputs.items()}
            return tf.nest.map_structure(lambda tensor: tensor[:1], self.model(pair, training=False))
        acting = self.model(inputs, training=False)
        if not (learning and self.has_training_mode):
            return acting
        # The loss must see the policy that acted, or PPO's first ratio would not be 1. So it is given that
        # policy's numbers, while its gradient goes back through a pass in Keras's training mode.
        return tf.nest.map_structure(
            lambda acted, trained: tf.stop_gradient(acted) + (trained - tf.stop_gradient(trained)),
            acting,
            self.model(inputs, training=True),
        )

    def decide(self, timestep: Timestep, memory: Tensor, seeds: Tensor | None) -> Decision:
        """Sample each head with its row of `[heads, 2]` seeds, or take the likeliest actions without any."""
        given = self.lead(timestep, memory, seeds)
        return self.choose(self.outputs(timestep, memory, given=given), timestep.view.masks, seeds, given)

    def lead(self, timestep: Timestep, memory: Tensor, seeds: Tensor | None) -> Arrays:
        """Choose only the heads that conditioned arguments wait for."""
        if not self.leaders:
            return {}
        actions = self.interpret(self.outputs(timestep, memory), timestep.view.masks).heads.choose(seeds)
        return {name: actions[name] for name in self.leaders}

    def choose(
        self, outputs: Outputs, masks: Arrays, seeds: Tensor | None, given: Arrays | None = None
    ) -> Decision:
        """The second half of `decide`. The choices that `lead` made are `given`, and stand."""
        heads, values, memory, _ = self.interpret(outputs, masks)
        actions = {**heads.choose(seeds), **(given or {})}
        return Decision(actions, heads.log_prob(actions), values, memory)

    def first_memory(self, games: int) -> np.ndarray:
        return np.zeros((games, self.memory_size), np.float32)

    @property
    def variables(self) -> dict[str, keras.Variable]:
        """Each weight under a name that depends only on the order in which the layers were made.

        Keras's own names count every layer that the process ever made.
        """
        named: dict[str, keras.Variable] = {}
        made = Counter[str]()
        for kind, _, layer in sorted(map(_numbered, self.model.layers), key=lambda entry: entry[:2]):
            named |= {f"{kind}.{made[kind]}/{index}": weight for index, weight in enumerate(layer.weights)}
            made[kind] += 1
        return named

    def get_weights(self) -> dict[str, np.ndarray]:
        return {name: variable.numpy() for name, variable in self.variables.items()}

    def set_weights(self, weights: dict[str, np.ndarray]) -> None:
        ours = {name: tuple(variable.shape) for name, variable in self.variables.items()}
        theirs = {name: array.shape for name, array in weights.items()}
        for name in sorted(ours.keys() | theirs.keys()):
            if ours.get(name) != theirs.get(name):
                raise UserError(
                    f"The saved weights are for another network: {name} is {theirs.get(name, 'absent')} there "
                    f"and {ours.get(name, 'absent')} here. Use the network settings that they were trained with."
                )
        for name, variable in self.variables.items():
            variable.assign(weights[name])

    @property
    def feature_size(self) -> int:
        """The width of the features that the heads read."""
        return self.model.output["features"].shape[-1]

    @property
    def activations_per_step(self) -> int:
        """How many numbers the layers put out for one step of one game."""
        outputs = tf.nest.flatten([layer.output for layer in self.model.layers])
        return sum(math.prod(output.shape[1:]) for output in outputs)


def _has_training_mode(layer: keras.Layer) -> bool:
    """Whether it may behave differently while it learns, as Dropout and BatchNormalization do."""
    call = type(layer).call
    # A subclass with a `call` of its own, such as a noisy Dense, may well read the argument.
    is_alike = isinstance(layer, _ALIKE_IN_TRAINING) and call.__module__.startswith("keras.")
    return "training" in inspect.signature(call).parameters and not is_alike


def _numbered(layer: keras.Layer) -> tuple[str, int, keras.Layer]:
    """Splits a name such as dense_7."""
    match = re.fullmatch(r"(.*)_(\d+)", layer.name)
    return (match[1], int(match[2]), layer) if match else (layer.name, 0, layer)
