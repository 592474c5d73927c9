"""Cells as Keras layers: a kind over an encoding, and the ways to combine several."""

from abc import ABC, abstractmethod
from typing import Any

import keras
from keras import ops

from playloop.models.inputs import Tensor
from playloop.models.recurrent.encodings import ENCODINGS, Encoding, Sizes
from playloop.models.recurrent.names import CELLS
from playloop.models.settings import NetworkSettings

State = list[Tensor]  # The `[N, H]` hidden state, followed in an LSTM by its cell state.
Reading = Any  # A nest of `[N, ...]` tensors.


def rnn(drive: Tensor, recurrence: Tensor, state: State) -> State:
    return [ops.tanh(drive + recurrence)]


def gru(drive: Tensor, recurrence: Tensor, state: State) -> State:
    drives, recurrences = ops.split(drive, 3, axis=-1), ops.split(recurrence, 3, axis=-1)
    reset, update = (ops.sigmoid(drives[block] + recurrences[block]) for block in (0, 1))
    candidate = ops.tanh(drives[2] + reset * recurrences[2])
    return [(1 - update) * candidate + update * state[0]]


def lstm(drive: Tensor, recurrence: Tensor, state: State) -> State:
    write, forget, candidate, show = ops.split(drive + recurrence, 4, axis=-1)
    kept = ops.sigmoid(forget) * state[1] + ops.sigmoid(write) * ops.tanh(candidate)
    return [ops.sigmoid(show) * ops.tanh(kept), kept]


# Each kind's rule, and how many blocks of H numbers it takes from each term.
_KINDS = {"rnn": (rnn, 1), "gru": (gru, 3), "lstm": (lstm, 4)}


class Cell(keras.layers.Layer, ABC):
    """Call it with `[N, O]` features, the state and an `[N, A]` action, for the output and the next state."""

    def __init__(self) -> None:
        super().__init__(dtype="float32")

    def build(self, features_shape: tuple[int, ...]) -> None:
        """The weights exist from the start."""

    def call(self, features: Tensor, state: State, action: Tensor = None) -> tuple[Tensor, State]:
        state = self.advance(self.read(features, action), state)
        return state[0], state

    @abstractmethod
    def read(self, features: Tensor, action: Tensor) -> Reading:
        """The part of a step that needs no state."""

    @abstractmethod
    def advance(self, reading: Reading, state: State) -> State:
        """The rest of it, which gives the next state."""


class Single(Cell):
    """One RNN, GRU or LSTM rule over one encoding."""

    def __init__(self, kind: str, encoding: Encoding) -> None:
        super().__init__()
        self.rule, self.encoding = _KINDS[kind][0], encoding

    def read(self, features: Tensor, action: Tensor) -> Reading:
        return self.encoding.read(features, action)

    def advance(self, reading: Reading, state: State) -> State:
        return self.rule(*self.encoding.terms(reading, state[0]), state)


class Combined(Cell):
    """Several cells that read the same inputs, and together make the next state."""

    def __init__(self, cells: list[Single]) -> None:
        super().__init__()
        self.cells = cells

    def read(self, features: Tensor, action: Tensor) -> Reading:
        return tuple(cell.read(features, action) for cell in self.cells)

    def _mix(self, readings: Reading, state: State, shares: list[Tensor]) -> State:
        """The cells' next states, each weighted by its share."""
        states = [cell.advance(reading, state) for cell, reading in zip(self.cells, readings, strict=True)]
        return [sum(map(ops.multiply, parts, shares)) for parts in zip(*states, strict=True)]


class Weighted(Combined):
    """A mean under learnt weights, or under a softmax of learnt logits. Each cell has `width` of them."""

    def __init__(self, cells: list[Single], width: int, softmax: bool) -> None:
        super().__init__(cells)
        self.softmax = softmax
        self.mixture = self.add_weight((len(cells), width), "zeros" if softmax else "ones", name="mixture")

    def advance(self, reading: Reading, state: State) -> State:
        mixture = self.mixture
        shares = ops.softmax(mixture, axis=0) if self.softmax else mixture / ops.sum(mixture, axis=0)
        return self._mix(reading, state, ops.unstack(shares))


