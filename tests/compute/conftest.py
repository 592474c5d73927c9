import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from helpers import QUICK, ROOT, arguments

PATIENCE = 1800


@pytest.fixture
def tf_configs():
    """The TF_CONFIG of each of some workers, on free loopback ports."""

    def make(count):
        with contextlib.ExitStack() as stack:
            servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
            cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
        return [
            json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in range(count)
        ]

    return make


@pytest.fixture
def private_network():
    """The start of a command that runs in a network with nothing but its own loopback.

    TensorFlow's server listens on every interface, which a test must not do to the machine's.
    """
    if os.environ.get("PLAYLOOP_OPEN_PORTS"):
        yield []
        return
    advice = "Set PLAYLOOP_OPEN_PORTS=1 to let the workers listen on every interface instead."
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip(f"A private network needs Linux's unshare, nsenter and ip. {advice}")
    # The network lasts until this process's input is closed.
    holding = ["unshare", "--map-root-user", "--net", "sh", "-c", "ip link set lo up && echo up && exec cat"]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        if holder.stdout.readline() != "up\n":
            pytest.skip(f"This system allows no private network. {advice}")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]


@dataclass
class Worker:
    process: subprocess.Popen
    disk: Path  # Its working folder, which no other worker sees.
    log: Path

    @property
    def said(self):
        return self.log.read_text()

    def wait(self):
        return self.process.wait(PATIENCE)

    def result(self):
        assert self.wait() == 0, self.said
        return json.loads(self.log.with_suffix(".out").read_text().splitlines()[-1])

    def wait_for(self, pattern):
        deadline = time.monotonic() + PATIENCE
        while not any(self.disk.glob(pattern)):
            assert time.monotonic() < deadline and self.process.poll() is None, self.said
            time.sleep(0.1)


@pytest.fixture
def launch(tmp_path, tf_configs, private_network):
    """Starts the same command as several workers. Each keeps its disk from one launch to the next."""
    workers = []

    def start(count=2, **flags):
        command = [
            *private_network,
            sys.executable,
            ROOT / "run_agent.py",
            *arguments("--json", output_dir=".", **QUICK | flags),
        ]
        for rank, tf_config in enumerate(tf_configs(count)):
            disk, log = tmp_path / f"disk{rank}", tmp_path / f"{len(workers)}.err"
            disk.mkdir(exist_ok=True)
            with log.with_suffix(".out").open("w") as out, log.open("w") as err:
                environment = os.environ | {"TF_CONFIG": tf_config, "CUDA_VISIBLE_DEVICES": "-1"}
                process = subprocess.Popen(command, cwd=disk, env=environment, stdout=out, stderr=err)
            workers.append(Worker(process, disk, log))
        return workers[-count:]

    yield start
    for worker in workers:
        worker.process.kill()
        worker.process.wait()
