"""Compile functions and loops into TensorFlow graphs."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from playloop.models.inputs import Tensor


def compiled(function: Callable[..., Any], xla: bool = False) -> Any:
    return tf.function(function, jit_compile=xla, autograph=False)


def merge_time(tensor: Tensor) -> Tensor:
    """`[T, B, ...]` to `[T * B, ...]`."""
    return tf.reshape(tensor, [tensor.shape[0] * tensor.shape[1], *tensor.shape[2:]])


def scan(function: Callable[[Any, Tensor], tuple[Any, Any]], carry: Any, length: int) -> tuple[Any, Any]:
    """Loop `carry, output = function(carry, time)` in a graph, and stack the outputs along a first axis."""
    step = compiled(function)
    _, layout = step.get_concrete_function(carry, tf.TensorSpec((), tf.int32)).structured_outputs
    stacks = tf.nest.map_structure(
        lambda leaf: tf.TensorArray(leaf.dtype, length, element_shape=leaf.shape), layout
    )

    def body(time: Tensor, carry: Any, stacks: Any) -> tuple[Tensor, Any, Any]:
        carry, output = step(carry, time)
        return (
            time + 1,
            carry,
            tf.nest.map_structure(lambda stack, leaf: stack.write(time, leaf), stacks, output),
        )

    _, carry, stacks = tf.while_loop(
        lambda time, *_: time < length, body, (tf.constant(0), carry, stacks), parallel_iterations=1
    )
    return carry, tf.nest.map_structure(lambda stack: stack.stack(), stacks)
