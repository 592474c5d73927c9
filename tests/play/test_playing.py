"""eval, record, games, doctor, and games from elsewhere."""

import json

import av
import numpy as np
import pytest
import toys
from helpers import TOYS, call, charts, refusal, run, saved, train
from PIL import Image

from playloop.play.players import play, play_episodes, random_player
from playloop.plugins import Categorical, GameSpec, JaxGame, Outcome, RewardTerm, UserError, Vector
from playloop.plugins.jax.batch import JaxGames


def test_random_and_scripted_play():
    random = run("eval", game=TOYS, policy="random", episodes=1000)
    assert random["mean_score"] == pytest.approx(5 / 2 / 35, abs=0.03)
    assert (random["episodes"], random["backend"], random["metrics"]) == (1000, "sim", {"cheated": 0})
    scripted = run("eval", game=TOYS, policy="scripted", episodes=7, n_envs=3)
    assert (scripted["episodes"], scripted["mean_score"], scripted["std_score"]) == (7, 5, 0)
    assert "no scripted player" in refusal("eval", game=TOYS, map_name="recall", policy="scripted")


def test_a_step_limit_cuts_episodes():
    assert run("eval", "-steps", 3, "-n", 4, game=TOYS, policy="scripted")["mean_score"] == 3


class Lengths(JaxGame):
    """Each game keeps its own episode length, and scores it at the end. Its reward is another matter."""

    spec = GameSpec({"time": Vector((1,))}, {"act": Categorical(1)}, {"shaping": RewardTerm(2.0)})
    reset_ratio = 4

    def reset(self, key):
        return key[0] % 9 + 1, key[0] * 0

    def restart(self, key, ended):
        return ended[0], ended[1] * 0

    def step(self, key, state, actions):
        length, time = state[0], state[1] + 1
        return (length, time), Outcome(length * (time == length), time == length, terms={"shaping": 7})

    def observe(self, state):
        return {"time": state[1][None]}


def test_scores_are_raw_and_short_episodes_are_not_favoured():
    games = JaxGames(Lengths(), 8)
    episodes = play_episodes(games, play(games, random_player(games.spec, 0)), 24)
    lengths = np.asarray(games.state.games[0])
    assert len(set(lengths)) > 2
    assert sorted(episodes.score) == sorted(episodes.length) == sorted(lengths.repeat(3))


def test_every_ended_game_restarts_however_many_end_together():
    games = JaxGames(Lengths(), 16)
    games.start()
    lengths = np.asarray(games.state.games[0])
    for time in range(1, 13):
        step = games.step({"act": np.zeros(16, np.int32)})
        np.testing.assert_array_equal(step.view.observation["time"][:, 0], time % lengths)
        np.testing.assert_array_equal(step.last_view.observation["time"][:, 0], (time - 1) % lengths + 1)


def test_a_game_that_breaks_its_spec_is_told_how():
    game = toys.Endless()
    game.spec = GameSpec({"first": Vector((2,))}, game.spec.heads)
    with pytest.raises(UserError, match=r"'first' with shape \(2,\) but gives \(1,\)"):
        JaxGames(game, 2).start()


def test_a_plan_lists_states_and_named_actions(tmp_path):
    run("eval", game=TOYS, policy="scripted", episodes=2, plan=tmp_path / "plan.json")
    plan = json.loads((tmp_path / "plan.json").read_text())
    assert (plan["score"], len(plan["steps"])) == (5, 5)
    for step in plan["steps"]:
        row, column = step["state"]["target"]
        assert step["actions"] == {"verb": "click", "cell": {"row": row, "column": column}}


