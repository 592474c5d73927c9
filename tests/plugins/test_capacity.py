"""A memory limit is respected, and named."""

import resource
import subprocess
import sys

import pytest
from helpers import ROOT, TOYS, refusal

from playloop.plugins import UserError, capacity
from playloop.system import failures


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def make(own, files):
        (tmp_path / "own").write_text(own)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(capacity, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(capacity, "_GROUPS", tmp_path)
    return make


@pytest.mark.parametrize(
    ("own", "limited", "unlimited"),
    [
        ("0::/\n", "memory.max", {}),
        ("0::/job/step\n", "job/memory.max", {"job/step/memory.max": "max"}),
        (
            "5:cpu:/\n4:memory:/job\n",
            "memory/job/memory.limit_in_bytes",
            {"memory/memory.limit_in_bytes": 2**63},
        ),
        ("4:memory:/docker/outside\n", "memory/memory.limit_in_bytes", {}),  # A container sees only its own.
    ],
)
def test_a_cgroups_limit_is_named(cgroups, own, limited, unlimited):
    cgroups(own, unlimited)
    assert capacity.limits() == []
    cgroups(own, {limited: 500_000_000})
    named = f"{limited} limits this process to 0.5 GB"
    with pytest.raises(UserError, match=f"A rollout needs about 0.6 GB.*{named}. Shorten it."):
        capacity.require_memory(6e8, "A rollout", "Shorten it.")
    with pytest.raises(UserError, match=named):
        capacity.require_room_for_tensorflow()
    assert named in str(failures.explained(MemoryError()))
    assert named in str(failures.unforeseen(RuntimeError("can't start new thread"), []))


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "max 100000"}, 16),
        ("0::/job/step\n", {"job/cpu.max": "300000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("0::/\n", {"cpu.max": "20000 100000"}, 1),
        ("3:cpu,cpuacct:/job\n", {"cpu/job/cpu.cfs_quota_us": 200000, "cpu/job/cpu.cfs_period_us": 50000}, 4),
        ("3:cpu,cpuacct:/\n", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 16),
    ],
)
def test_a_cgroups_share_of_time_limits_the_cores(cgroups, monkeypatch, own, files, cores):
    monkeypatch.setattr(capacity.os, "sched_getaffinity", lambda _: range(16), raising=False)
    cgroups(own, files)
    assert capacity.usable_cores() == cores


def test_a_limit_that_may_do_is_warned_of(cgroups, monkeypatch):
    cgroups("0::/\n", {"memory.max": 2 * 10**9})
    monkeypatch.setattr(capacity.logger, "warning", (warnings := []).append)
    capacity.require_room_for_tensorflow()
    assert len(warnings) == 1 and "limits this process to 2.0 GB" in warnings[0]


def test_a_run_is_refused_before_its_programs_use_up_the_memory_mappings(tmp_path, monkeypatch):
    for name, text in {"_OWN_MAPPINGS": "a mapping\n" * 60_000, "_MOST_MAPPINGS": "65530\n"}.items():
        (tmp_path / name).write_text(text)
        monkeypatch.setattr(capacity, name, tmp_path / name)
    capacity.require_room_for_programs()
    (tmp_path / "_OWN_MAPPINGS").write_text("a mapping\n" * 63_000)
    message = refusal(game=TOYS, output_dir=tmp_path)
    assert "63,000 memory mappings, and Linux allows 65,530" in message and "new process" in message


def test_training_under_a_tight_ulimit_names_it(tmp_path):
    done = subprocess.run(
        [sys.executable, ROOT / "run_agent.py", "--game", "tmaze", "--output_dir", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 2 and "`ulimit -v` limits this process to 2.0 GB" in done.stderr, done.stderr
