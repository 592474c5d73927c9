"""The stream command, the settings, and what is shown of each kind of game."""

import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import QUICK, TOYS, assert_same_arrays, call, refusal, run, saved, spawn, train
from stream.helpers import KEY, PATIENCE, free_port, page_url, probe, running, sheet, texts, wait_for

from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import blank_timestep
from playloop.plugins import Categorical, Continuous, GameSpec, Vector
from playloop.plugins.errors import RunError, UserError
from playloop.runs import checkpoints
from playloop.runs.run_folder import RunFolder
from playloop.stream import decisions, following, live
from playloop.stream.address import VARIABLE
from playloop.stream.settings import StreamSettings
from playloop.training.callbacks import stopping, stream, watching

URL = f"rtmp://127.0.0.1:1/app/{KEY}"


@pytest.fixture
def scenes(monkeypatch):
    """Every scene that is sent, in place of the outlets. `react` may interrupt the stream's next step."""

    class Sent(list):
        react = staticmethod(lambda: None)

        def put(self, scene):
            self.append(scene)

        def close(self, *_):
            return None

        @property
        def plays(self):
            return [scene["play"] for scene in self if scene["play"]]

    sent, step = Sent(), live.Live.step
    sent.scenes, sent.facts = sent, {"watched": True}
    monkeypatch.setattr(live, "Outlet", lambda *_: sent)
    monkeypatch.setattr(live.Live, "step", lambda *arguments: (step(*arguments), sent.react()))
    return sent


def stop_when(condition):
    if condition:
        raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--rtmp_url", URL], "needs --stream"),
        (["--stream", URL], "true or false"),
        ([f"--stream={URL}"], "true or false"),
        (["--stream", "--rtmp_url", KEY], "an rtmp or rtmps address"),
        (["--stream", "--rtmp_url", f"rtmp://{KEY}"], "your stream key"),
        (["--stream", "--rtmp_url", f"http://127.0.0.1:1/app/{KEY}"], "an rtmp or rtmps address"),
        (["--stream", "--rtmp_url", f"rtmp://127.0.0.1:{KEY}/app"], "an rtmp or rtmps address"),
        (["--stream", "--rtmp_url", f"rtmp://127.0.0.1:1/app {KEY}"], "no spaces"),
        (["--stream", "--rtmp_url", "rtmp://127.0.0.1:1/app", KEY], "Unexpected"),
        (["--stream", f"--rtmp_url:{URL}"], "Unknown setting"),
        (["--stream", "--vod", URL], ".mp4"),
        (["--stream", "--stream_port", URL], "whole number"),
        (["stream", URL], "Unexpected"),
        ([URL], "Unknown command"),
        (["eval", "--policy", "random", "--rtmp_url", URL], "would be ignored"),
        (["--vod", "a.mp4"], "needs --stream"),
        (["--stream", "--video_fps", "60"], "needs --rtmp_url or --vod"),
        (["--stream", "--vod", "a.mp4", "--video_kbps", "900"], "needs --rtmp_url."),
        (["stream", "--pretrained", "--stream_port", "70000"], "at most"),
    ],
)
def test_mistakes_are_named_without_the_key(words, advice):
    message = refusal(*words)
    assert advice in message and KEY.lower() not in message.lower()


def test_help_and_settings_files_keep_the_key_too(tmp_path, monkeypatch):
    code, out, _ = call("stream", "--help", rtmp_url=URL)
    assert code == 0 and "--rtmp_url" in out and KEY not in "".join(out.split())
    for line in (f'rtmp_url = ["{KEY}"]', f"rtmp_url = {URL}", f'stream = "{URL}"'):
        (tmp_path / "run.toml").write_text(line)
        assert KEY not in refusal(config=tmp_path / "run.toml")
    monkeypatch.setenv(VARIABLE, KEY)
    message = refusal("--stream")
    assert VARIABLE in message and KEY not in message


def test_the_flag_overrides_the_variable(monkeypatch):
    assert StreamSettings().broadcast_url is None
    monkeypatch.setenv(VARIABLE, f" {URL.replace('rtmp', 'RTMP')}\r\n")
    assert StreamSettings().broadcast_url == URL
    assert StreamSettings(rtmp_url=f"{URL}2").broadcast_url == f"{URL}2"
    assert StreamSettings(rtmp_url="None").broadcast_url is None
    assert KEY not in repr(StreamSettings(rtmp_url=URL))


