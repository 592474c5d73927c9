"""A Keras model from what a game shows to action probabilities and values, or to Q-values.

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
from playloop.models.recurrent.memory import Memory, PreviousChoices
from playloop.models.settings import NETWORKS, NetworkSettings
from playloop.models.timestep import Timestep
from playloop.plugins import registry
from playloop.plugins.contract import Array, Arrays
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Categorical, GameSpec, Layer, Spatial

_DTYPE_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16"}


class Prediction(NamedTuple):
    logits: dict[str, Tensor]  # [..., A] for each head.
    values: Tensor  # [..., C]
    memory: Tensor  # [B, S], after the last step.

    def masked(self, masks: Arrays) -> "Prediction":
        return self._replace(
            logits={name: heads.masked(own, masks.get(name)) for name, own in self.logits.items()}
        )

    @property
    def log_probs(self) -> dict[str, Tensor]:
        return {name: tf.nn.log_softmax(own) for name, own in self.logits.items()}


class Decision(NamedTuple):
    actions: Arrays  # [B] for each head.
    log_probs: Array  # [B, C]
    values: Array  # [B, C]
    memory: Array  # [B, S]


class Policy:
    """Builds the network that `settings` names for a game's specs, and runs it.

    A `q_network` gives a value for each action of the one head. As a policy it is greedy: the best
    legal action is certain, and its value is the state's.
    """

    def __init__(
        self, spec: GameSpec, settings: NetworkSettings, precision: str = "float32", q_network: bool = False
    ) -> None:
        self.spec, self.q_network = spec, q_network
        self._settings, self._precision = settings, precision
        self.memory_size = 0
        self.first_state: keras.Variable | None = None  # The learnt state that episodes start from, if any.
        outer = keras.config.dtype_policy()
        keras.config.set_dtype_policy(_DTYPE_POLICIES[precision])
        try:
            self.model = self._build(settings)
        finally:
            keras.config.set_dtype_policy(outer)

    def predict(self, timestep: Timestep, memory: Tensor) -> Prediction:
        """For `[B]` timesteps, or for `[T * B]` with time first. `memory` is from before the first step."""
        outputs, masks = self.outputs(timestep, memory), timestep.view.masks
        if not self.q_network:
            return outputs.masked(masks)
        ((name, q_values),) = outputs.logits.items()
        best = tf.one_hot(best_action(q_values, masks.get(name)), q_values.shape[-1], True, False)
        values = tf.reduce_sum(tf.where(best, q_values, 0.0), -1, keepdims=True)
        return outputs._replace(values=values).masked({name: best})

    def outputs(self, timestep: Timestep, memory: Tensor) -> Prediction:
        """`predict` before the masks, for callers that compile the rest apart from the network."""
        outputs = self._run(timestep, memory)
        last_memory = outputs["memory"][-memory.shape[0] :] if self.memory_size else memory
        logits = dict(zip(self.spec.heads, outputs["logits"], strict=True))
        return Prediction(logits, outputs.get("values"), last_memory)

    def q_values(self, timestep: Timestep, memory: Tensor) -> tuple[Tensor, Tensor]:
        """A Q-network's unmasked `[T * B, A]` values, and its `[T * B, S]` memory after each step."""
        assert self.q_network
        outputs = self._run(timestep, memory)
        (q_values,) = outputs["logits"]
        return q_values, outputs.get("memory", q_values[:, :0])

    def twin(self) -> "Policy":
        """The same network, with new weights of its own."""
        return Policy(self.spec, self._settings, self._precision, self.q_network)

    def _run(self, timestep: Timestep, memory: Tensor) -> dict[str, Tensor]:
        observation = timestep.view.observation
        offered = {f"observation_{i}": observation[name] for i, name in enumerate(self.spec.observations)}
        for index, name in enumerate(self.spec.heads):
            # A head's size stands for "no previous action".
            none = self.spec.heads[name].size
            offered[f"previous_{index}"] = tf.where(
                timestep.episode_start, none, timestep.previous_actions[name]
            )
        offered |= {"episode_start": timestep.episode_start, "first_memory": memory}
        return self.model({name: tf.convert_to_tensor(offered[name]) for name in self.model.input})

    def decide(self, timestep: Timestep, memory: Tensor, seeds: Tensor | None) -> Decision:
        return self.choose(self.predict(timestep, memory), seeds)

    def choose(self, prediction: Prediction, seeds: Tensor | None) -> Decision:
        """Sample each head with its row of `[heads, 2]` seeds, or take the likeliest without any."""
        logits, values, memory = prediction
        actions = {
            name: tf.argmax(logits[name], -1, tf.int32)
            if seeds is None
            else heads.sample(logits[name], seeds[i])
            for i, name in enumerate(self.spec.heads)
        }
        return Decision(actions, heads.action_log_probs(self.spec, logits, actions), values, memory)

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
    def convolves(self) -> bool:
        return any(isinstance(layer, keras.layers.Conv2D) for layer in self.model.layers)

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
            if name not in sources:
                sources[name] = keras.Input(shape, dtype=dtype, name=name)
            return sources[name]

        def previous_choices() -> Tensor:
            sizes = {
                i: head.size for i, head in enumerate(spec.heads.values()) if isinstance(head, Categorical)
            }
            if not sizes:
                raise UserError(
                    f"{settings.memory} reads the previous choice of a categorical head, and this game has none. "
                    f"Choose --memory {settings.recipe.kind}."
                )
            return PreviousChoices(list(sizes.values()))(
                *(source(f"previous_{i}", (), "int32") for i in sizes)
            )

        def remember(features: Tensor) -> Tensor:
            if settings.memory == "none":
                return features
            actions = [previous_choices()] if settings.recipe.reads_action else []
            layer = Memory(settings, *(tensor.shape[-1] for tensor in (features, *actions)))
            self.memory_size, self.first_state = layer.state_size, layer.first_state
            state = source("first_memory", (layer.state_size,), "float32")
            features, outputs["memory"] = layer(
                features, source("episode_start", (), "bool"), state, *actions
            )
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
        architecture = registry.load_function(NETWORKS.get(name, name), "inputs", "settings")
        features = architecture(Inputs(spec, observation, grids, vectors, remember), settings)
        if not isinstance(features, Features):
            raise UserError(f"The network {name} must return Features, not {type(features).__name__}.")
        if settings.memory != "none" and not self.memory_size:
            raise UserError(f"The network {name} never calls inputs.remember, so it cannot have --memory.")
        if self.q_network:
            (head,) = spec.heads.values()
            outputs["logits"] = [keras.layers.Dense(head.size, dtype="float32")(features.policy)]
            return keras.Model(sources, outputs)
        logits = heads.head_logits(spec, features)
        outputs |= {
            "logits": [logits[name] for name in spec.heads],
            "values": heads.channel_values(spec, features),
        }
        return keras.Model(sources, outputs)


def legal_actions(mask: Tensor) -> Tensor:
    """Where a `[..., A]` mask allows nothing, it is taken to allow everything."""
    return mask | ~tf.reduce_any(mask, -1, keepdims=True)


def best_action(scores: Tensor, mask: Tensor | None) -> Tensor:
    """The legal action with the highest of `[..., A]` scores. Ties go to the lowest."""
    if mask is not None:
        scores = tf.where(legal_actions(mask), scores, -np.inf)
    # NaN scores can give a choice past the end. The agent reports where they came from.
    return tf.minimum(tf.argmax(scores, -1, tf.int32), scores.shape[-1] - 1)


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
