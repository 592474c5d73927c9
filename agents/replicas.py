"""Move batches between the host and the replicas, and take statistics over all of them."""

from typing import Any

import numpy as np
import tensorflow as tf

from playloop.models.inputs import Tensor

Tree = Any  # A nest of arrays, or of per-replica tensors.


def split(strategy: tf.distribute.Strategy, tree: Tree, axis: int = 0) -> Tree:
    """Give each replica an equal share of each array along `axis`, on its own device."""

    def share(context: tf.distribute.experimental.ValueContext) -> Tree:
        index, count = context.replica_id_in_sync_group, context.num_replicas_in_sync
        with tf.device(strategy.extended.worker_devices[index]):
            return tf.nest.map_structure(lambda array: tf.identity(np.split(array, count, axis)[index]), tree)

    return strategy.experimental_distribute_values_from_function(share)


def join(strategy: tf.distribute.Strategy, tree: Tree, axis: int = 0) -> Tree:
    """The inverse of `split`: NumPy arrays over all replicas."""
    shares = strategy.experimental_local_results(tree)
    return tf.nest.map_structure(
        lambda *parts: np.concatenate([part.numpy() for part in parts], axis), *shares
    )


def global_sum(tensors: Tree) -> Tree:
    """Inside `strategy.run`: the sum over the replicas."""
    return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, tensors)


def mean_weights(counts: Tensor) -> Tensor:
    """Turn `[T, B, K]` flags into weights whose sum over all replicas is 1 for each K, or 0 if none is set."""
    return counts / tf.maximum(global_sum(tf.reduce_sum(counts, [0, 1])), 1.0)


def global_moments(values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The `[C]` mean and variance of `[T, B, C]` values, under `mean_weights`."""
    mean = global_sum(tf.reduce_sum(weights * values, [0, 1]))
    return mean, global_sum(tf.reduce_sum(weights * tf.square(values - mean), [0, 1]))


def standardize(values: Tensor, weights: Tensor) -> Tensor:
    mean, variance = global_moments(values, weights)
    # The constant keeps a batch of one, or of equal values, at zero.
    return (values - mean) / (tf.sqrt(variance) + 1e-8)