def test_max_minutes_ends_a_stream_and_its_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "_CLOSE_SECONDS", PATIENCE)
    flags = {"vod": tmp_path / "new" / "a.mp4", "video_height": 180, "stream_port": 0}
    result = run("stream", game=TOYS, policy="scripted", max_minutes=0.02, **flags)
    assert (result["stopped"], result["backend"], result["vod"]) == ("max_minutes", "sim", str(flags["vod"]))
    assert 1 <= result["steps"] <= 10 * result["seconds"] + 1  # No faster than people watch.
    assert probe(flags["vod"])[0]["r_frame_rate"] == "30/1"


def test_each_picture_goes_with_its_own_observation_and_action(scenes):
    scenes.react = lambda: stop_when(len(scenes.plays) > 8)
    assert run("stream", game=TOYS, policy="scripted")["mean_score"] in (5, None)
    for play in scenes.plays:
        marked = play["observations"][0]["values"].argmax()
        assert play["frame"][::9, ::9, 0].argmax() == marked == play["heads"][1]["chosen"]
    assert scenes[-1]["state"] == "Ended"


def test_the_chart_of_an_episode_starts_afresh(scenes):
    scenes.react = lambda: stop_when(any(play["channels"][0]["earned_before"] for play in scenes.plays))
    run("stream", game=TOYS, policy="scripted")
    reward = scenes.plays[-1]["channels"][0]
    assert reward["earned_before"] > 0 and 1 <= len(reward["rewards"]) <= 5
    assert reward["earned"] == pytest.approx(sum(reward["rewards"]))


def test_a_failure_is_shown_as_a_crash(scenes):
    def fail():
        raise RunError("The game has gone.")

    scenes.react = fail
    assert call("stream", game=TOYS, policy="scripted")[0] == 1
    assert (scenes[-1]["state"], scenes[-1]["is_moving"]) == ("Crashed", False)


def test_the_header_names_the_clock(scenes, monkeypatch):
    monkeypatch.setattr("playloop.plugins.jax.batch.JaxGames.facts", lambda _: {"clock": "stepped"})
    scenes.react = lambda: stop_when(True)
    run("stream", game=TOYS, policy="scripted")
    assert scenes[-1]["backend"].endswith("sim backend: a toy, stepped clock")


def test_a_networks_continuous_head_is_shown_in_the_games_units():
    spec = GameSpec(
        {"x": Vector((2,))}, {"push": Continuous((10, -np.inf), (30, np.inf)), "jump": Categorical(2)}
    )
    policy = Policy(spec, NetworkSettings())
    actions = {"push": np.array([[12, 7]], np.float32), "jump": np.array([1])}
    step = decisions.WatchedStep(None, blank_timestep(spec, 1), policy.first_memory(1), actions, {})
    push, jump = decisions.heads(spec, step, decisions.Predictor(policy)(step), {"reward": 0.0})
    expected = policy.predict(step.timestep, step.memory).heads["push"]
    np.testing.assert_allclose(
        [push["mean"], push["deviation"]], [expected.mean[0], expected.deviation[0]], 1e-5
    )
    # A scale without bounds grows to hold the action.
    assert (push["low"].tolist(), push["high"].tolist()) == ([10, -1], [30, 7])
    assert jump["scores"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("host", "kbps", "is_warned"),
    [
        ("live.twitch.tv", 6001, True),
        ("fra05.contribute.live-video.net", 8000, True),
        ("live.twitch.tv", 6000, False),
        ("nottwitch.tv", 8000, False),
    ],
)
def test_a_bit_rate_above_twitchs_is_warned_of(host, kbps, is_warned, capsys):
    live._outlets(
        StreamSettings(rtmp_url=f"rtmp://{host}/app/{KEY}", video_kbps=kbps)
    )  # This starts nothing.
    assert ("at most 6,000 kbps" in capsys.readouterr().err) == is_warned


def test_rtmps_is_refused_with_a_pyav_that_checks_no_certificate(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda _: "18.1.0")
    assert StreamSettings(rtmp_url=URL).broadcast_url == URL
    with pytest.raises(UserError, match="without checking its certificate"):
        StreamSettings(rtmp_url=URL.replace("rtmp", "rtmps"))


