"""Saving, continuing and protecting runs."""

import errno
import itertools
import json
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    QUICK,
    TOYS,
    assert_same_arrays,
    assert_same_training,
    call,
    charts,
    refusal,
    run,
    saved,
    spawn,
    train,
)

import playloop.compute.devices  # noqa: F401  Loads TensorFlow in time for conftest to split the CPU.
from playloop.plugins import RunError
from playloop.plugins.jax.batch import JaxGames
from playloop.runs import checkpoints, curve
from playloop.runs.run_folder import RunFolder
from playloop.training.chart_writers import TensorBoard
from playloop.training.state import Training


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    train(folder, game=TOYS, model_name="run", checkpoint_interval=1, clip_minutes=5)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "my runs é")


def scores(folder, name="run"):
    """The run's curve, without its times."""
    points = curve.read(RunFolder(folder / "models" / name), folder / "summaries" / name, "sim")
    return [(point.steps, point.episodes, pytest.approx(point.score), point.length) for point in points]


def go_on(folder, **flags):
    return call(output_dir=folder, model_name="run", if_output_exists="continue", clip_minutes=0, **flags)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        {"memory": "gru", "memory_size": 8, "num_devices": 2},
        {
            "map_name": "locks",
            "learning_rate_schedule": "linear",
            "schedule_steps": 2000,
            "curriculum": "accel",
            "outer_rollout_steps": 2,
            "level_buffer_capacity": 16,
            "num_devices": 2,
        },
    ],
)
def test_a_continued_run_ends_where_an_unbroken_one_does(tmp_path, flags):
    """The break falls within an episode, and within a level cycle."""
    unbroken = train(tmp_path, game=TOYS, model_name="unbroken", total_steps=14 * 128, **flags)
    train(tmp_path, game=TOYS, model_name="broken", total_steps=7 * 128, **flags)
    broken = run(output_dir=tmp_path, model_name="broken", if_output_exists="continue", total_steps=14 * 128)
    for part, arrays in saved(tmp_path, "unbroken").parts.items():
        assert_same_training(arrays, saved(tmp_path, "broken").parts[part])
    assert all(
        broken[key] == unbroken[key] for key in ("steps", "updates", "episodes", "mean_score", "replicas")
    )
    points = [
        [(event.step, event.value) for event in charts(tmp_path, name).Scalars("score/sim")]
        for name in ("broken", "unbroken")
    ]
    assert points[0] == points[1]
    assert scores(tmp_path, "broken") == scores(tmp_path, "unbroken")


def test_a_run_holds_its_settings_its_latest_checkpoints_and_its_best(folder):
    names = {path.name for path in (folder / "models" / "run").iterdir()} - {".lock"}
    latest = {f"checkpoint-{steps:012d}.npz" for steps in (768, 896, 1024)}
    assert names == latest | {
        "run.json",
        "best.npz",
        "curve.csv",
        "state-000000000896.npz",
        "state-000000001024.npz",
    }
    description = json.loads((folder / "models" / "run" / "run.json").read_text())
    assert description["format"] == 1
    assert description["settings"]["learning_rate"] == 0.01
    assert {"tensorflow", "jax", "keras"} <= description["versions"].keys()
    assert "after 896 steps" in run("eval", output_dir=folder, checkpoint=896, episodes=2)["player"]
    assert "768, 896, 1024" in refusal("eval", output_dir=folder, checkpoint=5)


def test_the_best_checkpoint_outlives_worse_ones(folder):
    go_on(folder, reward_weights="score=-1", total_steps=3072)
    best, latest = RunFolder(folder / "models" / "run").load("best").header, saved(folder, "run").header
    assert best["steps"] < 2048
    assert best["mean_score"] == latest["best_score"] > latest["mean_score"]


def test_the_charts(folder):
    events = charts(folder, "run")
    assert {
        *(
            "score/sim",
            "episode/length",
            "speed/steps_per_second",
            "loss/policy",
            "loss/value",
            "loss/entropy/cell",
        ),
        *("entropy/verb", "policy/approximate_kl", "policy/clipped_share", "value/explained_variance"),
    } <= set(events.Tags()["scalars"])
    assert {event.value for event in events.Scalars("episode/length")} == {5}
    assert events.Images("play/sim")[0].encoded_image_string.startswith(b"GIF")
    assert b"learning_rate = 0.01" in events.Tensors("settings")[0].tensor_proto.string_val[0]


