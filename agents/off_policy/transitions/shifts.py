"""Shift replayed pictures at random, so that the network cannot learn them by heart. Axes: N samples."""

import numpy as np

from playloop.agents.off_policy.dqn import shiftable_grids
from playloop.models.policy import Policy
from playloop.models.timestep import Timestep
from playloop.models.widening import from_floats
from playloop.plugins.specs import Image


class Shifter:
    """Moves all the pictures of a grid together, by up to `reach` pixels each way."""

    def __init__(self, policy: Policy, reach: int) -> None:
        self._policy, self._reach = policy, reach
        self._grids = shiftable_grids(policy.spec) if reach else []
        self._backgrounds: dict[str, np.ndarray] = {}

    def note_statistics(self) -> None:
        """Call it when the policy's observation statistics have changed."""
        for name, layer in self._policy.standardizers.items():
            if self._grids and isinstance(layer.kind, Image):
                self._backgrounds[name] = from_floats(layer.kind, layer.mean.numpy())

    def __call__(self, timestep: Timestep, random: np.random.Generator) -> Timestep:
        observation = dict(timestep.view.observation)
        for names in self._grids:
            offsets = random.integers(-self._reach, self._reach + 1, (len(timestep.episode_start), 2))
            for name in names:
                observation[name] = shifted(observation[name], offsets, self._backgrounds.get(name))
        return timestep._replace(view=timestep.view._replace(observation=observation))


def shifted(pictures: np.ndarray, offsets: np.ndarray, background: np.ndarray | None = None) -> np.ndarray:
    """`[N, height, width, channels]` pictures, each moved down and right by its `[N, 2]` offsets.

    Edges are repeated. A `background` stays where it is, and only what differs from it moves. The network
    subtracts that background, so moving it would draw outlines that play never shows.
    """
    still = np.zeros(pictures.shape[1:]) if background is None else background
    if pictures.dtype.kind == "b":
        return shifted(pictures.astype(np.uint8), offsets, still) > 0
    if pictures.dtype.kind == "f":
        still, limits = still.astype(pictures.dtype), None
    else:
        still = still.round().astype(np.promote_types(pictures.dtype, np.int16))
        limits = np.array([np.iinfo(pictures.dtype).min, np.iinfo(pictures.dtype).max], still.dtype)
    rows, columns = map(np.arange, pictures.shape[1:3])
    result = np.empty_like(pictures)
    # One picture fits in the processor's cache, so this loop is several times as fast as whole-batch arithmetic.
    for index, (down, right) in enumerate(offsets):
        moved = (pictures[index] - still).take(rows - down, 0, mode="clip")
        moved = moved.take(columns - right, 1, mode="clip") + still
        result[index] = moved if limits is None else moved.clip(*limits)
    return result
