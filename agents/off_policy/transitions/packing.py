"""Keep large arrays as compressed bytes, each distinct frame once."""

import functools
import itertools
import math
from collections.abc import Callable

import lz4.block
import numpy as np

LARGE = 1024  # Bytes. A smaller array is not worth compressing.
Packer = Callable[[bytes], bytes]


def packer(remembered: int) -> Packer:
    """Compresses bytes, and gives the very same object for bytes that equal one of the last few it was given."""
    return functools.lru_cache(remembered)(lz4.block.compress)


def frames_in(blank: np.ndarray) -> int:
    """A picture is kept channel by channel, since a stack of frames shares most of them with the stack before."""
    return blank.shape[-1] if blank.ndim == 3 and blank[..., 0].nbytes >= LARGE else 1


class PackedColumn:
    """Reads and writes like an array of `size` rows that are shaped like `blank`, indexed by an array of places.

    `frames` holds references, so Python frees a frame when the last row that shows it is overwritten.
    """

    def __init__(self, blank: np.ndarray, size: int, pack: Packer) -> None:
        self._blank, self._pack = blank, pack
        self.frames = np.empty((size, frames_in(blank)), object)

    def __setitem__(self, places: np.ndarray, arrays: np.ndarray) -> None:
        for place, array in zip(places, np.asarray(arrays, self._blank.dtype), strict=True):
            channels = array.reshape(-1, self.frames.shape[1]).T
            self.frames[place] = [self._pack(channel.tobytes()) for channel in channels]

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        count = self.frames.shape[1]
        arrays = np.empty((len(places), math.prod(self._blank.shape) // count, count), self._blank.dtype)
        for index, frames in enumerate(self.frames[places].T):
            unpacked = np.frombuffer(b"".join(map(lz4.block.decompress, frames)), arrays.dtype)
            arrays[:, :, index] = unpacked.reshape(arrays.shape[:2])
        return arrays.reshape(len(places), *self._blank.shape)


class FrameTable:
    """Numbers distinct frames, so that a checkpoint holds each of them once and needs no pickle."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    def number(self, frames: np.ndarray) -> np.ndarray:
        numbers = [self._numbers.setdefault(frame, len(self._numbers)) for frame in frames.flat]
        return np.array(numbers, np.int64).reshape(frames.shape)

    @property
    def nbytes(self) -> int:
        return sum(map(len, self._numbers))

    def arrays(self) -> dict[str, np.ndarray]:
        ends = np.cumsum([0, *map(len, self._numbers)])
        return {"frame_bytes": np.frombuffer(b"".join(self._numbers), np.uint8), "frame_ends": ends}

    @staticmethod
    def frames(arrays: dict[str, np.ndarray]) -> np.ndarray:
        """The frames by number, from what `arrays` gave."""
        data, ends = arrays["frame_bytes"], arrays["frame_ends"]
        return np.array([data[start:end].tobytes() for start, end in itertools.pairwise(ends)], object)