def test_a_run_without_a_curve_takes_it_from_its_charts_and_goes_on_from_its_checkpoint(folder):
    whole, run_folder = scores(folder), folder / "models" / "run"
    assert [steps for steps, *_ in whole] == list(range(128, 1025, 128))
    (run_folder / "curve.csv").unlink()
    assert scores(folder) == whole
    assert run("plot", "run", output_dir=folder)["curves"][0]["median"] == [score for _, _, score, _ in whole]

    (run_folder / "checkpoint-000000001024.npz").unlink()  # As if killed before that save.
    go_on(folder, total_steps=1152)
    assert (run_folder / "curve.csv").exists()
    assert (scores(folder)[:8], len(scores(folder))) == (whole, 9)


def test_a_run_is_overwritten_only_when_asked_and_only_its_own_files(folder):
    before = saved(folder, "run").parts["weights"]
    mine = ["notes.txt", "checkpoint-good.npz", "checkpoint-5.npz", "state-of-play.npz", "video.partial"]
    for name in mine:
        (folder / "models" / "run" / name).write_text("mine")
    assert "--if_output_exists" in refusal(game=TOYS, output_dir=folder, model_name="run")
    assert "minibatches" in refusal(
        game=TOYS, output_dir=folder, model_name="run", if_output_exists="overwrite", num_minibatches=7
    )
    assert_same_arrays(before, saved(folder, "run").parts["weights"])

    train(folder, game=TOYS, model_name="run", if_output_exists="overwrite", num_updates=1)
    assert RunFolder(folder / "models" / "run").saved_steps() == [128]
    assert [steps for steps, *_ in scores(folder)] == [128]
    assert len(list((folder / "summaries" / "run").iterdir())) == 1
    assert {(folder / "models" / "run" / name).read_text() for name in mine} == {"mine"}


def test_ctrl_c_before_the_first_update_overwrites_nothing(folder, monkeypatch):
    monkeypatch.setattr(Training, "start_agent", lambda _: signal.raise_signal(signal.SIGINT))
    code, _, err = call(game=TOYS, output_dir=folder, model_name="run", if_output_exists="overwrite", **QUICK)
    assert (code, err.splitlines()[-1]) == (130, "playloop: interrupted.")
    assert RunFolder(folder / "models" / "run").saved_steps() == [768, 896, 1024]


def test_another_runs_charts_and_the_weights_to_start_from_are_kept(folder):
    taken = {"game": TOYS, "output_dir": folder, "model_name": "run"}
    assert "another run's charts" in refusal(checkpoint_path=folder / "elsewhere", **taken)
    assert "weights of --init_from" in refusal(init_from="run", if_output_exists="overwrite", **taken)
    assert charts(folder, "run").Scalars("score/sim")


def test_a_game_that_cannot_step_overwrites_nothing(folder, tmp_path):
    game = tmp_path / "slip.py"
    game.write_text(TOYS.read_text().replace('{"cheated": cheated}', '{"cheat": cheated}'))
    assert "'cheated'" in refusal(
        game=game, output_dir=folder, model_name="run", if_output_exists="overwrite", **QUICK
    )
    assert RunFolder(folder / "models" / "run").saved_steps() == [768, 896, 1024]


@pytest.mark.slow
def test_a_game_that_cannot_draw_still_trains(tmp_path):
    game = tmp_path / "slip.py"
    game.write_text(TOYS.read_text().replace("np.full((8, 8, 3)", "np.full((8, 8)"))
    code, _, err = call(
        game=game, map_name="locks", output_dir=tmp_path, num_updates=1, **QUICK | {"clip_minutes": 5}
    )
    assert (code, "must give uint8 [height, width, 3]" in err) == (0, True)


def test_continuing_names_settings_that_no_longer_fit(folder):
    code, _, err = go_on(folder, memory="gru", agent_mode="a2c")
    assert code == 2
    assert "memory is none there, not gru" in err
    assert "agent_mode is ppo there, not a2c" in err
    assert "seed is 0 there, not 1" in go_on(folder, seed=1)[2]