class Gating(Combined):
    """A mixture of experts, whose shares a network gives from the state, the features and the action."""

    def __init__(self, cells: list[Single], inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__(cells)
        self.network = _dense_layers(
            inputs, [*((width, "relu") for width in widths), (len(cells), "softmax")]
        )

    def read(self, features: Tensor, action: Tensor) -> Reading:
        return super().read(features, action), features, action

    def advance(self, reading: Reading, state: State) -> State:
        readings, features, action = reading
        shares = _through(self.network, ops.concatenate([state[0], features, action], axis=-1))
        return self._mix(readings, state, ops.split(shares, len(self.cells), axis=-1))


class Halves(Combined):
    """Each of two cells reads the whole hidden state, and makes its own half of the next."""

    def advance(self, reading: Reading, state: State) -> State:
        halves = zip(*(ops.split(part, 2, axis=-1) for part in state), strict=True)
        states = [
            cell.rule(*cell.encoding.terms(own_reading, state[0]), list(own_state))
            for cell, own_reading, own_state in zip(self.cells, reading, halves, strict=True)
        ]
        return [ops.concatenate(list(parts), axis=-1) for parts in zip(*states, strict=True)]


class Chained(Combined):
    """Each cell takes the state that the one before it made."""

    def advance(self, reading: Reading, state: State) -> State:
        for cell, own_reading in zip(self.cells, reading, strict=True):
            state = cell.advance(own_reading, state)
        return state


class DeepAction(Cell):
    """Dense layers turn the action into a learnt code before a cell reads it (Zhu et al. 2017)."""

    def __init__(self, cell: Cell, actions: int, width: int, depth: int) -> None:
        super().__init__()
        self.cell, self.network = cell, _dense_layers(actions, [(width, "relu")] * depth)

    def read(self, features: Tensor, action: Tensor) -> Reading:
        return self.cell.read(features, _through(self.network, action))

    def advance(self, reading: Reading, state: State) -> State:
        return self.cell.advance(reading, state)


def compose(settings: NetworkSettings, features: int, actions: int) -> Cell:
    """The cell that `settings.memory` names, for inputs of these widths."""
    if not settings.deepaction:
        return _compose(settings, features, actions)
    assert settings.internal_a
    cell = _compose(settings, features, settings.internal_a)
    return DeepAction(cell, actions, settings.internal_a, settings.internal_a_layers)


def _compose(settings: NetworkSettings, features: int, actions: int) -> Cell:
    recipe, hidden = CELLS[settings.memory], settings.memory_size
    combination = recipe.combination

    def single(kind: str, encoding: str, units: int = hidden) -> Single:
        sizes = Sizes(features, actions, hidden, units, _KINDS[kind][1])
        return Single(kind, ENCODINGS[encoding](sizes, settings))

    if combination == "chained":
        return Chained([single("rnn", recipe.encodings[0]), single(recipe.kind, recipe.encodings[1])])
    if combination == "halves":
        return Halves([single(recipe.kind, encoding, hidden // 2) for encoding in recipe.encodings])
    copies = (settings.num_experts or 1) if recipe.experts else 1
    cells = [single(recipe.kind, encoding) for encoding in recipe.encodings * copies]
    if combination is None:
        return cells[0]
    if combination == "gated":
        return Gating(cells, hidden + features + actions, settings.gating_network or ())
    return Weighted(cells, 1 if combination == "weighted" else hidden, softmax=combination == "softmax_units")


def _dense_layers(inputs: int, layers: list[tuple[int, str]]) -> list[keras.layers.Dense]:
    """Built layers of these widths and activations."""
    built = []
    for width, activation in layers:
        built.append(keras.layers.Dense(width, activation, dtype="float32"))
        built[-1].build((None, inputs))
        inputs = width
    return built


def _through(layers: list[keras.layers.Dense], vector: Tensor) -> Tensor:
    for layer in layers:
        vector = layer(vector)
    return vector