@pytest.mark.slow
def test_a_game_that_runs_by_the_clock_is_shown_as_it_is_learnt_and_then_followed(
    tmp_path, scenes, monkeypatch
):
    game = tmp_path / "clocked.py"
    game.write_text(f"{TOYS.read_text()}\nRestless.real_time = True\nRestless.step = JaxGames.step\n")
    trained = {"game": game, "backend": "restless", "output_dir": tmp_path, "model_name": "toy"}
    monkeypatch.setattr(live.Live, "wants_picture", lambda self: True)
    shown = []

    def wait_until_shown():
        before = len(shown)
        wait_for(lambda: len({id(play) for play in scenes.plays}) > before)
        shown.append(scenes.plays[-1])

    scenes.react = wait_until_shown
    monkeypatch.setattr(sys, "argv", ["playloop", "--rtmp_url", URL])
    result = train(stream=True, total_steps=16, n_envs=2, **trained)
    assert KEY not in str(sys.argv)  # Weights & Biases would upload it.
    assert len(shown) == 8
    for play in shown[1:]:
        assert play["frame"][::9, ::9, 0].argmax() == play["observations"][0]["values"].argmax()
        np.testing.assert_allclose(play["heads"][0]["scores"], [0.5, 0.5, 0], atol=0.05)
        assert play["heads"][1]["used"] == (play["heads"][0]["chosen"] == 1)
    assert scenes[-1]["figures"][0]["value"] == str(result["steps"]) == "16"

    # The stream command then follows that run's newest checkpoint, past one that cannot be used.
    monkeypatch.setattr(following, "_POLL_SECONDS", 0.02)
    folder = RunFolder(tmp_path / "models" / "toy")
    latest = folder.load()
    zeros = {name: 0 * array for name, array in latest.parts["weights"].items()}
    later = [(32, {}), (4800, zeros)]

    def save_later_ones():
        if later and len(scenes.plays) > 30 * (2 - len(later)):
            steps, weights = later.pop(0)
            newer = replace(
                latest, header=latest.header | {"steps": steps}, parts=latest.parts | {"weights": weights}
            )
            checkpoints.write(folder.path / f"checkpoint-{steps:012d}.npz", newer)
        stop_when(
            scenes.plays
            and "4,800" in scenes[-1]["player"]
            and scenes.plays[-1]["channels"][0]["values"][-1][1] == 0
        )

    scenes.clear()
    scenes.react = save_later_ones
    code, out, err = call("stream", "--json", output_dir=tmp_path, max_minutes=5)
    result = json.loads(out.splitlines()[-1])
    assert (code, result["stopped"], result["player"]) == (
        0,
        "signal",
        "toy after 4,800 steps, sampled actions",
    ), err
    assert "after 16 steps" in scenes[0]["player"] and scenes.plays[0]["channels"][0]["values"][0][1] != 0


@pytest.mark.slow
def test_a_continued_run_shows_its_whole_curve(tmp_path, scenes):
    flags = {"game": TOYS, "model_name": "toy", "n_envs": 2, "n_steps_per_batch": 8, "stream": True}
    train(tmp_path, total_steps=64, **flags)
    before = scenes[-1]
    scenes.clear()
    train(tmp_path, total_steps=96, if_output_exists="continue", **flags)
    assert len(before["curve"]) > 1
    np.testing.assert_allclose(scenes[0]["curve"], before["curve"])
    assert scenes[0]["figures"][:3] == before["figures"][:3]
    assert scenes[-1]["curve"][-1][0] == 96


def test_a_trainer_that_hangs_is_not_said_to_be_training(tmp_path, scenes, monkeypatch):
    stop = stopping.StopAtSteps.on_rollout

    def hang_once(callback, training):
        if training.updates == 2:
            monkeypatch.setattr(live, "_STUCK_SECONDS", 0.5)
            monkeypatch.setattr(live, "_STUCK_FACTOR", 0)
            wait_for(lambda: scenes[-1]["state"] == "Not responding")
            monkeypatch.setattr(live, "_STUCK_SECONDS", PATIENCE)
        stop(callback, training)

    monkeypatch.setattr(stopping.StopAtSteps, "on_rollout", hang_once)
    train(tmp_path, game=TOYS, n_envs=2, n_steps_per_batch=8, total_steps=64, stream=True)
    assert any(scene["state"] == "Not responding" and not scene["is_moving"] for scene in scenes)
    assert scenes[-1]["state"] == "Ended"