def test_a_finished_run_says_how_to_go_further(folder):
    code, _, err = go_on(folder)
    assert code == 0
    assert "raise --total_steps" in err


def test_a_damaged_checkpoint_gives_way_to_the_one_before(folder):
    run_folder = folder / "models" / "run"
    newest, second = run_folder / "checkpoint-000000001024.npz", run_folder / "state-000000000896.npz"
    newest.write_bytes(newest.read_bytes()[:-100])
    data = bytearray(second.read_bytes())
    data[data.index(b"run_id")] ^= 1
    second.write_bytes(data)
    (run_folder / "run.json").write_text("{")
    code, _, err = go_on(folder, n_envs=8, total_steps=896)
    assert code == 0
    assert err.count("is damaged") >= 2
    assert "Continuing from 768 steps, with new episodes" in err
    assert RunFolder(run_folder).saved_steps() == [768, 832, 896]
    assert [event.step for event in charts(folder, "run").Scalars("loss/total")][-3:] == [768, 832, 896]


def test_a_full_disk_keeps_the_last_checkpoint(folder, monkeypatch):
    def fill_up(file, **arrays):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_up)
    code, _, err = go_on(folder, total_steps=2048)
    assert (code, "No space left" in err) == (1, True)
    assert saved(folder, "run").header["steps"] == 1024
    assert not list(folder.rglob("*.partial"))


def test_a_full_disk_under_the_charts_is_named(tmp_path, monkeypatch):
    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    monkeypatch.setattr(time, "time", lambda: 1.0)
    (tmp_path / "events.out.tfevents.1.000000").symlink_to("/dev/full")
    with pytest.raises(RunError, match=r"Could not write .*tfevents.*No space left on device"):
        TensorBoard(tmp_path, 0)


def test_a_checkpoint_of_a_newer_format_is_not_set_aside(folder, monkeypatch):
    newest = folder / "models" / "run" / "checkpoint-000000001024.npz"
    with monkeypatch.context() as later:
        later.setattr(checkpoints, "FORMAT", checkpoints.FORMAT + 1)
        checkpoints.write(newest, checkpoints.read(newest))
    code, _, err = go_on(folder, total_steps=2048)
    assert (code, "Upgrade Playloop" in err, newest.exists()) == (2, True, True)


def test_a_newer_format_is_named(folder):
    path = folder / "models" / "run" / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": checkpoints.FORMAT + 1}))
    assert "Upgrade Playloop" in refusal("eval", output_dir=folder, model_name="run")
    assert "Upgrade Playloop" in refusal("eval", output_dir=folder)


def test_someone_elses_run_executes_nothing_unless_its_code_is_named(folder, tmp_path):
    game = tmp_path / "theirs.py"
    game.write_text(f"{TOYS.read_text()}\nopen({str(tmp_path / 'ran')!r}, 'w').close()\n")
    path = folder / "models" / "run" / "run.json"
    path.write_text(path.read_text().replace(str(TOYS), str(game)))
    assert "If you trust it" in refusal("eval", output_dir=folder)
    assert not (tmp_path / "ran").exists()
    assert run("eval", output_dir=folder, game=game, episodes=2)["episodes"] == 2


def test_a_run_cannot_smuggle_in_code_or_choose_where_files_go(folder, tmp_path):
    game = tmp_path / "theirs.py"
    game.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    path = folder / "models" / "run" / "run.json"
    description = json.loads(path.read_text())
    description["settings"]["plan"] = str(tmp_path / "ran")
    path.write_text(json.dumps(description))
    run("eval", output_dir=folder, episodes=2)
    description["settings"]["game"] = f"{game}:member"
    path.write_text(json.dumps(description))
    assert "For a Gymnasium game, write" in refusal("eval", output_dir=folder)
    assert not (tmp_path / "ran").exists()


