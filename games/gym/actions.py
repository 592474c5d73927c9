"""Gymnasium's action spaces as Playloop's heads."""

import numpy as np
from gymnasium import spaces

from playloop.games.gym.spaces import named_parts
from playloop.plugins import Categorical, Continuous, UserError
from playloop.plugins.conversion.actions import ActionArray, ActionGroup, Actions
from playloop.plugins.specs import Head

_MOST_WHOLE_CHOICES = 64  # An integer Box with more is played as a continuous one, and rounded.
_LARGEST_EXACT = 2**53


def read_actions(space: spaces.Space) -> Actions:
    return _read(space, "", set())


def heads_of(actions: Actions, masked: bool) -> dict[str, Head]:
    heads: dict[str, Head] = {}
    for array in actions.arrays:
        if array.is_continuous:
            heads[array.heads[0]] = Continuous(tuple(array.low.tolist()), tuple(array.high.tolist()))
        else:
            heads |= {
                name: Categorical(size, masked) for name, size in zip(array.heads, array.sizes, strict=True)
            }
    return heads


def _read(space: spaces.Space, name: str, taken: set[str]) -> Actions:
    """Heads are named after a Dict's keys, or else `action`, with a number for each place within that."""
    if isinstance(space, spaces.Dict | spaces.Tuple) and not len(space):
        raise UserError(f"The action {name or 'space'} is empty. Give it a part to choose, or leave it out.")
    if isinstance(space, spaces.Dict):
        parts = (
            _read(inner, f"{name}_{key}" if name else str(key), taken) for key, inner in named_parts(space)
        )
        return ActionGroup(tuple(parts), tuple(space.keys()))
    name = name or "action"
    if isinstance(space, spaces.Tuple):
        return ActionGroup(tuple(_read(inner, f"{name}_{place}", taken) for place, inner in enumerate(space)))

    is_continuous = False
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        low = np.ravel(space.start)
        high = (
            low + np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(np.int64) - 1
        )
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape).ravel(), np.ones(space.shape).ravel()
    elif isinstance(space, spaces.Box):
        low, high = space.low.ravel(), space.high.ravel()
        is_continuous = space.dtype.kind == "f" or (high.astype(float) - low).max() >= _MOST_WHOLE_CHOICES
    else:
        raise UserError(
            f"The action {name!r} is a {type(space).__name__} space, which Playloop cannot choose from. Wrap the "
            "game to take Box, Discrete, MultiDiscrete or MultiBinary spaces, alone or in a Dict or Tuple."
        )
    if is_continuous and space.dtype.kind != "f" and space.dtype.itemsize == 8:
        # Rounding goes through floats, which cannot hold the largest of these.
        low, high = (np.clip(bound, -_LARGEST_EXACT, _LARGEST_EXACT) for bound in (low, high))
    if not is_continuous:
        low, high = low.astype(np.int64), high.astype(np.int64)
    names = [name] if is_continuous or not space.shape else [f"{name}_{place}" for place in range(low.size)]
    heads = tuple(_unique(wanted, taken) for wanted in names)
    is_number = isinstance(space, spaces.Discrete)
    return ActionArray(heads, space.shape, space.dtype.name, low, high, bool(is_continuous), is_number)


def _unique(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name
