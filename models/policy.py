"""A Keras model from what a game shows to action probabilities and values.

Axes: T steps, B games, A actions of one head, C reward channels, S numbers of recurrent state.
"""

import math
import re
from collections import Counter
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from playloop.models import heads
from playloop.models.inputs import Features, Inputs, Tensor, Widen, widen
from playloop.models.memory import Memory
from playloop.models.percept import Percept
from playloop.models.settings import NETWORKS, NetworkSettings
from playloop.plugins import registry
from playloop.plugins.contract import Array, Arrays
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Categorical, GameSpec, Layer, Spatial

_DTYPE_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16"}


class Prediction(NamedTuple):
    log_probs: dict[str, Tensor]  # [..., A] for each head, masked.
    values: Tensor  # [..., C]
    memory: Tensor  # [B, S], after the last step.


class Decision(NamedTuple):
    actions: Arrays  # [B] for each head.
    log_probs: Array  # [B, C]
    values: Array  # [B, C]
    memory: Array  # [B, S]


class Policy:
    """Builds the network that `settings` names for a game's specs, and runs it."""

    def __init__(self, spec: GameSpec, settings: NetworkSettings, precision: str = "float32") -> None:
        self.spec = spec
        self.memory_size = 0
        outer = keras.config.dtype_policy()
        keras.config.set_dtype_policy(_DTYPE_POLICIES[precision])
        try:
            self.model = self._build(settings)
        finally:
            keras.config.set_dtype_policy(outer)

    def predict(self, percept: Percept, memory: Tensor) -> Prediction:
        """For `[B]` percepts, or for `[T * B]` with time first. `memory` is from before the first step."""
        observation = percept.view.observation
        offered = {f"observation_{i}": observation[name] for i, name in enumerate(self.spec.observations)}
        for index, name in enumerate(self.spec.heads):
            # A head's size stands for "no previous action".
            none = self.spec.heads[name].size
            offered[f"previous_{index}"] = tf.where(
                percept.episode_start, none, percept.previous_actions[name]
            )
        offered |= {"episode_start": percept.episode_start, "first_memory": memory}
        outputs = self.model({name: tf.convert_to_tensor(offered[name]) for name in self.model.input})
        log_probs = {
            name: heads.masked_log_probs(outputs["logits"][index], percept.view.masks.get(name))
            for index, name in enumerate(self.spec.heads)
        }
        return Prediction(log_probs, outputs["values"], outputs.get("memory", memory))

    def decide(self, percept: Percept, memory: Tensor, seeds: Tensor | None) -> Decision:
        """Sample each head with its row of `[heads, 2]` seeds, or take the likeliest without any."""
        log_probs, values, memory = self.predict(percept, memory)
        actions = {
            name: tf.argmax(log_probs[name], -1, tf.int32)
            if seeds is None
            else heads.sample(log_probs[name], seeds[i])
            for i, name in enumerate(self.spec.heads)
        }
        return Decision(actions, heads.action_log_probs(self.spec, log_probs, actions), values, memory)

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
    def activations_per_step(self) -> int:
        """How many numbers the layers put out for one step of one game."""
        outputs = tf.nest.flatten([layer.output for layer in self.model.layers])
        return sum(math.prod(output.shape[1:]) for output in outputs)

    def _build(self, settings: NetworkSettings) -> keras.Model:
        spec = self.spec
        sources: dict[str, Tensor] = {}
        outputs: dict[str, Tensor] = {}

        def source(name: str, shape: tuple[int, ...], dtype: str) -> Tensor:
            sources[name] = keras.Input(shape, dtype=dtype, name=name)
            return sources[name]

        def remember(features: Tensor) -> Tensor:
            if settings.memory == "none":
                return features
            layer = Memory(settings.memory, settings.memory_size)
            self.memory_size = layer.state_size
            state = source("first_memory", (layer.state_size,), "float32")
            features, outputs["memory"] = layer(features, source("episode_start", (), "bool"), state)
            return features

        observation = {
            name: source(f"observation_{index}", kind.shape, kind.dtype)
            for index, (name, kind) in enumerate(spec.observations.items())
        }
        grids, vectors = widen(spec, observation)
        for index, head in enumerate(spec.heads.values()):
            if settings.previous_action and isinstance(head, Categorical):
                choices = Layer((), head.size + 1, one_hot=tuple(range(head.size)))
                vectors.append(Widen(choices)(source(f"previous_{index}", (), "int32")))

        name = architecture_name(spec, settings)
        architecture = registry.load(NETWORKS.get(name, name))
        features = architecture(Inputs(spec, observation, grids, vectors, remember), settings)
        if not isinstance(features, Features):
            raise UserError(f"The network {name} must return Features, not {type(features).__name__}.")
        if settings.memory != "none" and not self.memory_size:
            raise UserError(f"The network {name} never calls inputs.remember, so it cannot have --memory.")
        logits = heads.head_logits(spec, features)
        outputs |= {
            "logits": [logits[name] for name in spec.heads],
            "values": heads.channel_values(spec, features),
        }
        return keras.Model(sources, outputs)


def architecture_name(spec: GameSpec, settings: NetworkSettings) -> str:
    """Under auto, spatial heads keep their grid, large pictures get convolutions, and the rest is dense."""
    if settings.network != "auto":
        return settings.network
    grids = [spec.observations[names[0]] for names in spec.grids.values()]
    if grids and any(isinstance(head, Spatial) for head in spec.heads.values()):
        return "small_fully_conv"
    return "conv" if any(min(kind.shape[:2]) >= 24 for kind in grids) else "mlp"


def _numbered(layer: keras.Layer) -> tuple[str, int, keras.Layer]:
    """Splits a name such as dense_7."""
    match = re.fullmatch(r"(.*)_(\d+)", layer.name)
    return (match[1], int(match[2]), layer) if match else (layer.name, 0, layer)
