"""Put a policy's Keras model together: inputs, the architecture, memory and the heads."""

import keras

from playloop.models import heads
from playloop.models.conditioning import conditioned, leaders
from playloop.models.inputs import Features, Inputs, Tensor, widen
from playloop.models.normalizers import PopArt, Standardize
from playloop.models.q_network import ReturnScale, branches
from playloop.models.recurrent.memory import Memory, PreviousChoices
from playloop.models.settings import NETWORKS, NetworkSettings, architecture_name
from playloop.models.widening import Widen
from playloop.plugins import registry
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Categorical, Continuous, GameSpec, Layer


class Assembly:
    """Builds `model`, and keeps the layers that a policy must reach directly.

    Checkpoints name weights by the order in which layers of each kind are made, so that order must stay.
    """

    def __init__(self, spec: GameSpec, settings: NetworkSettings, q_network: bool) -> None:
        self._spec, self._settings = spec, settings
        self._sources: dict[str, Tensor] = {}
        self._outputs: dict[str, Tensor] = {}
        self._categorical = {
            f"previous_{index}": head.size
            for index, head in enumerate(spec.heads.values())
            if isinstance(head, Categorical)
        }
        self.memory: Memory | None = None
        self.popart: PopArt | None = None
        self.return_scale: ReturnScale | None = None
        self.standardizers = {
            name: Standardize(kind)
            for name, kind in spec.observations.items()
            if settings.normalize_observations and not isinstance(kind, Layer)
        }

        features = self._features(self._inputs())
        self._outputs["features"] = features.value if features.policy is None else features.policy
        if q_network:
            self._outputs["logits"] = self._q_values(features)
        else:
            self._outputs["logits"] = self._head_parameters(features)
            self._outputs["values"] = self._values(features)
        self.model = keras.Model(self._sources, self._outputs)

    def _inputs(self) -> Inputs:
        observation = {
            name: self._source(f"observation_{index}", kind.shape, kind.dtype)
            for index, (name, kind) in enumerate(self._spec.observations.items())
        }
        grids, vectors = widen(self._spec, observation, self.standardizers)
        if self._settings.previous_action:
            # Stored runs with only spatial heads may have this setting, and they must still open.
            if not self._categorical and any(
                isinstance(head, Continuous) for head in self._spec.heads.values()
            ):
                raise UserError(
                    "--previous_action would be ignored: this game has no categorical head. Leave it out."
                )
            for name, size in self._categorical.items():
                choices = Layer((), size + 1, one_hot=tuple(range(size)))
                vectors.append(Widen(choices)(self._source(name, (), "int32")))
        return Inputs(self._spec, observation, grids, vectors, self._remember)

    def _features(self, inputs: Inputs) -> Features:
        name = architecture_name(self._spec, self._settings)
        architecture = registry.load_function(NETWORKS.get(name, name), "inputs", "settings")
        features = architecture(inputs, self._settings)
        if not isinstance(features, Features):
            raise UserError(f"The network {name} must return Features, not {type(features).__name__}.")
        if self._settings.memory != "none" and not self.memory:
            raise UserError(f"The network {name} never calls inputs.remember, so it cannot have --memory.")
        return features

    def _head_parameters(self, features: Features) -> list[Tensor]:
        spec = self._spec
        leader_of = leaders(spec) if self._settings.condition_arguments else {}
        if self._settings.condition_arguments and not leader_of:
            raise UserError(
                "--condition_arguments would be ignored: no head of this game is used by another. Leave it out."
            )
        if made := sorted(leader_of.keys() & features.logits.keys()):
            raise UserError(
                f"This network makes the logits of {made[0]!r} itself, so --condition_arguments cannot reach "
                "them. Leave it out, or choose another --network."
            )
        after = {
            name: conditioned(features, self._source(f"given_{index}", (), "int32"), head.size)
            for index, (name, head) in enumerate(spec.heads.items())
            if name in leader_of.values()
        }
        return [
            heads.parameters_of(name, head, after[leader_of[name]] if name in leader_of else features)
            for name, head in spec.heads.items()
        ]

    def _values(self, features: Features) -> Tensor:
        channels = len(self._spec.channels)
        if not self._settings.normalize_returns:
            return heads.linear(features.value, channels, features.value_gain)
        self.popart = PopArt(features.value.shape[-1], channels)
        return self.popart(features.value)

    def _q_values(self, features: Features) -> list[Tensor]:
        q_values = branches(self._spec, features, self._settings.dueling)
        if not self._settings.normalize_returns:
            return q_values
        self.return_scale, self._outputs["standard_q_values"] = ReturnScale(self._spec), q_values
        return list(self.return_scale(*q_values))

    def _remember(self, features: Tensor) -> Tensor:
        settings = self._settings
        if settings.memory == "none":
            return features
        actions = [self._previous_choices()] if settings.recipe.reads_action else []
        self.memory = Memory(settings, *(tensor.shape[-1] for tensor in (features, *actions)))
        state = self._source("first_memory", (self.memory.state_size,), "float32")
        starts = self._source("episode_start", (), "bool")
        features, self._outputs["memory"] = self.memory(features, starts, state, *actions)
        return features

    def _previous_choices(self) -> Tensor:
        if not self._categorical:
            raise UserError(
                f"{self._settings.memory} reads the previous choice of a categorical head, and this game has "
                f"none. Choose --memory {self._settings.recipe.kind}."
            )
        layer = PreviousChoices(list(self._categorical.values()))
        return layer(*(self._source(name, (), "int32") for name in self._categorical))

    def _source(self, name: str, shape: tuple[int, ...], dtype: str) -> Tensor:
        if name not in self._sources:
            self._sources[name] = keras.Input(shape, dtype=dtype, name=name)
        return self._sources[name]
