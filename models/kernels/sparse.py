"""A dense layer for inputs that are mostly zeros, as a flattened grid of one-hot classes is."""

import math

import keras
import tensorflow as tf

from playloop.models.inputs import Tensor
from playloop.plugins.specs import GameSpec, Layer

# Past this share of possible non-zeros, or on few inputs, skipping the zeros costs more than it saves.
_LARGEST_SHARE = 0.3
_FEWEST_INPUTS = 512


class Dense(keras.layers.Dense):
    """Keras's own layer, by name and weights too, with a product that skips zeros."""

    def call(self, inputs: Tensor) -> Tensor:
        return self.activation(tf.nn.bias_add(tf.matmul(inputs, self.kernel, a_is_sparse=True), self.bias))

    def portable(self, inputs: Tensor) -> Tensor:
        plain = keras.layers.Dense(self.units, self.activation, kernel_initializer="zeros")
        outputs = plain(inputs)
        plain.set_weights(self.get_weights())
        return outputs


def pays(spec: GameSpec, width: int) -> bool:
    """Whether skipping zeros is faster, for `width` inputs that hold everything the game shows.

    The kernel exists only for CPUs, and does not beat their bfloat16 instructions.
    """
    layers = [kind for kind in spec.observations.values() if isinstance(kind, Layer) and not kind.embedding]
    zeros = sum(math.prod(kind.shape) * (len(kind.one_hot or range(kind.classes)) - 1) for kind in layers)
    return (
        width >= _FEWEST_INPUTS
        and width - zeros <= _LARGEST_SHARE * width
        and keras.config.dtype_policy().compute_dtype == "float32"
        and not tf.config.list_physical_devices("GPU")
    )
