"""--backend real, with the true pysc2 launching a stand-in for the game."""

import contextlib
import dataclasses
import json
import shutil
import sys
from types import SimpleNamespace

import jax
import mss
import numpy as np
import psutil
import pytest
from helpers import QUICK, call, refusal, run, saved, spawn
from screen.helpers import needs_programs
from screen.toy import is_running, wait_for
from starcraft import stand_in

from playloop.config.commands import COMMANDS
from playloop.config.flags import Given
from playloop.config.resolution import resolve
from playloop.games.starcraft import plugin
from playloop.games.starcraft.maps import MINIGAMES
from playloop.games.starcraft.real import RealSettings, compatibility, install, launcher
from playloop.games.starcraft.real.game import RealGame
from playloop.games.starcraft.real.picture import draw
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.simulator import Simulator
from playloop.plugins import Choice, UserError
from playloop.plugins.process.bridge import ProcessGames
from playloop.plugins.screen.runtime.processes import VirtualDisplay
from playloop.runs import checkpoints

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is laid out as on Linux")
BEACON = "MoveToBeacon"
SHIPPED = plugin.pretrained / f"{BEACON}.npz"


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setenv("SC2PATH", str(tmp_path / "Star Craft"))
    return stand_in.install(tmp_path / "Star Craft")


def stand_ins():
    found = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [process] * (stand_in.__file__ in process.cmdline())
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("map_name", "arguments"),
    [(BEACON, "spatial"), *((name, "all") for name in MINIGAMES)],
)
def test_the_same_choices_play_the_same_game_as_in_the_simulator(map_name, arguments, program):
    settings = StarCraftSettings(
        screen_layers=("unit_type", "selected", "unit_hit_points", "player_relative"),
        minimap_layers=("camera", "player_id"),
        player_vector=True,
        arguments=arguments,
    )
    simulator, random = Simulator(map_name, settings), np.random.default_rng(0)
    step = jax.jit(simulator.step)
    look = jax.jit(lambda world: (simulator.observe(world), simulator.masks(world)))
    game = RealGame(0, 7, str(program.parents[2]), map_name, dataclasses.asdict(settings))
    with contextlib.closing(game):
        view, world, used = game.reset(), jax.jit(simulator.reset)(stand_in.key(7, 1)), set()
        for count in range(2, 242):
            np.testing.assert_equal(tuple(view), jax.device_get(look(world)))
            choices = {name: int(random.integers(head.size)) for name, head in simulator.spec.heads.items()}
            choices["function"] = int(random.choice(np.flatnonzero(view.masks["function"])))
            used.add(choices["function"])
            view, outcome = game.step(choices)
            world, expected = step(stand_in.key(7, count), world, jax.tree.map(np.int32, choices))
            assert outcome[:3] == (
                expected.score,
                expected.terminated,
                expected.truncated & ~expected.terminated,
            )
            if outcome.terminated or outcome.truncated:
                break
        assert map_name != BEACON or (len(used), outcome.truncated) == (16, True)
        assert game.draw().dtype == np.uint8


@pytest.mark.slow
def test_the_simulators_weights_score_alike(program):
    real = run("eval", "--pretrained", map_name=BEACON, backend="real", episodes=16, n_envs=2)
    shipped = checkpoints.read(SHIPPED, ()).header["result"]
    assert (real["backend"], real["mean_length"], shipped["backend"]) == ("real", 240, "sim")
    assert real["mean_score"] == pytest.approx(shipped["mean_score"], abs=1.5)


@pytest.mark.slow
def test_weights_that_read_the_player_vector_and_condition_their_arguments_play(program):
    # The stand-in compiles its simulator in its first step.
    flags = {"episodes": 1, "n_envs": 1, "step_timeout": 600, "start_timeout": 600}
    real = run("eval", "--pretrained", map_name="CollectMineralsAndGas", backend="real", **flags)
    assert (real["backend"], real["mean_length"]) == ("real", 840) and real["mean_score"] > 2000


@pytest.mark.parametrize("map_name", MINIGAMES)
def test_shipped_weights_fit_and_only_the_score_can_be_weighed(map_name, program, tmp_path):
    flags = {"map_name": map_name, "backend": "real", "n_envs": 1, "output_dir": str(tmp_path)}
    for command, source in (("eval", {"pretrained": True}), ("train", {"init_from": "pretrained"})):
        given = [Given(name, value, name) for name, value in (flags | source).items()]
        config = resolve(COMMANDS[command], given)
        spec = config.build_game(1, command == "eval").spec
        config.source.weights().require_specs(spec)
    assert list(spec.reweighted(config.values["reward_weights"]).terms) == ["score"]
    for term in MINIGAMES[map_name].shaping:
        with pytest.raises(UserError, match=f"reward term '{term}'"):
            spec.reweighted({term: 1.0})


