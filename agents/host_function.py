"""Call a TensorFlow function on NumPy arrays cheaply enough to do so at every step of a game.

For a small network, a `tf.function` spends far longer matching its arguments and converting each array than
computing. This one is traced once, and its arrays cross as one flat vector for each dtype.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import tensorflow as tf

_ALIGNMENT = 64  # Bytes. TensorFlow's kernels count on it.


class _Packing:
    """Where each array of a tree lies among the vectors."""

    def __init__(self, tree: Any) -> None:
        leaves, self._structure = jax.tree.flatten(tree)
        dtypes = [tf.as_dtype(leaf.dtype) for leaf in leaves]
        self._members = {dtype: [i for i, own in enumerate(dtypes) if own == dtype] for dtype in dtypes}
        self._places: list[tuple[int, slice, tuple[int, ...]]] = []
        ends = dict.fromkeys(self._members, 0)
        for leaf, dtype in zip(leaves, dtypes, strict=True):
            start, ends[dtype] = ends[dtype], ends[dtype] + math.prod(leaf.shape)
            self._places.append((list(ends).index(dtype), slice(start, ends[dtype]), tuple(leaf.shape)))
        self.specs = [tf.TensorSpec([size], dtype) for dtype, size in ends.items()]

    def groups(self, tree: Any) -> list[list[Any]]:
        """The arrays that make each vector."""
        leaves = self._structure.flatten_up_to(tree)
        return [[leaves[index] for index in members] for members in self._members.values()]

    def unpack(self, vectors: Sequence[Any], reshape: Callable[[Any, tuple[int, ...]], Any]) -> Any:
        return self._structure.unflatten(
            [reshape(vectors[index][span], shape) for index, span, shape in self._places]
        )


class HostFunction:
    """`function`, compiled for trees of arrays shaped like the `examples`. Call it from one thread at a time."""

    def __init__(self, function: Callable[..., Any], examples: tuple[Any, ...], xla: bool = False) -> None:
        self._arguments = _Packing(examples)

        def packed(*vectors: tf.Tensor) -> list[tf.Tensor]:
            results = function(*self._arguments.unpack(vectors, tf.reshape))
            self._results = _Packing(results)
            groups = self._results.groups(results)
            return [tf.concat([tf.reshape(leaf, [-1]) for leaf in group], 0) for group in groups]

        traced = tf.function(packed, jit_compile=xla, autograph=False)
        self._concrete = traced.get_concrete_function(*self._arguments.specs)
        self._call, self._weights = self._concrete.inference_fn.call_flat, self._concrete.captured_inputs
        self._vectors = [_aligned(spec) for spec in self._arguments.specs]
        self(*examples)

    def __call__(self, *arguments: Any) -> Any:
        for group, vector in zip(self._arguments.groups(arguments), self._vectors, strict=True):
            np.concatenate(group, axis=None, out=vector, casting="unsafe")
        # These share the vectors' memory. They are made anew each time, since a GPU keeps its copy of a tensor.
        tensors = [tf.experimental.dlpack.from_dlpack(vector.__dlpack__()) for vector in self._vectors]
        results = [result.numpy() for result in self._call(*tensors, *self._weights)]
        return self._results.unpack(results, np.ndarray.reshape)


def _aligned(spec: tf.TensorSpec) -> np.ndarray:
    size = spec.shape[0] * spec.dtype.size
    space = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -space.ctypes.data % _ALIGNMENT
    return space[start : start + size].view(spec.dtype.as_numpy_dtype)
