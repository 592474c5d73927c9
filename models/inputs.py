"""What an architecture is given, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import keras

from playloop.models.normalizers import Standardize
from playloop.models.widening import Tensor, Widen
from playloop.plugins.specs import GameSpec, Layer


@dataclass(frozen=True)
class Inputs:
    """What an architecture builds on: symbolic Keras tensors over N steps."""

    spec: GameSpec
    observation: Mapping[str, Tensor]  # As the game gave them, in their own dtypes.
    grids: Mapping[str, Tensor]  # [N, height, width, channels] floats for each grid.
    vectors: list[Tensor]  # [N, width] floats for each input off the grids.
    # Passes [N, width] features through the recurrent cell, if there is one. Call it once.
    remember: Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Features:
    """What an architecture returns. The heads are linear maps of these."""

    policy: Tensor  # [N, width]
    value: Tensor  # [N, width]
    # [N, height, width, channels] by grid, at its size or a whole number of times coarser.
    # A spatial head on any other grid reads `policy`.
    grids: Mapping[str, Tensor] = field(default_factory=dict)
    # Or `[N, facts, height * width]` by grid. A spatial head weighs these facts anew at each step.
    cells: Mapping[str, Tensor] = field(default_factory=dict)
    # Multiplies spatial logits. One cell in a thousand needs a large logit, which Adam reaches slowly.
    spatial_gain: float = 1.0
    value_gain: float = 1.0  # The scale of the value head's first weights.
    logits: Mapping[str, Tensor] = field(default_factory=dict)  # Float32 `[N, size]`, for heads made whole.


def widen(
    spec: GameSpec, observation: Mapping[str, Tensor], standardizers: Mapping[str, Standardize]
) -> tuple[dict[str, Tensor], list[Tensor]]:
    """The grids, each with its arrays stacked as channels, and the remaining inputs as vectors."""

    def floats(names: list[str]) -> Tensor:
        kinds = {name: spec.observations[name] for name in names}
        learnt = {
            name: keras.layers.Embedding(kind.classes, kind.embedding)(
                keras.ops.cast(observation[name], "int32")
            )
            for name, kind in kinds.items()
            if isinstance(kind, Layer) and kind.embedding
        }
        learnt |= {name: standardizers[name](observation[name]) for name in names if name in standardizers}
        plain = [name for name in names if name not in learnt]
        widened = (
            [Widen(*map(kinds.__getitem__, plain))(*map(observation.__getitem__, plain))] if plain else []
        )
        return join([*widened, *learnt.values()])

    vectors = [name for name in spec.observations if not any(name in names for names in spec.grids.values())]
    grids = {grid: floats(names) for grid, names in spec.grids.items()}
    return grids, [keras.layers.Flatten()(floats([name])) for name in vectors]


def join(tensors: list[Tensor]) -> Tensor:
    """Concatenate along the last axis."""
    return tensors[0] if len(tensors) == 1 else keras.layers.Concatenate()(tensors)
