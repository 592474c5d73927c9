"""Rewrite a network in Keras's own layers and operations, which load anywhere and in safe mode.

A custom layer is replaced by what its `portable` method, or else its `call`, does to symbolic tensors.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from playloop.models.inputs import Tensor, Widen
from playloop.models.networks import centred
from playloop.plugins.specs import Layer, Observable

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
            return _rewriting(operation)(*arguments, **options)
        except (TypeError, ValueError, AttributeError, NotImplementedError):
            pass  # It needs real tensors, as TensorFlow's own functions do.
    elif type(operation).__name__ == "Matmul" and _is_weight_matrix(arguments[-1]):
        return _as_dense(*arguments)
    else:
        arguments = keras.tree.map_structure(_constant, arguments)
    return operation(*arguments, **options)


def _rewriting(layer: keras.Layer) -> Callable[..., Any]:
    if isinstance(layer, Widen):
        return lambda *arrays: ops.concatenate(list(map(_as_floats, layer.kinds, arrays)), axis=-1)
    if isinstance(layer, centred.Glimpses):
        return lambda picture: _glimpses(picture, layer.kind.high)
    return getattr(layer, "portable", layer.call)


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


def _as_floats(kind: Observable, array: Tensor) -> Tensor:
    """`Widen`, whose own form is fused for speed."""
    if isinstance(kind, Layer):
        classes = np.array(range(kind.classes) if kind.one_hot is None else kind.one_hot, np.int32)
        return ops.cast(ops.equal(ops.expand_dims(ops.cast(array, "int32"), -1), classes), "float32")
    share = ops.cast(array, "float32") / kind.high
    return {"log": lambda: ops.log1p(8 * share), "signed": lambda: 2 * share - 1, "unit": lambda: share}[
        kind.scaling
    ]()


def _glimpses(picture: Tensor, high: float) -> list[Tensor]:
    """`centred.glimpses`, likewise."""
    picture = ops.cast(picture, "float32")
    newest, views = picture[:, :, :, -1], []
    row, column = _middle(ops.max(newest, axis=2)), _middle(ops.max(newest, axis=1))
    for rows, columns, stride in centred.VIEWS:
        view = _around(_around(picture, row, rows, stride, axis=1), column, columns, stride, axis=2)
        views.append((view - ops.mean(view, axis=(1, 2, 3), keepdims=True)) * (centred.CONTRAST / high))
    return views


def _middle(peaks: Tensor) -> Tensor:
    holds = ops.cast(ops.equal(peaks, ops.max(peaks, axis=1, keepdims=True)), "int32")
    total = ops.sum(holds * np.arange(peaks.shape[1], dtype=np.int32), axis=1)
    return total // ops.maximum(ops.sum(holds, axis=1), 1)


def _around(picture: Tensor, centre: Tensor, count: int, stride: int, axis: int) -> Tensor:
    offsets = (np.arange(count, dtype=np.int32) - count // 2) * stride
    places = ops.clip(ops.expand_dims(centre, 1) + offsets, 0, picture.shape[axis] - 1)
    shape = (-1, count, 1, 1) if axis == 1 else (-1, 1, count, 1)
    return ops.take_along_axis(picture, ops.reshape(places, shape), axis=axis)
