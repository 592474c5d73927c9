"""Choose the network's precision, and whether XLA compiles it. A large network is timed on the device."""

import contextlib
import hashlib
import json
import time
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from playloop import __version__
from playloop.agents.graphs import compiled
from playloop.compute.devices import Devices
from playloop.models.policy import Policy
from playloop.models.timestep import Timestep, blank_timestep
from playloop.plugins.cache import cache_folder
from playloop.plugins.errors import RunError
from playloop.runs.checkpoints import describe_specs
from playloop.system.files import replacing

_LARGEST_TIMED_BATCH = 1024
# Below this many weights, a dense network's time goes on starting operations. XLA saves that, and bfloat16 cannot.
_FEW_WEIGHTS = 100_000
# A later candidate must be clearly faster, so that noise seldom changes the choice.
_MARGIN = 0.9


class Compute(NamedTuple):
    """The network's precision, and whether XLA compiles it."""

    precision: str
    xla: bool

    def __str__(self) -> str:
        return f"{self.precision}{' with XLA' * self.xla}"


def choose_compute(policy: Policy, devices: Devices, batch: int, precision: str, xla: str) -> Compute:
    """Settle whichever of `precision` and `xla` is auto. A timed answer is cached for this device and network."""
    if not policy.convolves and policy.model.count_params() < _FEW_WEIGHTS:
        return Compute(precision.replace("auto", "float32"), xla != "off")
    spec, network = policy.spec, policy.settings
    supported = ["float32", "bfloat16"] if devices.has_bfloat16 else ["float32"]
    precisions = supported if precision == "auto" else [precision]
    if xla != "auto":
        compilations = [xla == "on"]
    elif devices.kind == "CPU" and policy.convolves:
        compilations = [False]  # There, XLA's convolutions measure up to a hundred times slower.
    elif policy.q_network:
        compilations = [True]  # XLA compiles its whole loop of gradients, which timing one would not show.
    else:
        compilations = [False, True]
    if len(precisions) == len(compilations) == 1:
        return Compute(precisions[0], compilations[0])
    batch = min(batch, _LARGEST_TIMED_BATCH)
    question = [describe_specs(spec), repr(network), devices.model, batch, precision, xla, policy.q_network]
    question += [__version__, tf.__version__]
    cached = cache_folder() / "compute" / hashlib.sha256(json.dumps(question).encode()).hexdigest()
    with contextlib.suppress(OSError, ValueError, TypeError):
        return Compute(*json.loads(cached.read_text()))

    best, best_seconds = Compute(precisions[0], compilations[0]), float("inf")
    with tf.device(devices.strategy.extended.worker_devices[0]):
        for candidate in precisions:
            timed = Policy(spec, network, candidate)
            for compile_it in compilations:
                seconds = time_gradients(timed, batch, compile_it)
                if seconds < _MARGIN * best_seconds:
                    best, best_seconds = Compute(candidate, compile_it), seconds
    with contextlib.suppress(OSError, RunError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        with replacing(cached) as partial:
            partial.write_text(json.dumps(best))
    return best


def time_gradients(policy: Policy, batch: int, xla: bool) -> float:
    """Seconds for one forward and backward pass, the least of a few."""

    def gradients(timestep: Timestep, memory: np.ndarray) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            outputs = policy.outputs(timestep, memory)
            loss = sum(
                tf.reduce_mean(tf.exp(output)) for output in (*outputs.parameters.values(), outputs.values)
            )
        found = tape.gradient(loss, policy.model.trainable_variables, unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in found]

    function = compiled(gradients, xla)
    arguments = tf.nest.map_structure(
        tf.identity, (blank_timestep(policy.spec, batch), policy.first_memory(batch))
    )
    durations: list[float] = []
    while len(durations) < 3 or (len(durations) < 20 and sum(durations[1:]) < 0.2):
        started = time.perf_counter()
        function(*arguments)[0].numpy()
        durations.append(time.perf_counter() - started)
    return min(durations)
