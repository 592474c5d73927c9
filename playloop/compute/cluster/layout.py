"""Read TF_CONFIG: which workers there are, and which of them this process is."""

import ipaddress
import json
import os
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from playloop.plugins.errors import UserError

_JOBS = ("chief", "worker")
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


class Worker(NamedTuple):
    """One process of the cluster, and its address."""

    name: str  # As TF_CONFIG has it, such as "worker 1".
    host: str
    port: int

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_on_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        return f"{self.name} ({self.address})"


@dataclass(frozen=True)
class Layout:
    """The cluster's workers, and which of them this process is."""

    workers: tuple[Worker, ...]  # The chief is first.
    rank: int  # This process's place among them.

    @property
    def own(self) -> Worker:
        return self.workers[self.rank]


def read_layout() -> Layout | None:
    """None unless TF_CONFIG names several workers."""
    text = os.environ.get("TF_CONFIG", "").strip("\ufeff \t\r\n")
    try:
        layout = _parse(text) if text else None
    except ValueError as error:
        raise UserError(
            f"TF_CONFIG {error}. Unset it to train on one machine, or write it as in {_EXAMPLE}"
        ) from None
    return layout if layout and len(layout.workers) > 1 else None


def _parse(text: str) -> Layout | None:
    try:
        config = _table(json.loads(text), "must be a JSON object")
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"is not JSON ({error})") from None
    if not config.keys() - {"environment"}:
        return None
    jobs = _table(config.get("cluster"), 'needs a "cluster" object')
    for job, addresses in jobs.items():
        if job not in _JOBS and addresses:
            raise ValueError(f"has the job {job!r}, and Playloop uses only chief and worker")
        if not isinstance(addresses, list):
            raise ValueError(f"needs a list of addresses for {job!r}")
    if len(jobs.get("chief", [])) > 1:
        raise ValueError("has more than one chief")
    tasks = {
        (job, str(index)): _worker("the chief" if job == "chief" else f"worker {index}", address)
        for job in _JOBS
        for index, address in enumerate(jobs.get(job, []))
    }
    if not tasks:
        raise ValueError("names no worker")
    addresses = [worker.address for worker in tasks.values()]
    if repeated := [address for address in addresses if addresses.count(address) > 1]:
        raise ValueError(f"gives {repeated[0]} to two workers")

    task = _table(config.get("task"), 'needs a "task" object')
    job = str(task.get("type")).lower()
    own = job, str(task.get("index", 0 if job == "chief" else None))
    if own not in tasks:
        known = ", ".join(map(" ".join, tasks))
        raise ValueError(f"makes this process the task {json.dumps(task)}, and its cluster has only {known}")
    return Layout(tuple(tasks.values()), list(tasks).index(own))


def _table(value: Any, complaint: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(complaint)
    return {key.lower(): item for key, item in value.items()}


def _worker(name: str, address: Any) -> Worker:
    label = r"[\w-]{1,63}"
    pattern = rf"(?:({label}(?:\.{label})*\.?)|\[([\da-f:.]+)\]):(\d{{1,5}})"
    found = re.fullmatch(pattern, str(address).strip().lower(), re.ASCII)
    if not found or not 0 < int(found[3]) < 2**16:
        raise ValueError(f"has the address {json.dumps(address)}, which is not HOST:PORT")
    return Worker(name, found[1] or found[2], int(found[3]))