def test_recordings(tmp_path):
    gif = run("record", game=TOYS, policy="scripted", output_dir=tmp_path)
    assert (gif["frames"], gif["scores"]) == (5, [5])
    with Image.open(gif["path"]) as picture:
        assert picture.size == (63, 45)
        assert picture.convert("RGB").getextrema() == ((0, 255), (0, 128), (0, 0))
    run("record", "-nx", 3, "-ny", 2, "-steps", 12, "-o", tmp_path / "grid.MP4", game=TOYS, policy="random")
    with av.open(tmp_path / "grid.MP4") as video:
        frames = list(video.decode())
    assert (len(frames), frames[0].width, frames[0].height) == (12, 3 * 65 + 1, 2 * 47)
    assert "draws no pictures" in refusal(
        "record", game=TOYS, map_name="recall", policy="random", output_dir=tmp_path
    )
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.slow
def test_periodic_evaluation_and_the_sources_ways_to_evaluate(tmp_path):
    schedule = {"eval_freq": 2, "n_eval_levels": 3, "eval_num_attempts": 2, "checkpoint_save_interval": 2}
    train(tmp_path, game=TOYS, model_name="run", num_updates=7, seed=4, **schedule)
    assert [event.step for event in charts(tmp_path, "run").Scalars("eval/score/sim")] == [256, 512, 768]

    folder = tmp_path / "models" / "run"
    result = run(
        mode="eval", checkpoint_directory=folder, checkpoint_to_eval=2, output_dir=tmp_path, **schedule
    )
    assert "after 768 steps" in result["player"]
    with np.load(tmp_path / "results" / "run" / "4" / "results.npz") as results:
        assert results["cum_rewards"].mean() == result["mean_score"]
        np.testing.assert_array_equal(results["episode_lengths"], np.full((2, 3), 5))
    assert "-1, 0, 2" in refusal(mode="eval", checkpoint_directory=folder, checkpoint_to_eval=1)
    assert (
        run("--notraining", model_name="run", n_envs=4, agent_mode="ppo", output_dir=tmp_path)["episodes"]
        == 4
    )
    assert saved(tmp_path, "run").header["steps"] == 896


@pytest.mark.slow
def test_precision_and_xla_are_chosen_by_timing_once(tmp_path, monkeypatch):
    from playloop.compute import precision as tuning

    timed = []

    def pretend(policy, batch, xla):
        timed.append(real(policy, batch, xla))
        return 1.0 if xla and policy.model.layers[-1].dtype == "float32" and len(timed) == 2 else 2.0

    real = tuning.time_gradients
    monkeypatch.setattr(tuning, "time_gradients", pretend)
    monkeypatch.setenv("PLAYLOOP_CACHE_DIR", str(tmp_path))
    counts = []
    for width in (8, 256, 256):  # A small network is not timed at all.
        result = run(
            game=TOYS, map_name="recall", num_updates=1, output_dir=tmp_path, tower_sizes=f"{width},256"
        )
        assert (result["precision"], result["xla"]) == ("float32", True)
        counts.append(len(timed))
    assert counts[0] == 0 and counts[1] == counts[2] >= 2


@pytest.mark.slow
def test_weights_and_biases_gets_the_charts_only_when_a_project_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    train(tmp_path, game=TOYS, map_name="recall", model_name="run", num_updates=2, project="toys")
    (log,) = tmp_path.rglob("run-*.wandb")
    assert b"score/sim" in log.read_bytes()
    train(tmp_path, model_name="run", if_output_exists="continue", num_updates=3)
    assert list(tmp_path.rglob("run-*.wandb")) == [log]


def test_an_installed_package_adds_a_game_and_a_broken_one_harms_no_other(tmp_path, monkeypatch):
    info = tmp_path / "their_games-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: their-games\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[playloop.games]\ntoys = toys:plugin\nbroken = no_such_module:plugin\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert {"toys", "starcraft"} <= run("games")["games"].keys()
    assert run("eval", map_name="pointing", policy="scripted", episodes=1)["game"] == "toys"
    code, out, _ = call("doctor", "--json")
    assert (code, json.loads(out.splitlines()[-1])["problems"]) == (2, ["game broken"])


def test_a_fault_in_a_users_file_gives_its_line(tmp_path):
    (tmp_path / "game.py").write_text("import math\nplugin = math.tau / 0\n")
    assert "ZeroDivisionError: float division by zero (line 2)" in refusal(game=tmp_path / "game.py")


def test_doctor_passes_here():
    assert run("doctor")["checks"]["JAX bridge"]["status"] == "ok"
