"""Real worker processes on loopback, none of which sees another's disk."""

import os
import re
import signal

import pytest
from helpers import TOYS, assert_same_training, call, charts, run, saved, train
from numpy.testing import assert_allclose

import playloop.compute.devices  # noqa: F401  Loads TensorFlow in time for conftest to split the CPU.
from playloop.compute.cluster.copies import digest

ENDLESSLY = {"game": TOYS, "model_name": "run", "total_steps": "none"}
GO_ON = {"model_name": "run", "if_output_exists": "continue"}


def shared_result(workers):
    """Every worker ended on the same weights by itself, and only the chief wrote."""
    chief, *others = (worker.result() for worker in workers)
    for worker, result in zip(workers[1:], others, strict=True):
        assert all(result[key] == chief[key] for key in ("weights_sha256", "steps", "mean_score", "stopped"))
        assert list(worker.disk.iterdir()) == []
    assert "drifted" not in workers[0].said
    assert digest(saved(workers[0].disk, chief["model_name"]).parts["weights"]) == chief["weights_sha256"]
    assert chief["workers"] == chief["replicas"] == len(workers)
    return chief


@pytest.mark.slow
def test_a_killed_worker_stops_the_chief_and_the_run_goes_on_on_one_machine(launch):
    chief, other = launch(**ENDLESSLY, checkpoint_interval=5)
    chief.wait_for("models/run/checkpoint-*.npz")
    if not os.environ.get("PLAYLOOP_OPEN_PORTS"):
        assert os.readlink(f"/proc/{chief.process.pid}/ns/net") != os.readlink("/proc/self/ns/net")
    assert [worker.said.count("of every interface") for worker in (chief, other)] == [1, 1]
    other.process.kill()
    assert chief.wait() == 1
    assert "Traceback" not in chief.said
    assert chief.said.splitlines()[-1].startswith("playloop: Lost worker 1 (127.0.0.1:")
    assert list(other.disk.iterdir()) == []

    steps = saved(chief.disk, "run").header["steps"]
    code, out, err = call(output_dir=chief.disk, total_steps=steps + 1, **GO_ON)
    assert code == 0
    assert f"Continuing from {steps:,} steps." in err
    # The preset's 16 games were doubled for two workers, and stay so.
    assert f"{steps + 2 * 16 * 8:,} steps" in out


@pytest.mark.slow
def test_a_cluster_that_lost_its_chief_ends_where_two_replicas_do_unbroken(launch, tmp_path):
    """A sum of two is the same in any order, so the arithmetic is that of two replicas on one machine."""
    flags = {"map_name": "locks", "curriculum": "accel", "level_buffer_capacity": 16, "n_envs": 16}
    flags |= {"outer_rollout_steps": 2, "memory": "gru", "memory_size": 8}
    workers = launch(**ENDLESSLY, **flags, checkpoint_seconds=0.01)
    workers[0].wait_for("models/run/checkpoint-*.npz")
    workers[0].process.kill()
    survivor = workers[1]
    assert survivor.wait() == 1
    assert "Lost worker 0" in survivor.said.splitlines()[-1]

    budget = saved(workers[0].disk, "run").header["steps"] + 15 * 128
    shared_result(launch(total_steps=budget, **GO_ON))
    train(tmp_path, game=TOYS, model_name="unbroken", total_steps=budget, num_devices=2, **flags)
    resumed, unbroken = saved(workers[0].disk, "run"), saved(tmp_path, "unbroken")
    assert resumed.parts["levels"]["cycles"].all()
    for part, arrays in unbroken.parts.items():
        assert_same_training(arrays, resumed.parts[part])


@pytest.mark.slow
@pytest.mark.parametrize("frozen", [0, 1])
def test_a_silent_worker_is_given_up_on(launch, frozen):
    workers = launch(**ENDLESSLY, checkpoint_interval=5, silence_seconds=20)
    workers[0].wait_for("models/run/checkpoint-*.npz")
    workers[frozen].process.send_signal(signal.SIGSTOP)
    survivor = workers[1 - frozen]
    assert survivor.wait() == 1
    assert re.match(
        rf"playloop: Lost worker {frozen} .* silent for 20 seconds", survivor.said.splitlines()[-1]
    )


@pytest.mark.slow
def test_a_signal_to_any_of_three_workers_saves_and_stops_all(launch, tmp_path):
    """On games that run on the host, by A2C, from weights that only the chief has."""
    disk = tmp_path / "disk0"
    train(disk, game=TOYS, model_name="parent", agent_mode="a2c")
    flags = {"backend": "host", "init_from": "parent", "lr": 1e-12, "checkpoint_seconds": "none"}
    workers = launch(3, model_name="run", total_steps="none", **flags)
    workers[0].wait_for("summaries/run/events.*")
    workers[2].process.send_signal(signal.SIGTERM)
    result = shared_result(workers)
    assert (result["stopped"], result["steps"]) == ("signal", result["updates"] * 3 * 16 * 8)
    assert charts(disk, "run").Scalars("loss/total")[-1].step == result["steps"]
    for name, array in saved(disk, "parent").parts["weights"].items():
        assert_allclose(saved(disk, "run").parts["weights"][name], array, atol=1e-6)


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_two_workers_learn_beacon(launch):
    workers = launch(map_name="MoveToBeacon", agent_mode="ppo", total_steps=260_000)
    assert shared_result(workers)["mean_score"] >= 25
    assert run("eval", output_dir=workers[0].disk)["mean_score"] >= 25
