"""Metrics that nobody declared: the numbers in the last `info` of each episode."""

import logging
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from playloop.plugins.specs import UNNAMED_METRIC

logger = logging.getLogger(__name__)

_COLUMNS = 32


class InfoMetrics:
    """A number may first show late in training, so a fixed table's columns get their names as they are seen.

    A name's checksum chooses its column, so that a continued run and other machines choose the same one.
    """

    def __init__(self, is_on: bool = True) -> None:
        self.names = tuple(f"{UNNAMED_METRIC}{column}" for column in range(_COLUMNS * is_on))
        self._columns: dict[str, int | None] = {}
        self._only_true: set[str] = set()  # Flags that a game leaves out instead of making them false.

    def table(self, count: int, numbers: list[tuple[int, dict[str, Any]]]) -> np.ndarray:
        """`[count, columns]`, NaN where there is no value."""
        table = np.full((count, len(self.names)), np.nan, np.float32)
        for row, own in numbers if self.names else ():
            for name, value in own.items():
                if name not in self._columns:
                    self._place(name)
                if value is not True:
                    self._only_true.discard(name)
                if (column := self._columns[name]) is not None:
                    table[row, column] = value
        return table

    def summarise(self, episodes: Mapping[str, np.ndarray]) -> dict[str, float]:
        summary = {}
        for name in sorted(episodes.keys() & self._columns.keys()):
            values = np.nan_to_num(episodes[name]) if name in self._only_true else episodes[name]
            if (known := values[~np.isnan(values)]).size:
                summary[name] = float(known.mean())
        return summary

    def _place(self, name: str) -> None:
        first = zlib.crc32(name.encode(errors="replace"))
        order = [(first + step) % _COLUMNS for step in range(_COLUMNS)]
        column = next((column for column in order if self.names[column].startswith(UNNAMED_METRIC)), None)
        if column is not None:
            self.names = (*self.names[:column], name, *self.names[column + 1 :])
            self._only_true.add(name)
        elif None not in self._columns.values():
            logger.warning(f"Only {_COLUMNS} numbers of the game's info are reported, so {name!r} is not.")
        self._columns[name] = column
