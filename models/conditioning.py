"""Let a head depend on the choice that uses it, so that "select there" and "build there" can mean different places.

A head with `used_by` is an argument. Its leader is the head that uses it or, if that is an argument too, that
one's leader. Axes: N steps.
"""

from dataclasses import replace

import keras
from keras import ops

from playloop.models.inputs import Features, Tensor
from playloop.plugins.specs import GameSpec


def leaders(spec: GameSpec) -> dict[str, str]:
    """The name of each argument's leader."""

    def leader(name: str) -> str:
        user = spec.heads[name].used_by
        return name if user is None else leader(user.head)

    return {name: leader(name) for name, head in spec.heads.items() if head.used_by}


def conditioned(features: Features, choice: Tensor, choices: int) -> Features:
    """`features` as arguments read them after their leader's `[N]` choice. At first they are unchanged."""

    def learnt(width: int) -> Tensor:
        return keras.layers.Embedding(choices, width, embeddings_initializer="zeros")(choice)

    width = features.policy.shape[-1]
    grids = {
        name: grid * ops.reshape(1 + learnt(grid.shape[-1]), (-1, 1, 1, grid.shape[-1]))
        for name, grid in features.grids.items()
    }
    return replace(features, policy=features.policy * (1 + learnt(width)) + learnt(width), grids=grids)
