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
    if background is not None:
        if pictures.dtype.kind == "b":
            return shifted(pictures.astype(np.uint8), offsets, background) > 0
        if pictures.dtype.kind == "f":
            return (shifted(pictures - background, offsets) + background).astype(pictures.dtype)
        still, limits = (
            background.round().astype(np.promote_types(pictures.dtype, np.int16)),
            np.iinfo(pictures.dtype),
        )
        moved = shifted(pictures - still, offsets) + still
        return np.clip(moved, limits.min, limits.max, out=moved).astype(pictures.dtype)
    reach, (height, width) = np.abs(offsets).max(), pictures.shape[1:3]
    padded = np.pad(pictures, [(0, 0), (reach, reach), (reach, reach), (0, 0)], "edge")
    return np.stack(
        [
            own[top : top + height, left : left + width]
            for own, (top, left) in zip(padded, reach - offsets, strict=True)
        ]
    )
