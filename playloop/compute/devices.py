"""Choose the devices to train on, and the `tf.distribute` strategy over them."""

import contextlib
import os
import platform
import signal
from dataclasses import dataclass, field

import tensorflow as tf
from tensorflow.python.eager.context import context, coordination_config_pb2

from playloop.compute.cluster.team import Team
from playloop.plugins.cache import processor
from playloop.plugins.errors import UserError
from playloop.system.environment import quiet_native_logs, say


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    kind: str  # "CPU" or "GPU".
    model: str
    has_bfloat16: bool
    team: Team = field(default_factory=Team)

    @property
    def count(self) -> int:
        """Over all machines."""
        return self.strategy.num_replicas_in_sync

    @property
    def description(self) -> str:
        here = self.count // self.team.size
        logical = "logical " if self.kind == "CPU" and here > 1 else ""
        workers = f"{self.team.size} workers, each with " if self.team.size > 1 else ""
        return f"{workers}{here} {logical}{self.kind}{'s' * (here > 1)} ({self.model})"


def find_devices(count: int, team: Team | None = None) -> Devices:
    """`count` GPUs on each machine, or all of them for 0. Without any, that many logical CPUs stand in."""
    team = team or Team()
    if gpus := tf.config.list_physical_devices("GPU"):
        if count > len(gpus):
            raise UserError(
                f"--num_devices is {count}, but TensorFlow sees {len(gpus)} GPUs. Lower it, or give 0 for all."
            )
        details = tf.config.experimental.get_device_details(gpus[0])
        has_bfloat16 = details.get("compute_capability", (0, 0)) >= (8, 0)
        kind, count, model = "GPU", count or len(gpus), details.get("device_name", "GPU")
    else:
        model, instructions = processor()
        has_bfloat16 = not {"avx512_bf16", "amx_bf16"}.isdisjoint(instructions)
        kind, count = "CPU", max(count, 1)
    strategy = _cluster_strategy(kind, count, team) if team.size > 1 else _strategy(kind, count)
    return Devices(strategy, kind, model, has_bfloat16, team)


def split_cpu(count: int) -> None:
    """Make `count` logical CPUs. TensorFlow allows this only before it first runs anything."""
    with contextlib.suppress(RuntimeError):
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * count)
    if len(tf.config.list_logical_devices("CPU")) < count:
        raise UserError(
            f"TensorFlow is already running on fewer than {count} devices. Train in a new process."
        )


def _strategy(kind: str, count: int) -> tf.distribute.Strategy:
    names = [f"/{kind}:{index}" for index in range(count)]
    if count == 1:
        return tf.distribute.OneDeviceStrategy(names[0])
    if kind == "CPU":
        split_cpu(count)
    # The default, NCCL, exists only for GPUs on Linux.
    has_nccl = kind == "GPU" and platform.system() == "Linux"
    return tf.distribute.MirroredStrategy(names, None if has_nccl else tf.distribute.ReductionToOneDevice())


def _cluster_strategy(kind: str, count: int, team: Team) -> tf.distribute.Strategy:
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
