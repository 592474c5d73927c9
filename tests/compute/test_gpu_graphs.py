"""Agents as they would be built for a GPU: every operation that they repeat must be able to run there."""

import gpu_kernels
import numpy as np
import pytest
import tensorflow as tf
from helpers import TOYS, run
from numpy.testing import assert_array_equal

import playloop
from playloop.agents import registry as agents
from playloop.agents.contract import Setup
from playloop.agents.graphs import compiled, gatherer, scan
from playloop.models.kernels import sparse
from playloop.plugins import registry

GAMES = {name: {"game": name} for name in registry.game_names() if name != "gym"}
GAMES |= {
    "toy": {"game": TOYS},
    "memory": {"game": TOYS, "map_name": "recall", "memory": "gru"},
    "host": {"game": TOYS, "backend": "host"},
    "vector": {"game": "gym:CartPole-v1"},
    "continuous": {"game": "gym:Pendulum-v1"},
}
_REPLAY = {"warm_up": 8, "replay_size": 512, "batch_size": 8}
SMALL = {"ppo": {"num_minibatches": 2}, "dqn": _REPLAY, "drqn": _REPLAY | {"truncation": 2}}


def cases():
    for game in GAMES:
        for agent, plugin in agents.available().items():
            if (game, agent) != ("memory", "dqn") and not (game == "continuous" and plugin.q_network):
                # Left to choose, Q-learning always takes XLA on a GPU, and the others take what is faster.
                for xla in ["on"] if plugin.q_network else ["off", "on"]:
                    is_quick = (game, agent, xla) == ("toy", "ppo", "off")
                    yield pytest.param(game, agent, xla, marks=[] if is_quick else [pytest.mark.slow])


@pytest.mark.parametrize(("game", "agent", "xla"), list(cases()))
def test_every_operation_has_a_gpu_kernel_or_an_xla_lowering(monkeypatch, tmp_path, game, agent, xla):
    settings = GAMES[game] | {"agent_mode": agent, "n_envs": 4, "num_steps": 8, **SMALL.get(agent, {})}
    if agent == "clone":
        settings["demonstrations"] = shown = tmp_path / "shown"
        played = {name: value for name, value in GAMES[game].items() if name != "memory"}
        cut = {} if game in ("host", "vector", "continuous") else {"num_eval_steps": 32}
        run("demonstrate", policy="random", episodes=5, out_path=shown, **played, **cut)
    monkeypatch.setattr(Setup, "platform", "cuda")
    monkeypatch.setattr(sparse, "pays", lambda *_: False)
    called = gpu_kernels.trace_only(monkeypatch)
    with playloop.build_agent(settings, precision="float32", xla=xla) as built:
        built.learn(64)
    assert "Sqrt" in {node.op for node, _ in gpu_kernels.operations(called)}  # The optimiser was reached.
    missing = gpu_kernels.off_the_gpu(called)
    assert not missing, "\n".join(missing)


def test_the_check_finds_what_a_gpu_cannot_run(monkeypatch):
    called, counter = gpu_kernels.trace_only(monkeypatch), tf.Variable(1)
    bytes_ = tf.zeros(3, tf.uint8)
    compiled(lambda: scan(lambda carry, time: (carry, tf.gather(bytes_, time)), (), 3))()
    compiled(lambda: tf.strings.length(tf.strings.as_string(counter)), xla=True)()
    found = " ".join(gpu_kernels.off_the_gpu(called))
    for part in ("TensorListSetItem(uint8", "GatherV2(uint8", "AsString(int32) under XLA", "the variable of"):
        assert part in found


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "uint32", "float32"])
def test_a_gpus_scan_and_gather_keep_every_number(dtype):
    random = np.random.default_rng(0)
    arrays = [
        random.integers(-(2**31), 2**31, (4, *shape)).astype(dtype) for shape in [(3, 5), (8,), (), (2, 0)]
    ]

    def stack_and_pick():
        _, stacks = scan(lambda _, time: ((), [tf.constant(array)[time] for array in arrays]), (), 4, "cuda")
        return gatherer("cuda")(stacks, tf.constant([3, 0, 2]))

    for picked, array in zip(compiled(stack_and_pick)(), arrays, strict=True):
        assert_array_equal(picked.numpy(), array[[3, 0, 2]], strict=True)
