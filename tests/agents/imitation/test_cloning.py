"""From `demonstrate` to a clone, and on to better than the script."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow  # noqa: F401  # Once this is loaded, conftest.py makes two logical CPUs.
from helpers import QUICK, ROOT, assert_same_training, charts, refusal, run, saved, train

TEACHERS = Path(__file__).with_name("teachers.py")
STORED = ROOT / "tests" / "stored_runs" / "demonstrations_1"


def shown(folder, map_name, episodes):
    """The flags that learn from new scripted episodes."""
    game = {"game": TEACHERS, "map_name": map_name}
    run("demonstrate", policy="scripted", episodes=episodes, out_path=folder / "shown", **game)
    return game | {"demonstrations": folder / "shown"}


def score(folder, name, *words):
    return run("eval", *words, output_dir=folder, model_name=name, episodes=100)["mean_score"]


def series(folder, name, tag):
    return np.array([event.value for event in charts(folder, name).Scalars(tag)])


def test_a_stored_recording_with_masks_and_a_spatial_head_is_cloned(tmp_path):
    flags = {"game": TEACHERS, "demonstrations": STORED, "agent_mode": "clone", "model_name": "run"}
    result = train(tmp_path, clone_batch_size=16, clone_patience=2, learning_rate=0.01, **flags)
    assert (result["stopped"], result["episodes"]) == ("held_out", 0)
    assert series(tmp_path, "run", "accuracy/held_out/cell")[-1] == 1
    assert score(tmp_path, "run") > 4.8
    assert train(tmp_path, if_output_exists="continue", **flags)["weights_sha256"] == result["weights_sha256"]


@pytest.mark.slow
@pytest.mark.parametrize(("memory", "least", "most"), [("gru", 0.97, 1), ("none", 0.3, 0.7)])
def test_only_a_clone_with_memory_recalls(tmp_path, memory, least, most):
    flags = shown(tmp_path, "remembering", 100) | {
        "memory": memory,
        "clone_patience": 2,
        "clone_batch_size": 64,
    }
    train(tmp_path, agent_mode="clone", model_name="run", **flags)
    assert least <= score(tmp_path, "run") <= most


@pytest.mark.slow
def test_a_clone_continues_exactly_and_on_two_replicas(tmp_path):
    flags = shown(tmp_path, "steering", 30) | {"agent_mode": "clone", "memory": "gru", "clone_batch_size": 64}
    flags["schedule_steps"] = 12_000

    def weights(*names):
        return (saved(tmp_path, name).parts["weights"] for name in names)

    # One replica and two round differently, and that grows over a long run. So they are compared early.
    train(tmp_path, model_name="broken", total_steps=4000, num_devices=2, **flags)
    train(tmp_path, model_name="alone", total_steps=4000, **flags)
    assert_same_training(*weights("broken", "alone"))

    longer = {"total_steps": 12_000, "num_devices": 2}
    run(output_dir=tmp_path, model_name="broken", if_output_exists="continue", **longer)
    train(tmp_path, model_name="whole", **longer, **flags)
    assert_same_training(*weights("broken", "whole"))


@pytest.mark.slow
def test_ppo_starts_as_good_as_the_script_and_passes_it(tmp_path):
    flags = shown(tmp_path, "steering", 30) | {
        "n_envs": 16,
        "n_steps_per_batch": 20,
        "clone_pull_half_life": 10,
    }
    train(tmp_path, model_name="run", num_updates=60, clone_steps=30_000, discount=0, **flags)
    scores, moved = series(tmp_path, "run", "score/sim"), series(tmp_path, "run", "policy/approximate_kl")
    assert 7.7 < scores[0] < 8.3 and scores.min() > 7.6 and scores[-1] > 8.8
    assert np.abs(moved[:10]).max() < 1e-6 < moved[10:].max()  # The first ten updates warm up the critic.
    assert series(tmp_path, "run", "policy/clone_pull")[[10, 20, 30]] == pytest.approx([1, 0.5, 0.25])


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["a2c", "ppo"])
def test_fine_tuning_continues_exactly_from_every_phase(tmp_path, agent):
    import playloop

    class StopAtOnce(playloop.Callback):
        def on_rollout(self, training):
            training.stop()

    flags = shown(tmp_path, "steering", 10) | {"agent_mode": agent, "memory": "gru", "memory_size": 8}
    flags |= {"clone_steps": 9000, "critic_warm_up": 3, "n_steps_per_batch": 8, "schedule_steps": 1024}
    flags |= {"learning_rate_schedule": "linear", "output_dir": tmp_path} | QUICK
    run(model_name="whole", total_steps=1024, **flags)
    playloop.train(model_name="broken", total_steps=256, callbacks=[StopAtOnce()], **flags)
    assert "cloning" in saved(tmp_path, "broken").parts
    for steps in (256, 1024):
        run(output_dir=tmp_path, model_name="broken", total_steps=steps, if_output_exists="continue")
        shutil.rmtree(tmp_path / "shown", ignore_errors=True)  # Only cloning needs it.
    assert_same_training(*(saved(tmp_path, name).parts["weights"] for name in ("broken", "whole")))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"agent_mode": "clone"}, "Cloning needs --demonstrations"),
        ({"demonstrations": "nowhere"}, "no demonstrations in"),
        ({"demonstrations": STORED, "game": "maze"}, "recorded on teachers, not maze"),
        ({"demonstrations": STORED, "map_name": "steering"}, "the recording lacks the observation 'target'"),
        ({"demonstrations": STORED, "agent_mode": "clone", "discount": 0.5}, "--discount would be ignored"),
        ({"demonstrations": STORED, "take_over_key": "f2"}, "window on your desktop"),
        ({"demonstrations": STORED, "clone_steps": 0}, "Name them with --init_from"),
        ({"demonstrations": STORED, "pointer_temperature": 1}, "has no pointer with cells"),
        ({"clone_pull": 0.5}, "needs --demonstrations"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_run(tmp_path, flags, words):
    assert words in refusal(output_dir=tmp_path, **{"game": TEACHERS} | QUICK | flags)
    assert list(tmp_path.rglob("*.*")) == []
