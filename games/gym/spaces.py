"""Gymnasium's spaces as Playloop's observations and action heads."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from playloop.plugins import Categorical, Image, Layer, UserError, Vector
from playloop.plugins.conversion import Conversion
from playloop.plugins.specs import Observable

_MOST_ONE_HOT_CLASSES = 1024
_EMBEDDING_WIDTH = 64
_MOST_LEADING_CHANNELS = 16
_LARGEST_REAL_BOUND = 1e4  # A larger one stands for "unbounded", and dividing by it would erase the value.


class Part(NamedTuple):
    """One array of an observation."""

    name: str
    kind: Observable
    path: tuple[Any, ...]  # The keys that lead to it.
    conversion: Conversion

    def find(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation

    def convert(self, batch: np.ndarray) -> np.ndarray:
        return self.conversion.apply(batch, self.kind.shape).astype(self.kind.dtype, copy=False)

    def read(self, observation: Any) -> np.ndarray:
        """Always a new array, since games reuse theirs."""
        shape, dtype, *_ = self.conversion
        return self.convert(np.array(self.find(observation), dtype).reshape(1, *shape))[0]


def observation_parts(space: spaces.Space, path: tuple[Any, ...] = ()) -> Iterator[Part]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from observation_parts(inner, (*path, key))
        return
    name = "/".join(map(str, path)) or "observation"
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        kind, conversion = _classes(space)
    elif isinstance(space, spaces.MultiBinary):
        kind, conversion = _vector(spaces.Box(0, 1, space.shape))
    elif isinstance(space, spaces.Box):
        is_picture = len(space.shape) == 3 or (len(space.shape) == 2 and space.dtype == np.uint8)
        kind, conversion = _picture(space, name) if is_picture else _vector(space)
    else:
        raise UserError(
            f"The observation {f'{name!r} ' if path else ''}is a {type(space).__name__} space, which Playloop "
            "cannot read. Wrap the game to give Box, Discrete, MultiDiscrete or MultiBinary spaces, "
            "alone or in a Dict or Tuple."
        )
    yield Part(name, kind, path, conversion)


class Actions:
    """A head for each choice of a Discrete or MultiDiscrete space."""

    def __init__(self, space: spaces.Space, masked: bool) -> None:
        if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            raise UserError(
                f"The actions are a {type(space).__name__} space, and Playloop's agents choose only among Discrete "
                "or MultiDiscrete ones. Choose another game, or wrap this one to offer a set of actions."
            )
        self._space, self.masked, self._is_single = space, masked, isinstance(space, spaces.Discrete)
        sizes = _sizes(space).ravel().tolist()
        names = ["action"] if self._is_single else [f"action_{index}" for index in range(len(sizes))]
        self.heads = {name: Categorical(size, masked) for name, size in zip(names, sizes, strict=True)}
        self.firsts = dict(zip(names, np.ravel(space.start).tolist(), strict=True))

    def batch(self, choices: Mapping[str, Any]) -> list[Any]:
        """Each game's action, from `[B]` choices for each head."""
        if self._is_single:
            return np.add(choices["action"], self._space.start).tolist()
        flat = np.array([choices[name] for name in self.heads], self._space.dtype).T
        return list(flat.reshape(-1, *self._space.shape) + self._space.start)

    def masks(self, info: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """From `action_mask`, in the form that the space's `sample` takes. Without one, all is legal."""
        if not self.masked:
            return {}
        if (given := info.get("action_mask")) is None:
            return {name: np.ones(head.size, bool) for name, head in self.heads.items()}
        masks = [given]
        for _ in self._space.shape:
            masks = [inner for outer in masks for inner in outer]
        if [np.shape(mask) for mask in masks] != [(head.size,) for head in self.heads.values()]:
            raise UserError(
                f"The game's info['action_mask'] does not fit {self._space}. "
                "Give it in the form that action_space.sample takes, or under another name."
            )
        return {name: np.array(mask, bool) for name, mask in zip(self.heads, masks, strict=True)}


def _sizes(space: spaces.Discrete | spaces.MultiDiscrete) -> np.ndarray:
    return np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def _classes(space: spaces.Discrete | spaces.MultiDiscrete) -> tuple[Observable, Conversion]:
    sizes = _sizes(space)
    classes, shape = int(sizes.max()), (sizes.size,) if sizes.ndim else ()
    kind = Layer(shape, classes, embedding=_EMBEDDING_WIDTH if classes > _MOST_ONE_HOT_CLASSES else 0)
    start = np.asarray(space.start, np.int64)
    return kind, Conversion(sizes.shape, "int64", offset=start if start.any() else None)


def _vector(space: spaces.Box) -> tuple[Observable, Conversion]:
    """Each bounded element is divided by its bound, so that all reach the network at a like size."""
    bound = _bounds(space)
    scale = np.asarray(1 / np.where((bound > 0) & (bound <= _LARGEST_REAL_BOUND), bound, 1), np.float32)
    return Vector((scale.size,)), Conversion(space.shape, "float32", scale=scale)


def _picture(space: spaces.Box, grid: str) -> tuple[Observable, Conversion]:
    first, *_, last = space.shape
    # Stacked frames come with their channels first.
    leads = len(space.shape) == 3 and first <= _MOST_LEADING_CHANNELS and first < last == space.shape[1]
    dtype = "uint8" if space.dtype in (np.uint8, np.bool_) else "float32"
    height, width, channels = (*space.shape[1:], first) if leads else (*space.shape, 1)[:3]
    bound = float(_bounds(space).max())
    high = bound if 0 < bound <= _LARGEST_REAL_BOUND else 1.0
    kind = Image((height, width, channels), dtype, high, grid=grid)
    return kind, Conversion(space.shape, dtype, channels_first=leads)


def _bounds(space: spaces.Box) -> np.ndarray:
    return np.maximum(np.abs(space.low.astype(float)), np.abs(space.high.astype(float)))
