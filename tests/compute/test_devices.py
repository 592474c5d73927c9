"""One machine: GPUs as far as they can be checked without one, replicas, the host's calls, and the profiler."""

import os
import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import tensorflow as tf
import toys
from helpers import TOYS, call, refusal, run, train
from numpy.testing import assert_array_equal

from playloop.agents import replicas
from playloop.agents.graphs import compiled
from playloop.agents.host_function import HostFunction
from playloop.compute.batch_size import share_out
from playloop.compute.devices import find_devices
from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.plugins import registry
from playloop.plugins.jax import batch as jax_batch
from playloop.plugins.jax.bridge import JaxBridge
from playloop.system import environment
from playloop.training import build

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


@pytest.mark.parametrize(
    ("words", "where", "replicas", "n_envs", "minibatches", "said"),
    [
        ("--agent_mode dqn", ("GPU", 4), 1, 8, None, "Using 1 of the 4 GPUs"),
        ("--agent_mode drqn --num_envs_per_device 2", ("GPU", 4), 1, 2, None, "Using 1 of the 4 GPUs"),
        ("--backend host", ("GPU", 3), 2, 16, 2, "Using 2 of the 3 GPUs"),
        ("--backend host --num_envs_per_device 1 --num_steps 1", ("GPU", 3), 3, 3, 1, "--num_minibatches 1"),
        ("--backend host --num_devices 3", ("GPU", 3), 3, 18, 2, "among 3 devices: --n_envs 18."),
        ("--backend host", ("GPU", 6, 2), 6, 36, 2, "among 6 devices: --n_envs 36."),
        ("--preset reference", ("GPU", 7), 4, 16, 2, "Using 4 of the 7 GPUs"),
        ("--n_envs 10", ("GPU", 8), 5, 10, 2, "Using 5 of the 8 GPUs"),
        ("--n_envs 4 --memory gru", ("GPU", 4), 4, 4, 1, "among 4 devices: --num_minibatches 1."),
        ("--n_envs 4 --memory gru --num_minibatches 2", ("GPU", 4), 2, 4, 2, "Using 2 of the 4 GPUs"),
        ("--ppo_batch_size 64", ("GPU", 3), 2, 32, None, "Using 2 of the 3 GPUs"),
    ],
)
def test_what_was_left_open_is_adapted_to_the_devices(
    capsys, words, where, replicas, n_envs, minibatches, said
):
    agent = [] if "--agent_mode" in words else ["--agent_mode", "ppo"]
    share = share_out(configure("--game", TOYS, *agent, *words.split()), devices(*where))
    assert (share.replicas, share.n_envs) == (replicas, n_envs)
    assert share.config.remembered.get("num_minibatches") == minibatches
    assert said in capsys.readouterr().err
    if "host" in words:
        assert share.game.count * devices(*where).team.size == n_envs


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["fast", "reference"])
@pytest.mark.parametrize("agent", ["a2c", "ppo", "dqn", "drqn"])
def test_every_preset_runs_on_any_number_of_gpus(monkeypatch, agent, preset):
    games = [naming(*game) for game in JAX_GAMES]
    for config in (configure(*game, "--agent_mode", agent, "--preset", preset) for game in games):
        monkeypatch.setattr(type(config), "build_game", lambda *_, **__: toys.Pointing())
        for gpus in (2, 3, 7, 8):
            share = share_out(config, devices("GPU", gpus))
            learning = share.config.section(config.selected.agent.settings)
            learning.check_batch(share.n_envs, share.replicas, recurrent=False)
            if preset == "fast":
                assert share.replicas == (1 if learning.q_network else gpus)


@pytest.mark.slow
def test_a_run_takes_fewer_devices_than_it_sees_unless_it_was_told_how_many(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "find_devices", lambda count, team=None: find_devices(count or 2, team))
    assert train(tmp_path, game=TOYS, n_envs=3, num_updates=1)["replicas"] == 1
    assert "multiple of 2" in refusal(game=TOYS, n_envs=3, num_devices=2, output_dir=tmp_path)


def test_logical_cpus_add_up_through_the_collective_operations_that_gpus_use():
    def add_up(numbers):
        strategy = find_devices(2).strategy
        total = compiled(lambda shares: strategy.run(replicas.global_sum, (shares,)))
        shares = replicas.split(strategy, np.float32(numbers))
        assert "CollectiveReduceV2" in str(total.get_concrete_function(shares).graph.as_graph_def())
        return replicas.join(strategy, total(shares)).tolist()

    assert add_up([1, 2]) == [3, 3]
    assert add_up([1, 2, 3, 4]) == [4, 6, 4, 6]  # As a second run in the same process would.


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
