"""The loop's callbacks: a user's own, stopping, schedules by the clock, and the choice of the best weights."""

import re
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from helpers import QUICK, ROOT, TOYS, assert_same_training, charts, refusal, saved, train

import playloop
from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.config.settings import TrainSettings, WatchSettings
from playloop.models import Features
from playloop.plugins import UserError, passed
from playloop.runs.run_folder import RunFolder
from playloop.system import deadline
from playloop.training import build
from playloop.training.callbacks.evaluation import Evaluation
from playloop.training.callbacks.stopping import StopAtScore
from playloop.training.chart_writers import WeightsAndBiases

# Each episode lasts 4 steps and scores 3, so each rollout of 128 steps ends 32 of them.
ENDLESS = {"game": TOYS, "map_name": "endless", **QUICK}


class Listener(playloop.Callback):
    def __init__(self):
        self.heard = []

    def on_start(self, training):
        self.heard.append(("start", training.steps, training.mean_score))

    def on_rollout(self, training):
        self.heard.append((len(training.scores), training.steps, training.mean_score))
        training.chart("mine/updates", training.updates)
        if training.steps % 384 == 0 and "loss/total" in training.scalars:
            training.stop("enough")

    def on_end(self, training):
        self.heard.append(("end", training.steps, training.mean_score))
        training.chart("mine/last", np.float32(7))


HEARD = [("start", 0, None), (32, 128, 3), (32, 256, 3), (32, 384, 3), ("end", 384, 3)]


def narrow(inputs, settings):
    hidden = keras.layers.Dense(5, activation="tanh")(inputs.vectors[0])
    return Features(hidden, hidden)


def test_train_and_learn_run_one_loop_whose_callbacks_read_chart_and_stop(tmp_path):
    listener = Listener()
    result = playloop.train(ENDLESS, callbacks=[listener], output_dir=tmp_path, model_name="run")
    assert (listener.heard, result["stopped"], result["steps"]) == (HEARD, "enough", 384)
    events = charts(tmp_path, "run")
    assert [(event.step, event.value) for event in events.Scalars("mine/updates")] == [
        (128, 1),
        (256, 2),
        (384, 3),
    ]
    assert [(event.step, event.value) for event in events.Scalars("mine/last")] == [(384, 7)]

    agent, listener = playloop.build_agent(ENDLESS), Listener()
    learnt = agent.learn(10_000, callbacks=listener)
    assert (listener.heard, list(learnt["mine/updates"]), len(learnt["score"])) == (HEARD, [1, 2, 3], 96)
    assert_same_training(saved(tmp_path, "run").parts["weights"], agent._parts.policy.get_weights())
    assert (len(agent.learn(1)["score"]), len(agent.learn(0)["score"]), agent.steps) == (32, 0, 512)


def test_learn_evaluates_when_asked_and_names_what_it_cannot_show(capsys):
    learnt = playloop.build_agent(ENDLESS, eval_freq=2, stream=True).learn(512)
    assert len(learnt["eval/score/sim"]) == 2
    assert "only playloop.train uses stream" in capsys.readouterr().err


@pytest.mark.parametrize("wrong", [print, [Listener], "listener"])
def test_what_is_no_callback_is_refused(wrong):
    with pytest.raises(UserError, match=r"subclass of playloop\.Callback"):
        playloop.train(ENDLESS, callbacks=wrong)


def test_a_passed_network_opens_again_and_a_failing_callback_loses_nothing(tmp_path, monkeypatch):
    class Faulty(playloop.Callback):
        def on_rollout(self, training):
            training.chart("mine", training.scores)

    def network(inputs, settings):
        return narrow(inputs, settings)

    place = {"output_dir": tmp_path, "model_name": "run"}
    with pytest.raises(UserError, match="one number"):
        playloop.train(ENDLESS, callbacks=[Faulty()], network=network, **place)
    assert saved(tmp_path, "run").header["steps"] == 128
    assert playloop.evaluate(episodes=2, **place)["mean_score"] == 3

    monkeypatch.setattr(passed, "_PASSED", {})  # As in another process.
    assert "the function network, which a program passed in" in refusal("eval", **place)
    assert playloop.evaluate(network=narrow, episodes=2, **place)["mean_score"] == 3


def test_what_a_run_stores_of_a_passed_network(tmp_path, monkeypatch):
    def stored(network):
        return playloop.default_config(ENDLESS, network=network)["network"]

    (tmp_path / "my_networks.py").write_text("def mine(inputs, settings): ...")
    monkeypatch.syspath_prepend(tmp_path)
    assert stored(__import__("my_networks").mine) == f"{tmp_path.resolve() / 'my_networks.py'}:mine"
    twins = [lambda inputs, settings, width=width: width for width in (1, 2)]
    assert stored(twins[0]) == stored(twins[0]) != stored(twins[1])
    with pytest.raises(UserError, match="not a Keras model"):
        stored(keras.layers.Dense(2))


def rollouts_until_target(rollouts, n_envs=4, **settings):
    """How many of these lists of scores pass before --target_score 1 stops the run."""
    stops = []
    training = SimpleNamespace(
        parts=SimpleNamespace(n_envs=n_envs, has_curriculum=False),
        tracker=SimpleNamespace(recent=SimpleNamespace(score=[])),
        stop=stops.append,
    )
    callback = StopAtScore(TrainSettings(target_score=1, **settings), None)
    callback.on_start(training)
    for count, training.scores in enumerate(rollouts, start=1):
        callback.on_rollout(training)
        if stops:
            return count
    return None


