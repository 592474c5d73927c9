"""The ways in which the previous action enters a cell.

An encoding gives a cell two `[N, G * H]` terms: the drive, from the features and the bias, and the
recurrence, from the hidden state. Work that needs no state is kept apart in `read`, so that it is done
for a whole sequence at once.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from playloop.models.inputs import Tensor
from playloop.models.recurrent.factorise import cp_factors
from playloop.models.settings import NetworkSettings
from playloop.plugins.capacity import require_memory

_BYTES_PER_TRAINED_WEIGHT = 20


class Sizes(NamedTuple):
    """The widths of what an encoding reads and of what it makes."""

    features: int  # O
    actions: int  # A
    hidden: int  # Of the state that is read.
    units: int  # Of the state that is made. It differs only within a larger cell.
    blocks: int = 1  # G

    @property
    def width(self) -> int:
        return self.blocks * self.units


class Encoding(keras.layers.Layer, ABC):
    """How features, the previous action and the state enter a cell's gates."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(dtype="float32")
        self.sizes = sizes

    @abstractmethod
    def read(self, features: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        """All that the terms need from `[N, O]` features and an `[N, A]` action. The drive comes first."""

    @abstractmethod
    def terms(self, reading: tuple[Tensor, ...], hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The drive and the recurrence."""

    def _uniform(self, name: str, *shape: int, fans: int | None = None) -> keras.Variable:
        """Starts within sqrt(6 / fans) of zero. `fans` is by default the sum of its dimensions."""
        require_memory(
            math.prod(shape) * _BYTES_PER_TRAINED_WEIGHT,
            f"A recurrent cell's array of {' x '.join(map(str, shape))} weights",
            "Lower --memory_size, or choose another --memory.",
        )
        return self.add_weight(shape, _within(fans or sum(shape)), name=name)

    def _bias(self, *rows: int) -> keras.Variable:
        """Zero, apart from an LSTM's forget gate."""
        blocks = [0.0, 1.0, 0.0, 0.0] if self.sizes.blocks == 4 else [0.0] * self.sizes.blocks
        bias = self.add_weight((*rows, self.sizes.width), "zeros", name="bias")
        bias.assign(np.tile(np.repeat(blocks, self.sizes.units), (*rows, 1)))
        return bias


class Plain(Encoding):
    """U o + b, and V h."""

    def __init__(self, sizes: Sizes, settings: NetworkSettings) -> None:
        super().__init__(sizes)
        self.from_features = self._uniform("from_features", sizes.features, sizes.width)
        self.from_hidden = self._uniform("from_hidden", sizes.hidden, sizes.width)
        self.bias = self._bias()

    def read(self, features: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        return (ops.matmul(features, self.from_features) + self.bias,)

    def terms(self, reading: tuple[Tensor, ...], hidden: Tensor) -> tuple[Tensor, Tensor]:
        return reading[0], ops.matmul(hidden, self.from_hidden)


class Additive(Plain):
    """U o + D a + b, and V h."""

    def __init__(self, sizes: Sizes, settings: NetworkSettings) -> None:
        super().__init__(sizes, settings)
        self.from_action = self._uniform("from_action", sizes.actions, sizes.width)

    def read(self, features: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        return (super().read(features, action)[0] + ops.matmul(action, self.from_action),)


class Multiplicative(Encoding):
    """Each action has matrices of its own: sum_k a_k U_k o + B a, and sum_k a_k V_k h."""

    def __init__(self, sizes: Sizes, settings: NetworkSettings) -> None:
        super().__init__(sizes)
        features, actions, hidden, width = sizes.features, sizes.actions, sizes.hidden, sizes.width
        # The actions' matrices are stacked as rows, and each starts as it would alone.
        self.from_features = self._uniform("from_features", actions * features, width, fans=features + width)
        self.from_hidden = self._uniform("from_hidden", actions * hidden, width, fans=hidden + width)
        self.bias = self._bias(actions)

    def read(self, features: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        drive = ops.matmul(_outer(action, features), self.from_features) + ops.matmul(action, self.bias)
        return drive, action

    def terms(self, reading: tuple[Tensor, ...], hidden: Tensor) -> tuple[Tensor, Tensor]:
        drive, action = reading
        return drive, ops.matmul(_outer(action, hidden), self.from_hidden)


class Factored(Encoding):
    """The multiplicative tensor as a sum of F outer products: P(U o * D a) + B a, and P(V h * D a)."""

    def __init__(self, sizes: Sizes, settings: NetworkSettings) -> None:
        super().__init__(sizes)
        assert settings.factors
        factors, width = settings.factors, sizes.width
        self.from_features = self._uniform("from_features", sizes.features, factors)
        self.from_hidden = self._uniform("from_hidden", sizes.hidden, factors)
        self.from_action = self._uniform("from_action", sizes.actions, factors)
        fans = width if settings.init_style == "ignore" else None
        self.projection = self._uniform("projection", factors, width, fans=fans)
        self.bias = self._bias(sizes.actions)
        if settings.init_style == "tensor":
            self._fit_a_multiplicative_start()

    def read(self, features: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        gains = ops.matmul(action, self.from_action)
        return self._project(gains, features, self.from_features) + ops.matmul(action, self.bias), gains

    def terms(self, reading: tuple[Tensor, ...], hidden: Tensor) -> tuple[Tensor, Tensor]:
        drive, gains = reading
        return drive, self._project(gains, hidden, self.from_hidden)

    def _project(self, gains: Tensor, vector: Tensor, matrix: keras.Variable) -> Tensor:
        return ops.matmul(ops.matmul(vector, matrix) * gains, self.projection)

    def _fit_a_multiplicative_start(self) -> None:
        sizes = self.sizes
        tensors = [
            _within(rows + sizes.width)((sizes.actions, rows, sizes.width))
            for rows in (sizes.features, sizes.hidden)
        ]
        first = np.concatenate([self.from_features.numpy(), self.from_hidden.numpy()])
        actions, inputs, outputs = cp_factors(
            np.concatenate(tensors, axis=1), [self.from_action.numpy(), first, self.projection.numpy().T]
        )
        self.from_action.assign(actions)
        self.from_features.assign(inputs[: sizes.features])
        self.from_hidden.assign(inputs[sizes.features :])
        self.projection.assign(outputs.T)


class Tucker(Factored):
    """P M U o + B a, and P M V h, where the action mixes a core of matrices: M = sum_j (D a)_j T_j."""

    def __init__(self, sizes: Sizes, settings: NetworkSettings) -> None:
        Encoding.__init__(self, sizes)
        mixed, outputs, inputs = settings.action_factors, settings.out_factors, settings.in_factors
        assert mixed and outputs and inputs
        self.from_features = self._uniform("from_features", sizes.features, inputs)
        self.from_hidden = self._uniform("from_hidden", sizes.hidden, inputs)
        fans = mixed if settings.init_style == "ignore" else None
        self.from_action = self._uniform("from_action", sizes.actions, mixed, fans=fans)
        self.core = self._uniform("core", mixed * inputs, outputs, fans=mixed + inputs + outputs)
        self.projection = self._uniform("projection", outputs, sizes.width)
        self.bias = self._bias(sizes.actions)

    def _project(self, gains: Tensor, vector: Tensor, matrix: keras.Variable) -> Tensor:
        return ops.matmul(ops.matmul(_outer(gains, ops.matmul(vector, matrix)), self.core), self.projection)


class Gated(Encoding):
    """P(s(gate) * content), for two additive terms. It all counts as drive."""

    def __init__(self, sizes: Sizes, settings: NetworkSettings) -> None:
        super().__init__(sizes)
        assert settings.gate_size
        inner = sizes._replace(units=sizes.blocks * settings.gate_size, blocks=1)
        self.content, self.gate = self._parts(inner, settings)
        self.projection = self._uniform("projection", inner.width, sizes.width)

    def _parts(self, inner: Sizes, settings: NetworkSettings) -> tuple[Encoding, Encoding]:
        return Additive(inner, settings), Additive(inner, settings)

    def read(self, features: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        return *self.content.read(features, action), *self.gate.read(features, action)

    def terms(self, reading: tuple[Tensor, ...], hidden: Tensor) -> tuple[Tensor, Tensor]:
        content = ops.add(*self.content.terms(reading[:1], hidden))
        gate = ops.add(*self.gate.terms(reading[1:], hidden))
        return ops.matmul(ops.sigmoid(gate) * content, self.projection), 0.0


class ActionGated(Gated):
    """P(s(D a + b2) * (U o + V h + b1)): the action alone opens the gate."""

    def _parts(self, inner: Sizes, settings: NetworkSettings) -> tuple[Encoding, Encoding]:
        return Plain(inner, settings), _ActionAlone(inner)


class ActionUpdate(Encoding):
    """For a GRU: additive, but with an update gate that reads the action alone."""

    def __init__(self, sizes: Sizes, settings: NetworkSettings) -> None:
        super().__init__(sizes)
        self.others = Additive(sizes._replace(blocks=2), settings)
        self.update = _ActionAlone(sizes._replace(blocks=1))

    def read(self, features: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        reset, candidate = ops.split(self.others.read(features, action)[0], 2, axis=-1)
        return (ops.concatenate([reset, *self.update.read(features, action), candidate], axis=-1),)

    def terms(self, reading: tuple[Tensor, ...], hidden: Tensor) -> tuple[Tensor, Tensor]:
        reset, candidate = ops.split(self.others.terms(reading, hidden)[1], 2, axis=-1)
        return reading[0], ops.concatenate([reset, ops.zeros_like(reset), candidate], axis=-1)


class _ActionAlone(Encoding):
    """Reads the previous action, and neither the features nor the state."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.from_action = self._uniform("from_action", sizes.actions, sizes.width)
        self.bias = self._bias()

    def read(self, features: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        return (ops.matmul(action, self.from_action) + self.bias,)

    def terms(self, reading: tuple[Tensor, ...], hidden: Tensor) -> tuple[Tensor, Tensor]:
        return reading[0], 0.0


ENCODINGS = {
    "plain": Plain,
    "additive": Additive,
    "multiplicative": Multiplicative,
    "factored": Factored,
    "tucker": Tucker,
    "gated": Gated,
    "action_gated": ActionGated,
    "action_update": ActionUpdate,
}


def _within(fans: int) -> keras.Initializer:
    limit = math.sqrt(6 / fans)
    return keras.initializers.RandomUniform(-limit, limit)


def _outer(first: Tensor, second: Tensor) -> Tensor:
    """`[N, I]` and `[N, J]` to their `[N, I * J]` products."""
    products = ops.expand_dims(first, 2) * ops.expand_dims(second, 1)
    return ops.reshape(products, (-1, first.shape[-1] * second.shape[-1]))
