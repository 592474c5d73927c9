"""TensorFlow's strategy over several machines.

TensorFlow has no public way to lengthen its heartbeat's deadline, or to wake a worker that waits for a lost
one. This file uses its private `context` for those two, and is imported only when there are several workers.
"""

import contextlib
import os
import signal

import tensorflow as tf
from tensorflow.python.eager.context import context, coordination_config_pb2

from playloop.compute.cluster.team import Team
from playloop.plugins.errors import UserError
from playloop.system.environment import quiet_native_logs, say


def cluster_strategy(kind: str, count: int, team: Team) -> tf.distribute.Strategy:
    assert team.layout
    workers = team.layout.workers
    if kind == "CPU" and count > 1:
        raise UserError(f"--num_devices is {count}, but a worker without a GPU is one device. Give 0.")
    theirs = team.gather(f"{count} {kind}{'s' * (count > 1)}")
    if odd := [rank for rank in range(team.size) if theirs[rank] != theirs[0]]:
        raise UserError(
            f"The workers differ: {workers[0]} has {theirs[0]} and {workers[odd[0]]} has {theirs[odd[0]]}. "
            "Give them the same devices, with --num_devices or CUDA_VISIBLE_DEVICES."
        )
    # Its gRPC server takes only the port from a worker's address, and has no setting for the interface.
    say(
        f"Warning: TensorFlow listens on port {team.layout.own.port} of every interface, whatever host TF_CONFIG "
        "names. Whoever reaches that port can run code as you, so use a firewall or a network that you trust."
    )
    # The workers have just met directly, and gRPC would go through any web proxy instead.
    unproxied = os.environ.get("no_grpc_proxy") or os.environ.get("no_proxy", "")  # noqa: SIM112
    os.environ["no_grpc_proxy"] = ",".join([*(worker.host for worker in workers), unproxied]).strip(",")  # noqa: SIM112
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec({"worker": [worker.address for worker in workers]}),
        task_type="worker",
        task_id=team.rank,
        num_accelerators={"GPU": count} if kind == "GPU" else {},
    )
    # Left to itself, TensorFlow gives up on a silent worker after 10 seconds. The team's deadline must come first.
    context().configure_coordination_service(
        "standalone",
        "/job:worker/task:0",
        heartbeat_timeout_in_ms=int(1000 * (4 * team.seconds + 60)),
        coordinated_jobs=[coordination_config_pb2.CoordinatedJob(name="worker", num_tasks=team.size)],
    )
    try:
        with quiet_native_logs():
            strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver)
    except RuntimeError:
        raise UserError(
            "TensorFlow is already running, so it cannot join others. Train in a new process."
        ) from None
    team.on_failure = lambda: context().abort_collective_ops(tf.errors.UNAVAILABLE, "A worker was lost.")
    # TensorFlow has put a handler of its own in place of ours. Only the main thread can undo that.
    with contextlib.suppress(ValueError):
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))
    return strategy
