"""Compile functions and loops into TensorFlow graphs."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from playloop.models.inputs import Tensor

_NARROW = (tf.uint8, tf.int8, tf.uint16, tf.int16, tf.uint32)


def compiled(function: Callable[..., Any], xla: bool = False) -> Any:
    return tf.function(function, jit_compile=xla, autograph=False)


def merge_time(tensor: Tensor) -> Tensor:
    """`[T, B, ...]` to `[T * B, ...]`."""
    return tf.reshape(tensor, [tensor.shape[0] * tensor.shape[1], *tensor.shape[2:]])


def gatherer(platform: str, axis: int = 0) -> Callable[[Any, Tensor], Any]:
    """A function that takes the same places along `axis` from every tensor of a nest."""

    def gather(tree: Any, places: Tensor) -> Any:
        return tf.nest.map_structure(lambda tensor: tf.gather(tensor, places, axis=axis), tree)

    # On a GPU only XLA can gather narrow integers. TensorFlow would copy the whole tensor to the host.
    return gather if platform == "cpu" else compiled(gather, xla=True)


def scan(
    function: Callable[[Any, Tensor], tuple[Any, Any]], carry: Any, length: int, platform: str = "cpu"
) -> tuple[Any, Any]:
    """Loop `carry, output = function(carry, time)` in a graph, and stack the outputs along a first axis."""
    if platform != "cpu":
        return _scan_words(function, carry, length)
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


def _scan_words(
    function: Callable[[Any, Tensor], tuple[Any, Any]], carry: Any, length: int
) -> tuple[Any, Any]:
    """`scan` for a GPU, whose lists cannot hold narrow integers. Their bytes are stacked as 64-bit words."""
    step = compiled(function)
    _, layout = step.get_concrete_function(carry, tf.TensorSpec((), tf.int32)).structured_outputs

    def packed_step(carry: Any, time: Tensor) -> tuple[Any, Any]:
        carry, output = step(carry, time)
        return carry, tf.nest.map_structure(_to_words, output)

    carry, words = scan(packed_step, carry, length)
    return carry, tf.nest.map_structure(_from_words, words, layout)


def _to_words(tensor: Tensor) -> Tensor:
    if tensor.dtype not in _NARROW:
        return tensor
    numbers, per_word = tf.reshape(tensor, [-1]), tf.int64.size // tensor.dtype.size
    if spare := -numbers.shape[0] % per_word:
        numbers = tf.concat([numbers, tf.zeros(spare, tensor.dtype)], axis=0)
    return tf.bitcast(tf.reshape(numbers, [-1, per_word]), tf.int64)


def _from_words(words: Tensor, like: Tensor) -> Tensor:
    """Undo `_to_words` for a stack of tensors, each shaped `like` this one."""
    if like.dtype not in _NARROW:
        return words
    numbers = tf.reshape(tf.bitcast(words, like.dtype), [words.shape[0], -1])
    return tf.reshape(numbers[:, : like.shape.num_elements()], [words.shape[0], *like.shape])
