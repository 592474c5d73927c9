"""Choose the devices to train on, and the `tf.distribute` strategy over them."""

import contextlib
import functools
import platform
from dataclasses import dataclass, field

import tensorflow as tf

from playloop.compute.cluster.team import Team
from playloop.plugins.cache import processor
from playloop.plugins.errors import UserError


@dataclass(frozen=True)
class Devices:
    """What a run trains on, and the strategy that spreads it over them."""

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
    if team.size == 1:
        return Devices(_strategy(kind, count), kind, model, has_bfloat16, team)
    from playloop.compute.cluster.strategy import cluster_strategy

    return Devices(cluster_strategy(kind, count, team), kind, model, has_bfloat16, team)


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
    return tf.distribute.OneDeviceStrategy(f"/{kind}:0") if count == 1 else _mirrored(kind, count)


@functools.cache
def _mirrored(kind: str, count: int) -> tf.distribute.Strategy:
    """One strategy for all the runs of a process.

    A second would give its collective operations the same ids as the first, and TensorFlow would abort.
    """
    if kind == "CPU":
        split_cpu(count)

    class Mirrored(tf.distribute.MirroredStrategy):
        """Strategies over different counts of devices need different group ids. No public option sets those."""

        _collective_key_base = count

    # By default replicas add up through collective operations: a ring on CPUs, and NCCL on GPUs.
    lacks_nccl = kind == "GPU" and platform.system() != "Linux"
    names = [f"/{kind}:{index}" for index in range(count)]
    return Mirrored(names, tf.distribute.ReductionToOneDevice() if lacks_nccl else None)
