"""Move batches between the host and the replicas, and take statistics over all of them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from playloop.models.inputs import Tensor

Tree = Any  # A nest of arrays, or of per-replica tensors.


def split(strategy: tf.distribute.Strategy, tree: Tree, axis: int = 0) -> Tree:
    """Give each replica, on any machine, an equal share of each array along `axis`, on its own device."""
    return _deal(strategy, tree, axis, strategy.num_replicas_in_sync)


def split_here(strategy: tf.distribute.Strategy, tree: Tree, axis: int = 0) -> Tree:
    """As `split`, for arrays that hold only this machine's games."""
    return _deal(strategy, tree, axis, len(strategy.extended.worker_devices))


def share_here(strategy: tf.distribute.Strategy, count: int) -> slice:
    """Which of `count` games, or of anything else shared equally, are this machine's."""
    machines = count_machines(strategy)
    rank = strategy.cluster_resolver.task_id if machines > 1 else 0
    return slice(rank * count // machines, (rank + 1) * count // machines)


def count_machines(strategy: tf.distribute.Strategy) -> int:
    return strategy.num_replicas_in_sync // len(strategy.extended.worker_devices)


def join(strategy: tf.distribute.Strategy, tree: Tree, axis: int = 0) -> Tree:
    """The inverse of `split`: NumPy arrays over all replicas. Every machine must call it, and gets them all."""
    trees = strategy.experimental_local_results(tree)
    shares = [[leaf.numpy() for leaf in tf.nest.flatten(share)] for share in trees]
    if count_machines(strategy) > 1:
        shares = _of_all_machines(strategy, shares)
    joined = [np.concatenate(parts, axis) for parts in zip(*shares, strict=True)]
    return tf.nest.pack_sequence_as(trees[0], joined)


def _deal(strategy: tf.distribute.Strategy, tree: Tree, axis: int, count: int) -> Tree:
    devices = strategy.extended.worker_devices

    def share(context: tf.distribute.experimental.ValueContext) -> Tree:
        index = context.replica_id_in_sync_group
        with tf.device(devices[index % len(devices)]):
            return tf.nest.map_structure(
                lambda array: tf.identity(np.split(array, count, axis)[index % count]), tree
            )

    return strategy.experimental_distribute_values_from_function(share)


def _of_all_machines(
    strategy: tf.distribute.Strategy, shares: list[list[np.ndarray]]
) -> list[list[np.ndarray]]:
    """From the arrays of each replica here, to those of every replica."""
    # Collectives take few dtypes, so each share travels as one record of 64-bit words.
    fields = [(str(index), array.dtype, array.shape) for index, array in enumerate(shares[0])]
    record = np.dtype([*fields, ("padding", np.int64)], align=True)
    words = np.array([(*share, 0) for share in shares], record).view(np.int64)
    gathered = _all_gather(strategy)(split_here(strategy, words))
    records = strategy.experimental_local_results(gathered)[0].numpy().view(record)
    return [[share[name] for name, *_ in fields] for share in records]


@functools.cache
def _all_gather(strategy: tf.distribute.Strategy) -> Callable[[Tree], Tree]:
    def gather(words: Tensor) -> Tensor:
        # The copy gives the argument a device, without which it cannot be gathered.
        return tf.distribute.get_replica_context().all_gather(tf.identity(words), axis=0)

    return tf.function(lambda words: strategy.run(gather, (words,)), autograph=False)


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
