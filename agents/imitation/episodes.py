"""A recorded episode, and the reading of its arrays. Axes: T steps, K reward terms."""

from typing import NamedTuple

import h5py
import numpy as np

from playloop.plugins.contract import Arrays, View


class Episode(NamedTuple):
    """T steps of one episode, which may be all of it. Action t was taken on view t, and led to view t + 1."""

    views: View  # [T + 1, ...]
    actions: Arrays  # [T, ...] for each head.
    terms: np.ndarray  # [T, K] float32, unweighted.
    score: np.ndarray  # [T]
    terminated: np.ndarray  # [T]
    truncated: np.ndarray  # [T]
    valid: np.ndarray  # [T] False where nothing can be learnt, as from an unreadable frame.


class Rows(NamedTuple):
    """A stretch of the arrays of one stored episode."""

    group: h5py.Group
    start: int
    stop: int

    def of_steps(self, place: str, shape: tuple[int, ...], dtype: str) -> np.ndarray:
        return self._read(place, shape, dtype, self.stop)

    def of_views(self, place: str, shape: tuple[int, ...], dtype: str) -> np.ndarray:
        """With one more row: the view that the last step led to."""
        return self._read(place, shape, dtype, self.stop + 1)

    def dataset(self, place: str) -> h5py.Dataset:
        found = self.group[place]
        if found.file != self.group.file or found.external or found.is_virtual:
            raise ValueError(f"{place} refers to another file")
        return found

    def _read(self, place: str, shape: tuple[int, ...], dtype: str, stop: int) -> np.ndarray:
        dataset = self.dataset(place)
        if dataset.shape[1:] != tuple(shape) or len(dataset) < stop:
            raise ValueError(
                f"{place} has the shape {dataset.shape}, not {stop} or more rows of {tuple(shape)}"
            )
        return np.asarray(dataset[self.start : stop], dtype)
