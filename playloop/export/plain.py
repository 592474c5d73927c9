"""Rewrite a network in Keras's own layers and operations, which load anywhere and in safe mode.

A custom layer is replaced by what its `portable` method, or else its `call`, does to symbolic tensors.
"""

from typing import Any

import keras
from keras import ops

from playloop.models.inputs import Tensor

_DEEPEST_NESTING = 8


def plain(model: keras.Model) -> keras.Model:
    """The same function on the same weights. A layer that cannot be rewritten stays as it is."""
    for _ in range(_DEEPEST_NESTING):  # A rewritten layer may have called others.
        before = foreign_layers(model)
        model = keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=_call)
        if not before or foreign_layers(model) == before:
            break
    return model


def foreign_layers(model: keras.Model) -> list[keras.Layer]:
    """Those that would need code of their own to load."""
    nested = (foreign_layers(layer) for layer in model.layers if isinstance(layer, keras.Model))
    return [*filter(_is_foreign, model.layers), *(layer for layers in nested for layer in layers)]


def _is_foreign(operation: keras.Operation) -> bool:
    return isinstance(operation, keras.layers.Lambda) or not type(operation).__module__.startswith("keras.")


def _call(operation: keras.Operation, *arguments: Any, **options: Any) -> Any:
    if _is_foreign(operation):
        try:
            return getattr(operation, "portable", operation.call)(*arguments, **options)
        except (TypeError, ValueError, AttributeError, NotImplementedError):
            pass  # It needs real tensors, as TensorFlow's own functions do.
    elif type(operation).__name__ == "Matmul" and _is_weight_matrix(arguments[-1]):
        return _as_dense(*arguments)
    else:
        arguments = keras.tree.map_structure(_constant, arguments)
    return operation(*arguments, **options)


def _constant(value: Any) -> Any:
    """A SavedModel would keep a weight's name, and refuses those of classes that begin with an underscore."""
    return ops.convert_to_tensor(value.numpy()) if isinstance(value, keras.Variable) else value


def _is_weight_matrix(value: Any) -> bool:
    return isinstance(value, keras.Variable) and value.ndim == 2


def _as_dense(features: Tensor, matrix: keras.Variable) -> Tensor:
    """An operation's constants are stored as JSON text, which would not do for a large matrix."""
    dense = keras.layers.Dense(matrix.shape[1], use_bias=False, kernel_initializer="zeros")
    product = dense(features)
    dense.set_weights([matrix.numpy()])
    return product
