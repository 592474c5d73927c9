"""Faults in what a game declares."""

from collections.abc import Iterator

from playloop.plugins.specs import GameSpec, Image, Layer, Spatial, Vector

_RANKS = {Image: (3,), Layer: (0, 1, 2), Vector: (1,)}


def faults(spec: GameSpec) -> Iterator[str]:
    for name, kind in spec.observations.items():
        if len(kind.shape) not in _RANKS[type(kind)] or 0 in kind.shape:
            yield f"The observation {name!r} has the shape {kind.shape}, which no {type(kind).__name__} can have."
        if isinstance(kind, Layer):
            if not set(kind.one_hot or ()) <= set(range(kind.classes)):
                yield f"The observation {name!r} has one_hot classes outside 0 to {kind.classes - 1}."
        elif kind.high <= 0:
            yield f"The observation {name!r} is divided by high={kind.high}. Make that positive."

    for name, head in spec.heads.items():
        if head.size < 1:
            yield f"The head {name!r} has no actions."
        if not isinstance(head, Spatial) and len(head.labels) not in (0, head.size):
            yield f"The head {name!r} has {head.size} actions but {len(head.labels)} labels."
        if isinstance(head, Spatial) and head.grid in spec.grids:
            shape = spec.observations[spec.grids[head.grid][0]].shape[:2]
            if tuple(head.shape) != tuple(shape):
                yield f"The head {name!r} has {head.shape} cells, but its grid {head.grid!r} has {shape}."
        if head.used_by and not set(head.used_by.choices) <= set(range(spec.heads[head.used_by.head].size)):
            yield f"The head {name!r} is used by choices that {head.used_by.head!r} does not have."