@pytest.mark.slow
def test_a_layer_that_the_game_does_not_send_is_named(program, monkeypatch):
    warnings = []
    monkeypatch.setattr("playloop.games.starcraft.real.game.logger.warning", warnings.append)
    monkeypatch.setenv(stand_in.OMITTED, "screen/active")
    # This map's `creep` is sent, though it too is all zeros.
    settings = {"screen_layers": ("active", "creep"), "minimap_layers": ("pathable",)}
    with contextlib.closing(RealGame(0, 7, str(program.parents[2]), BEACON, settings)) as game:
        game.reset()
    assert len(warnings) == 1 and "does not send screen/active, so" in warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("harm", "message"),
    [(psutil.Process.kill, "failed: ConnectionError"), (psutil.Process.suspend, "did not answer within")],
    ids=["killed", "frozen"],
)
def test_ppo_fine_tunes_and_a_lost_game_costs_one_episode(harm, message, program, tmp_path, monkeypatch):
    steps, seen, original = [], [], ProcessGames.step

    def step(games, actions):
        if len(steps) == 100:
            seen.extend(stand_ins())
            harm(seen[0])
        steps.append(original(games, actions))
        return steps[-1]

    monkeypatch.setattr(ProcessGames, "step", step)
    monkeypatch.chdir(tmp_path)
    flags = {"n_envs": 1, "n_steps_per_batch": 128, "total_steps": 383, "learning_rate": 1e-5}
    # The stand-in compiles its simulator in its first step, which a short deadline must allow for.
    flags |= {
        "step_timeout": 600 if harm is psutil.Process.kill else 60,
        "agent_mode": "ppo",
        "replay_dir": "replays",
    }
    code, out, err = call(
        "--json", backend="real", init_from="pretrained", output_dir=tmp_path, **QUICK, **flags
    )
    assert code == 0, err
    assert err.count("Restarting game 0") == 1 and message in err
    assert [index for index, step in enumerate(steps) if not step.valid[0]] == [100]
    result = json.loads(out.splitlines()[-1])
    assert (result["episodes"], result["updates"]) == (1, 3) and result["mean_score"] > 18
    replays = (tmp_path / "replays").glob("MoveToBeacon_game0_*.SC2Replay")
    assert [path.read_bytes() for path in replays] == [stand_in.REPLAY]
    before = checkpoints.read(SHIPPED).parts["weights"]
    after = saved(tmp_path, result["model_name"]).parts["weights"]
    assert any((before[name] != after[name]).any() for name in before)
    wait_for(lambda: not is_running(seen[0]))
    assert not stand_ins()


@pytest.mark.slow
@pytest.mark.window
def test_visualize_shows_the_game_in_a_window(program, monkeypatch):
    needs_programs("Xvfb")
    with contextlib.closing(VirtualDisplay()) as display:
        display.open((400, 600))
        monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
        monkeypatch.setenv("DISPLAY", display.name)
        process = spawn("eval", "--visualize", backend="real", policy="random", n_envs=1, episodes=100)
        try:
            with mss.MSS(display=display.name) as screen:

                def shows_the_beacon():
                    assert process.poll() is None, process.stderr.read()
                    pixels = np.asarray(screen.grab(screen.monitors[0]))[..., 2::-1]
                    return (pixels == (240, 200, 80)).all(-1).sum() > 1000

                wait_for(shows_the_beacon)
            family = psutil.Process(process.pid).children(recursive=True)
            process.terminate()
            process.communicate(timeout=200)
        finally:
            process.kill()
    wait_for(lambda: not any(map(is_running, family)))


@pytest.mark.slow
def test_a_game_that_cannot_start_is_quoted(program):
    program.write_text("#!/bin/sh\nsleep 0.2; echo libc++.so.1: cannot open; exit 127\n")
    code, _, err = call("eval", policy="random", backend="real", n_envs=1)
    assert code == 1 and "libc++.so.1: cannot open" in err.partition("broke down 3 times")[2]


def test_the_picture_shows_who_is_where():
    seen = {"feature_screen": np.zeros((27, 8, 8), int), "feature_minimap": np.zeros((11, 8, 8), int)}
    empty = draw(seen, "")
    seen["feature_screen"][5, 1, 6] = 4
    rows, columns = np.nonzero((draw(seen, "") != empty).any(-1))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (48, 95, 288, 335)