def test_luck_does_not_reach_the_target():
    assert rollouts_until_target([[50]] + [[0]] * 300) is None
    assert rollouts_until_target([[0] * 100, [2] * 49, [2]]) == 3
    assert rollouts_until_target([[1]] * 20, target_episodes=10) == 10
    # Of 1,000 games, the 150 that succeed end long before the others run out of time.
    assert rollouts_until_target([[1] * 150, [0] * 850] * 3, n_envs=1000) is None


def test_a_run_anneals_by_the_clock_and_stops_at_its_target(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: now[0]))

    class Clock(playloop.Callback):
        """Compiling takes 20 seconds, and each rollout 10 of the 40 that are left."""

        def on_start(self, training):
            now[0] += 20

        def on_step(self, training, *played):
            now[0] += 10 / 8 * (training.steps > 0)

    place = {"output_dir": tmp_path, "model_name": "run"}
    timed = {"max_minutes": 1, "learning_rate_schedule": "linear", "total_steps": None, "backend": "host"}
    assert playloop.train(ENDLESS, callbacks=Clock(), **timed, **place)["stopped"] == "max_minutes"
    rates = [event.value for event in charts(tmp_path, "run").Scalars("optimizer/learning_rate")]
    assert rates == pytest.approx([0.01, 0.01, 0.0075, 0.005, 0.0025])

    result = playloop.train(ENDLESS, target_score=3, output_dir=tmp_path)
    assert (result["stopped"], result["episodes"]) == ("target_score", 128)


def test_schedules_follow_the_clock_only_in_a_new_run_that_was_given_no_other_length(tmp_path):
    def follows(**given):
        given = {"game": "maze", "output_dir": tmp_path, "max_minutes": 1} | given
        return resolve(COMMANDS["train"], flags.from_values(given)).schedules_follow_clock

    assert follows() and follows(K_batches=-1) and not follows(max_minutes=None)
    assert not any(
        follows(**{name: 500}) for name in ("total_steps", "num_updates", "K_batches", "schedule_steps")
    )
    folder = RunFolder(tmp_path / "models" / "old")
    folder.path.mkdir(parents=True)
    folder.begin(playloop.default_config(game="maze"), steps=0)
    assert not follows(model_name="old", if_output_exists="continue")


@pytest.mark.parametrize(
    "when", [{"checkpoint_interval": 1}, pytest.param({"eval_freq": 1}, marks=pytest.mark.slow)]
)
def test_under_a_curriculum_evaluations_choose_the_best_weights(tmp_path, monkeypatch, when):
    """No training episode scores above 1."""
    scores, play = iter([3.0, 5.0, 2.0, 4.0]), Evaluation.play

    def scripted(evaluation, training):
        episodes = play(evaluation, training)
        return episodes._replace(score=np.full_like(episodes.score, next(scores)))

    monkeypatch.setattr(Evaluation, "play", scripted)
    levels = {"map_name": "locks", "curriculum": "plr", "outer_rollout_steps": 1, "num_updates": 4}
    train(tmp_path, game=TOYS, model_name="run", **levels, **when)
    best = RunFolder(tmp_path / "models" / "run").load("best").header
    assert (best["steps"], best["best_score"], next(scores, None)) == (256, 5, None)


def test_a_target_under_a_curriculum_needs_evaluations(tmp_path):
    levels = {"game": TOYS, "map_name": "locks", "curriculum": "plr"}
    assert "Add --eval_freq" in refusal(target_score=1, output_dir=tmp_path, **levels, **QUICK)


def test_a_network_that_does_not_fit_is_refused_before_it_is_timed(tmp_path, monkeypatch):
    monkeypatch.setattr("playloop.plugins.capacity.free_memory", lambda: 10**9)
    monkeypatch.setattr(build, "choose_compute", lambda *_: pytest.fail("It was timed."))
    wide = {"game": TOYS, "map_name": "endless", "shared_sizes": 65_536, "n_envs": 4096}
    assert "A gradient step" in refusal(output_dir=tmp_path, **wide)


@pytest.mark.slow
def test_weights_and_biases_keeps_a_point_below_the_highest_step(tmp_path, monkeypatch):
    pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_MODE", "offline")
    writer = WeightsAndBiases(WatchSettings(project="test"), tmp_path, {}, "id")
    writer.scalars(200, {"before": 1.0})
    writer.scalars(100, {"after_going_back": 2.0})
    history = dict(writer._run.summary)
    writer.close()
    assert (history["after_going_back"], history["global_step"]) == (2, 100)


@pytest.mark.slow
def test_the_manuals_callback_and_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"playloop": playloop}
    page = (ROOT / "docs" / "python-api.md").read_text()
    for heading in ("Callbacks", "A network as a function"):
        code = re.search(rf"## {heading}\s+```python\n(.*?)```", page, re.DOTALL)[1]
        exec(code.replace("network=small, model_name", "num_updates=1, network=small, model_name"), names)
    assert names["result"]["stopped"] == "callback"
    assert 32 in [getattr(layer, "units", None) for layer in names["agent"].model.layers]