def test_init_from_takes_weights_only_and_checks_specs(folder):
    assert "activation is relu there" in refusal(output_dir=folder, init_from="run", activation="tanh")
    assert "activation is relu there" in refusal("eval", output_dir=folder, activation="tanh")
    result = train(folder, model_name="child", init_from="run", num_updates=2, lr=1e-12)
    assert result["steps"] == 256
    # It saves at once, so that a kill cannot leave it to continue from new weights.
    assert RunFolder(folder / "models" / "child").saved_steps() == [128, 256]
    for name, array in saved(folder, "run").parts["weights"].items():
        np.testing.assert_allclose(saved(folder, "child").parts["weights"][name], array, atol=1e-9)
    assert "observation board" in refusal(output_dir=folder, game=TOYS, map_name="recall", init_from="run")
    assert {path.name for path in (folder / "models").iterdir()} == {"run", "child"}


@pytest.mark.parametrize(
    ("poison", "source"), [("reward", "reward term 'score'"), ("observation", "observation 'first'")]
)
def test_a_non_finite_number_stops_the_run_and_is_named(tmp_path, poison, source):
    flags = {"map_name": "poisoned", "poison": poison, "checkpoint_interval": 1, "model_name": "run"}
    code, _, err = call(game=TOYS, output_dir=tmp_path, **flags, **QUICK)
    assert code == 1
    assert source in err
    assert "checkpoint at 256 steps is kept" in err
    assert all(np.isfinite(array).all() for array in saved(tmp_path, "run").parts["weights"].values())


def test_a_game_that_fails_costs_nothing_already_learnt(tmp_path, monkeypatch):
    steps, real = itertools.count(), JaxGames.step

    def step(games, actions):
        if next(steps) == 20:
            raise RunError("The window is gone.")
        return real(games, actions)

    monkeypatch.setattr(JaxGames, "step", step)
    code, _, err = call(
        game=TOYS, map_name="endless", backend="host", output_dir=tmp_path, model_name="run", **QUICK
    )
    assert (code, err.splitlines()[-1]) == (1, "playloop: The window is gone.")
    assert saved(tmp_path, "run").header["steps"] == 256


def test_divergence_is_named(tmp_path):
    code, _, err = call(
        game=TOYS, map_name="endless", output_dir=tmp_path, reward_weights="score=1e30", **QUICK
    )
    assert code == 1
    assert "loss/value is not finite" in err


def test_a_gradient_that_is_not_finite_is_named_though_the_losses_are(tmp_path, monkeypatch):
    from playloop.agents.on_policy import losses

    # The slope of a square root at zero is infinite.
    monkeypatch.setattr(losses, "value_loss", lambda values, _: (values - values) ** 0.5)
    one_step = {"agent_mode": "a2c", "game": TOYS, "map_name": "endless"}
    code, _, err = call(output_dir=tmp_path, **one_step, **QUICK)
    assert code == 1
    assert "optimizer/gradient_norm is not finite" in err


@pytest.mark.parametrize(
    "number",
    [signal.SIGHUP, *(pytest.param(one, marks=pytest.mark.slow) for one in (signal.SIGINT, signal.SIGTERM))],
)
def test_a_signal_saves_first_and_a_second_trainer_is_refused(tmp_path, number):
    flags = {"game": TOYS, "output_dir": tmp_path, "model_name": "run", "total_steps": "none", **QUICK}
    with spawn(checkpoint_seconds="none", **flags) as process:
        try:
            deadline = time.monotonic() + 300
            while (
                not (tmp_path / "summaries" / "run").exists() or not charts(tmp_path, "run").Tags()["scalars"]
            ):
                assert time.monotonic() < deadline and process.poll() is None
                time.sleep(0.5)
            assert "Another process" in refusal(if_output_exists="continue", **flags)
            process.send_signal(number)
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0
    assert f"{saved(tmp_path, 'run').header['steps']:,} steps" in out
    ours = ("Training ", "Charts: ", "Compiling", "Saved. ")
    assert [line for line in err.splitlines() if not (line.startswith(ours) or line[0].isdigit())] == []


def test_max_minutes_ends_a_run_even_within_a_rollout(tmp_path):
    flags = {"backend": "host", "num_steps": 100_000, "n_envs": 2, "total_steps": "none", "max_minutes": 0.1}
    result = train(tmp_path, game=TOYS, map_name="endless", model_name="run", **flags)
    assert result["stopped"] == "max_minutes"
    assert saved(tmp_path, "run").header["steps"] == result["steps"] < 200_000