def test_presets_keep_the_size_of_an_update():
    sim, real = (plugin.preset(Choice("fast", BEACON, backend, "ppo")) for backend in ("sim", "real"))
    assert real["n_envs"] == 4
    assert real["n_envs"] * real["n_steps_per_batch"] == sim["n_envs"] * sim["n_steps_per_batch"]


def refused(**flags):
    return refusal("eval", policy="random", backend="real", map_name=BEACON, **flags)


def test_a_missing_game_says_what_to_install_and_where(tmp_path, monkeypatch):
    monkeypatch.setenv("SC2PATH", str(tmp_path))
    message = refused()
    assert all(
        part in message for part in (f"is not in {tmp_path}", "s2client-proto", "SC2PATH", "mini_games.zip")
    )
    assert install.detect() is None
    assert "is not in" in refusal(backend="real", output_dir=tmp_path / "out")
    assert not list(tmp_path.rglob("*.npz"))


def test_each_fault_of_an_installation_is_named(program, tmp_path, monkeypatch):
    root = program.parents[2]
    (tmp_path / "file").touch()
    assert "Choose another --replay_dir" in refused(replay_dir=tmp_path / "file")
    assert "needs --replay_dir" in refused(save_replay_episodes=3)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pysc2", None)
        assert "pip install '.[starcraft]'" in refused()
    (root / "Maps" / "mini_games" / f"{BEACON}.SC2Map").unlink()
    assert "has no MoveToBeacon.SC2Map" in refused() and f"unzip it in {root / 'Maps'}" in refused()
    program.chmod(0o644)
    assert "chmod +x" in refused()
    program.unlink()
    assert "SC2_x64 is missing" in refused()
    program.parent.rename(program.parent.with_name("Base50000"))
    assert "older than 3.16.1" in refused()


def test_version_4_1_2_is_preferred_and_any_other_is_named(program, monkeypatch):
    compatibility.prepare()
    from pysc2.run_configs.lib import VERSIONS

    def launched():
        monkeypatch.setattr(launcher, "ProcessGames", lambda spec, recipe, launch: recipe)
        launcher._warn_once.cache_clear()
        warnings.clear()
        settings = {"settings": StarCraftSettings(), "backend_settings": RealSettings()}
        return launcher.build(SimpleNamespace(map_name=BEACON, **settings)).options["version"]

    warnings = []
    monkeypatch.setattr(launcher.logger, "warning", warnings.append)
    assert launched() is None and "is build 75689, not version 4.1.2" in warnings[0]
    shutil.copytree(program.parent, program.parent.with_name(f"Base{VERSIONS['4.1.2'].build_version}"))
    assert launched() == "4.1.2" and not warnings


@pytest.mark.slow
def test_pysc2_launches_version_4_1_2_beside_a_newer_one(program):
    shutil.copytree(program.parent, program.parent.with_name(f"Base{install.BUILD}"))
    program.unlink()  # Launching the newer one would now fail.
    with contextlib.closing(RealGame(0, 7, str(program.parents[2]), BEACON, {}, version="4.1.2")) as game:
        assert game.reset().observation


def test_on_windows_the_game_is_found_from_its_own_notes(program, tmp_path, monkeypatch):
    program = program.rename(program.with_suffix(".exe"))
    notes = tmp_path / "Documents" / "StarCraft II" / "ExecuteInfo.txt"
    notes.parent.mkdir(parents=True)
    notes.write_bytes(f"executable = {program}\r\n\0".encode())
    monkeypatch.delenv("SC2PATH")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("sys.platform", "win32")
    assert install.find() == (program.parents[2], stand_in.BUILD)


def test_doctor_checks_the_game_and_its_maps(program):
    def checked():
        return run("doctor")["checks"]["starcraft --backend real"]

    assert checked()["status"] == "ok" and "build 75689" in checked()["detail"]
    (program.parents[2] / "Maps" / "mini_games" / "CollectMineralShards.SC2Map").unlink()
    assert "has no CollectMineralShards.SC2Map" in checked()["detail"]


@pytest.mark.slow
def test_a_simulator_run_mentions_an_installed_game(program):
    code, _, err = call("eval", map_name=BEACON, policy="random", episodes=1, num_eval_steps=1)
    assert code == 0 and f"in {program.parents[2]}. This run does not use it; --backend real would" in err
