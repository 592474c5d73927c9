"""For those who have an NVIDIA GPU: pytest -m gpu. These have never been run."""

import shutil
import subprocess

import jax
import numpy as np
import pytest
import tensorflow as tf
import toys
from helpers import TOYS, call, run, train

from playloop.agents.contract import Setup
from playloop.agents.on_policy.rollouts import JaxCollector
from playloop.compute.devices import find_devices
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings

GPUS = len(tf.config.list_physical_devices("GPU"))
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not GPUS, reason="TensorFlow sees no GPU.")]


def test_each_replica_keeps_its_games_on_its_own_gpu():
    strategy, game = find_devices(0).strategy, toys.Pointing()
    with strategy.scope():
        policy = Policy(game.spec, NetworkSettings())
    collector = JaxCollector(Setup(game, policy, strategy, n_envs=4 * GPUS, seed=0), length=4)
    collector.start(0)
    collector.collect(np.random.default_rng(0))
    for index, playing in enumerate(strategy.experimental_local_results(collector._playing)):
        assert all(leaf.backing_device.endswith(f"GPU:{index}") for leaf in playing.games)


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="Needs nvidia-smi.")
def test_a_small_run_leaves_most_of_the_memory_free(tmp_path):
    def used_share():
        query = ["nvidia-smi", "--query-gpu=memory.used,memory.total", "--format=csv,noheader,nounits"]
        used, total = np.loadtxt(
            subprocess.check_output(query, text=True).splitlines(), delimiter=",", ndmin=2
        ).T
        return used / total

    train(tmp_path, game=TOYS)
    assert used_share().max() < 0.5
    assert jax.default_backend() == "cpu"


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_beacon_is_learnt_on_all_gpus(tmp_path, precision):
    result = train(tmp_path, map_name="MoveToBeacon", agent_mode="ppo", precision=precision, xla="auto")
    assert result["replicas"] == GPUS
    assert run("eval", output_dir=tmp_path)["mean_score"] >= 24


@pytest.mark.skipif(GPUS < 2, reason="Needs two GPUs.")
def test_a_run_goes_on_with_its_episodes_on_fewer_gpus(tmp_path):
    train(tmp_path, game=TOYS, model_name="run", num_devices=2, n_envs=16)
    flags = {"model_name": "run", "if_output_exists": "continue", "num_devices": 1, "total_steps": 2048}
    assert "Continuing from 1,024 steps." in call(output_dir=tmp_path, **flags)[2]
