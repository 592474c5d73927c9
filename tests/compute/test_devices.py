"""One machine: GPUs as far as they can be checked without one, replicas, the host's calls, and the profiler."""

import os
import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import tensorflow as tf
import toys
from helpers import TOYS, call, run, train
from numpy.testing import assert_array_equal

from playloop.agents.host_function import HostFunction
from playloop.compute.batch_size import share_out
from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.plugins import registry
from playloop.plugins.jax import batch as jax_batch
from playloop.plugins.jax.bridge import JaxBridge
from playloop.system import environment

JAX_GAMES = [
    ("starcraft", "MoveToBeacon"),
    ("starcraft", "DefeatRoaches"),
    ("starcraft", "BuildMarines"),
    ("craftax", "Craftax-Classic-Symbolic-v1"),
    *((name, None) for name in ("terra", "isaac", "maze", "tmaze")),
    ("craftax", "Craftax-Symbolic-v1"),
]


def configure(*words):
    return resolve(COMMANDS["train"], flags.from_arguments([str(word) for word in words]))


def naming(game, map_name):
    return ["--game", game, *(["--map_name", map_name] if map_name else [])]


def devices(kind, count, workers=1, rank=0):
    team = SimpleNamespace(size=workers, rank=rank, is_chief=rank == 0)
    return SimpleNamespace(kind=kind, count=count, team=team)


@pytest.mark.parametrize(
    ("words", "where", "n_envs", "total_steps"),
    [
        ("", ("GPU", 4), 64, 4096),
        ("", ("GPU", 8, 2), 128, 8192),
        ("", ("CPU", 2, 2), 32, 2048),
        ("", ("CPU", 2), 16, 1024),
        ("--backend host", ("GPU", 8, 2), 32, 2048),
        ("--total_steps 5", ("GPU", 4), 64, 5),
        ("--n_envs 16", ("GPU", 4), 16, 1024),
        ("--num_envs_per_device 3", ("GPU", 4), 12, 1024),
        ("--preset reference", ("GPU", 4), 16, 1024),
    ],
)
def test_the_fast_preset_grows_with_the_devices(words, where, n_envs, total_steps):
    share = share_out(configure("--game", TOYS, *words.split()), devices(*where))
    assert (share.n_envs, share.config.remembered["total_steps"]) == (n_envs, total_steps)


def test_each_machine_hosts_its_own_share_of_the_games():
    config = configure("--game", TOYS, "--backend", "host", "--n_envs", 12)
    first, second = (share_out(config, devices("CPU", 2, 2, rank)).game for rank in (0, 1))
    assert first.count == second.count == 6
    assert not np.array_equal(first.start().observation["board"], second.start().observation["board"])


def test_both_libraries_take_gpu_memory_on_demand_unless_told_otherwise(monkeypatch):
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH")
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE")
    monkeypatch.setenv("JAX_PLATFORMS", "cuda")
    environment.prepare()
    names = "TF_FORCE_GPU_ALLOW_GROWTH", "XLA_PYTHON_CLIENT_PREALLOCATE", "JAX_PLATFORMS"
    assert [os.environ[name] for name in names] == ["true", "false", "cuda"]


@pytest.mark.parametrize("own", [None, "", "--xla_dump_to=programs"])
def test_the_compiler_gets_a_flag_only_from_a_user_who_gives_none(monkeypatch, own):
    monkeypatch.delenv("XLA_FLAGS")
    if own is not None:
        monkeypatch.setenv("XLA_FLAGS", own)
    environment.prepare()
    assert os.environ["XLA_FLAGS"] == ("--xla_reduce_window_rewrite_base_length=4" if own is None else own)


def test_a_game_converted_for_cuda_steps_the_same_and_carries_no_int32():
    played = {}
    for platform in ("cpu", "cuda"):
        bridge, steps = JaxBridge(toys.Pointing(), platform), []
        state, _ = bridge.start(jax_batch.game_keys(0, 4))
        for _ in range(7):
            state, step = bridge.step(state, dict.fromkeys(("verb", "cell"), np.ones(4, np.int32)), [])
            steps.append(step)
        played[platform] = steps
        assert any(leaf.dtype == tf.int32 for leaf in state) == (platform == "cpu")
    tf.nest.map_structure(assert_array_equal, played["cpu"], played["cuda"])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "map_name"), JAX_GAMES)
def test_every_game_lowers_for_cuda_with_no_kernel_that_only_jax_has(name, map_name):
    game = configure(*naming(name, map_name)).build_game(2, evaluation=False)
    state, _ = jax.eval_shape(lambda keys: jax_batch.start(game, keys), jax_batch.game_keys(0, 2))
    step = jax.jit(lambda state, actions: jax_batch.step(game, state, actions))
    traced = step.trace(state, dict.fromkeys(game.spec.heads, np.zeros(2, np.int32)))
    program = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "stablehlo." in program
    assert re.findall(r"custom_call @([\w.]+)", program) == []


def test_the_list_of_jax_games_is_whole():
    assert set(registry.game_names()) - {"gym"} == {name for name, _ in JAX_GAMES}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "map_name"), JAX_GAMES)
def test_every_jax_game_trains_on_two_replicas(tmp_path, name, map_name):
    batch = {"n_envs": 4, "num_steps": 8, "num_minibatches": 2, "num_updates": 2, "agent_mode": "ppo"}
    chosen = {"game": name} | ({"map_name": map_name} if map_name else {})
    result = train(tmp_path, num_devices=2, **chosen, **batch)
    assert (result["replicas"], result["updates"], result["steps"]) == (2, 2, 64)


@pytest.mark.parametrize("xla", [False, True])
def test_a_host_function_keeps_shapes_and_dtypes_and_sees_new_weights(xla):
    weight = tf.Variable(2.0)

    def function(arrays, count):
        doubled = {"picture": arrays["picture"] * 2, "flags": ~arrays["flags"], "nothing": arrays["nothing"]}
        return doubled, (weight * arrays["numbers"], count, -arrays["numbers"][0])

    def arguments(seed):
        random = np.random.default_rng(seed)
        arrays = {
            "picture": random.integers(100, size=(2, 3, 4), dtype=np.uint8).transpose(2, 0, 1),
            "numbers": random.random((3, 2), np.float32),
            "flags": random.random(5) < 0.5,
            "nothing": np.zeros((3, 0), np.float32),
        }
        return arrays, np.array(seed, np.int32)

    fast = HostFunction(function, arguments(0), xla)
    weight.assign(3.0)
    expected = tf.nest.map_structure(np.asarray, function(*arguments(1)))
    results = fast(*arguments(1))
    fast(*arguments(2))  # Earlier results are not written to again.
    tf.nest.map_structure(lambda a, b: assert_array_equal(a, b, strict=True), results, expected)


@pytest.mark.slow
def test_profile_writes_a_trace_of_playing_and_learning(tmp_path):
    named = {"game": TOYS, "map_name": "endless", "output_dir": tmp_path, "model_name": "run"}
    named |= {"precision": "float32", "xla": "off", "clip_minutes": 0, "if_output_exists": "overwrite"}
    run("--profile", **named)
    (trace,) = tmp_path.glob("summaries/run/plugins/profile/*/*.xplane.pb")
    assert all(name in trace.read_bytes() for name in (b"playloop/collect", b"playloop/learn", b"MatMul"))

    code, _, err = call("--profile", num_updates=1, **named)
    assert (code, "No trace was written" in err, trace.exists()) == (0, True, False)