def test_the_stream_has_its_own_weights_shows_a_take_over_and_outlives_a_failure_to_draw(
    tmp_path, scenes, monkeypatch
):
    game = tmp_path / "clocked.py"
    changes = "Restless.real_time, Restless.in_control, Restless.draw = True, 'person', lambda *_: 1 / 0"
    game.write_text(f"{TOYS.read_text()}\n{changes}\n")
    trained, watched, twin = [], [], Policy.twin
    monkeypatch.setattr(Policy, "twin", lambda policy: trained.append(policy) or twin(policy))
    monkeypatch.setattr(stream, "Predictor", watched.append)
    monkeypatch.setattr(watching, "_COPY_SECONDS", 0)
    flags = QUICK | {"game": game, "backend": "restless", "total_steps": 16, "n_envs": 2, "clip_minutes": 60}
    code, _, err = call("--stream", output_dir=tmp_path, model_name="toy", n_steps_per_batch=4, **flags)
    assert code == 0 and err.count("ZeroDivisionError") == 1, err
    assert scenes.plays[-1]["frame"] is None and scenes[-1]["figures"][0]["value"] != "0"
    assert {scene["state"] for scene in scenes if scene["is_moving"]} == {"Taken over"}
    # A thread that read the weights being trained would wait for the end of each compiled round.
    assert watched[0] is not trained[0]
    assert_same_arrays(watched[0].get_weights(), saved(tmp_path, "toy").parts["weights"])


def test_a_run_that_is_training_is_waited_for_and_one_that_is_not_is_refused(tmp_path, monkeypatch):
    folder = RunFolder(tmp_path / "models" / "young")
    flags = {"output_dir": tmp_path, "model_name": "young"}
    with folder.locked():
        assert "only starting" in call("stream", **flags)[2]
        folder.begin({"game": "maze"}, 0)
    code, _, err = call("stream", **flags)
    assert code == 2 and "no checkpoint yet" in err and "Waiting" not in err
    monkeypatch.setattr(following, "time", SimpleNamespace(sleep=stop_when))
    with folder.locked():
        code, _, err = call("stream", **flags)
    assert code == 130 and "Waiting for young" in err


@pytest.mark.slow
def test_a_game_that_cannot_draw_itself_trains_on(tmp_path):
    game = tmp_path / "broken.py"
    game.write_text(f"{TOYS.read_text()}\nPointing.draw = lambda self, state: 1 / 0\n")
    process = spawn("--stream", game=game, output_dir=tmp_path, total_steps="none", stream_port=0, **QUICK)
    with running(process):
        assert "ZeroDivisionError" in process.hear("training goes on")
        wait_for(lambda: texts(sheet(page_url(process)), "figures")[1:2] not in ([], ["0"]))


@pytest.mark.slow
def test_a_q_network_shows_its_values_while_it_learns(tmp_path):
    flags = {"game": "tmaze", "agent_mode": "drqn", "output_dir": tmp_path, "total_steps": 10**9}
    with running(spawn("--stream", stream_port=0, **flags, **QUICK)) as process:
        process.hear(" steps")  # The page plays while training still compiles.
        wait_for(lambda: "Q-VALUES" in texts(sheet(page_url(process)), "actions"))
        assert "WINS" in texts(sheet(page_url(process)), "figures")


@pytest.mark.slow
def test_weights_and_biases_never_gets_the_key(tmp_path, monkeypatch):
    pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_MODE", "offline")
    url = f"rtmp://127.0.0.1:{free_port()}/app/{KEY}"
    process = spawn(
        "--stream", game=TOYS, output_dir=tmp_path, project="p", rtmp_url=url, stream_port=0, **QUICK
    )
    assert KEY not in "".join(process.communicate(timeout=600)) and process.returncode == 0
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert any(path.suffix == ".wandb" for path in files)
    assert [path.name for path in files if KEY.encode() in path.read_bytes()] == []
