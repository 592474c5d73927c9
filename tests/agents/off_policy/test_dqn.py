"""dqn, and what drqn shares with it, as users run them: learning, saving, real time and refusals."""

import shutil
import threading
import time

import numpy as np
import pytest
import toys
from helpers import QUICK, ROOT, TOYS, assert_same_training, call, refusal, run, saved, train

import playloop
import playloop.compute.devices  # Loads TensorFlow in time for conftest to split the CPU.
from playloop.agents.off_policy.transitions.buffer import Buffer
from playloop.agents.off_policy.transitions.learner import Learner
from playloop.models.timestep import blank_timestep

Q_TOYS = TOYS.with_name("q_toys.py")
SIGN = {"game": Q_TOYS, "map_name": "sign", "agent_mode": "dqn", "tower_sizes": 16, "lr": 0.01}


@pytest.mark.parametrize("agent", ["dqn", pytest.param("drqn", marks=pytest.mark.slow)])
def test_two_heads_learn_from_a_picture_under_a_mask_whatever_the_size_of_their_rewards(tmp_path, agent):
    network = {"convolutions": "4x8/8", "tower_sizes": 16, "lr": 0.005, "discount": 0.5, "update_wait": 8}
    network |= {"truncation": 1} if agent == "drqn" else {"n_step": 1}
    result = train(tmp_path, game=Q_TOYS, agent_mode=agent, total_steps=2048, replay_size=2000, **network)
    assert result["mean_score"] > 7.3  # Random play scores 3.3.
    assert result["metrics"]["cheated"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["dqn", "drqn"])
def test_a_spatial_head_learns_where_another_head_uses_it(tmp_path, agent):
    flags = {"game": TOYS, "map_name": "pointing", "agent_mode": agent, "discount": 0.0, "update_wait": 4}
    flags |= {"n_envs": 8, "num_updates": 40, "num_steps": 32, "lr": 0.003, "epsilon_decay_steps": 5000}
    flags |= {"truncation": 1} if agent == "drqn" else {}
    assert train(tmp_path, **flags)["metrics"]["cheated"] == 0
    assert run("eval", output_dir=tmp_path, episodes=20)["mean_score"] > 4.5


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["dqn", "drqn"])
def test_the_units_of_observations_and_rewards_make_no_difference(agent):
    learnt = []
    for unit in (2.0**-20, 2.0**20):
        with playloop.build_agent(SIGN | QUICK, agent_mode=agent, unit=unit, total_steps=1536) as live:
            assert live.learn(1536)["score"][-200:].mean() > 0.9
        policy = live._parts.policy
        timestep = blank_timestep(policy.spec, 1)
        timestep.view.observation["number"][:] = 51 * unit
        learnt.append(policy.q_values(timestep, policy.first_memory(1))[0]["sign"][0] / unit)
    np.testing.assert_allclose(learnt[0], learnt[1], atol=1e-3)
    np.testing.assert_allclose(learnt[0], [0, 1], atol=0.25)


@pytest.mark.slow
def test_a_gap_increase_of_a_half_doubles_the_gap_and_keeps_the_best_value():
    with playloop.build_agent(SIGN | QUICK, gap_increase=0.5, total_steps=3072) as live:
        live.learn(3072)
    policy = live._parts.policy
    timestep = blank_timestep(policy.spec, 1)
    timestep.view.observation["number"][:] = 51
    np.testing.assert_allclose(
        policy.q_values(timestep, policy.first_memory(1))[0]["sign"][0], [-1, 1], atol=0.4
    )


@pytest.mark.slow
def test_values_are_the_closed_form_with_time_limits_and_unreadable_steps():
    flags = {"game": TOYS, "map_name": "endless", "backend": "restless", "agent_mode": "dqn", "gamma": 0.8}
    flags |= {"total_steps": 2500, "lr": 0.02, "n_step": 2, "target_update_wait": 64, "batch_size": 32}
    with playloop.build_agent(flags | QUICK) as live:
        live.learn(2500)
    policy, timestep = live._parts.policy, blank_timestep(toys.Endless.spec, 2)
    timestep.view.observation["first"][1] = 1
    q_values, _ = policy.q_values(timestep, policy.first_memory(2))
    np.testing.assert_allclose(q_values["act"], [[5, 5], [0.8 * 5] * 2], atol=0.1)


def test_a_terminal_term_ends_the_return_and_not_the_episode():
    flags = {
        "game": TOYS,
        "map_name": "endless",
        "agent_mode": "dqn",
        "terminal_terms": "score",
        "gamma": 0.5,
    }
    with playloop.build_agent(flags | QUICK, n_envs=1, total_steps=32) as live:
        assert set(live.learn(32)["score"]) == {3}
        batch = live._parts.agent.buffer.transitions(np.arange(4), n_step=4, discount=0.5)
    assert batch.returns[:, 0].tolist() == [0.5, 1, 1, 1] and not batch.discounts.any()


def test_a_run_continues_exactly_and_keeps_its_replay_with_other_games(tmp_path):
    flags = SIGN | {"schedule_steps": 1000, "warm_up": 50, "epsilon_decay_steps": 400, "replay_size": 300}
    flags |= {"n_envs": 4, "update_wait": 12}
    train(tmp_path, **flags, model_name="whole", total_steps=512)
    train(tmp_path, **flags, model_name="halves", total_steps=256)
    going_on = {"output_dir": tmp_path, "model_name": "halves", "if_output_exists": "continue"}
    run(**going_on, total_steps=512)
    whole, halves = (saved(tmp_path, name).parts for name in ("whole", "halves"))
    assert {"replay", "target", "optimizer", "games"} <= whole.keys()
    for part in whole:
        assert_same_training(whole[part], halves[part])

    run(**going_on, total_steps=513, n_envs=1, replay_size=1000)
    assert len(saved(tmp_path, "halves").parts["replay"]["gaps"]) == 300 + 32


def test_a_real_time_game_plays_on_through_gradient_steps_and_saves(tmp_path, monkeypatch):
    games, waits = [], []

    def held_up(method):
        """Does not return until the game has played three more steps."""

        def wait_for_play(*arguments):
            wanted, deadline = games[0].steps + 3, time.monotonic() + 60
            while games[0].steps < wanted and len(waits) < 10:
                assert time.monotonic() < deadline, "The game waited for the learner."
                time.sleep(0.001)
            waits.append(method.__name__)
            return method(*arguments)

        return wait_for_play

    start = Learner.start
    monkeypatch.setattr(
        Learner, "start", lambda own, *rest: games.append(own._setup.game) or start(own, *rest)
    )
    monkeypatch.setattr(Learner, "update", held_up(Learner.update))
    monkeypatch.setattr(Buffer, "state", held_up(Buffer.state))
    result = train(tmp_path, **SIGN, backend="clock", total_steps=320, warm_up=60, checkpoint_interval=1)
    assert {"update", "state"} == set(waits[:10])
    assert 0 < saved(tmp_path, result["model_name"]).parts["agent"]["gradient_steps"] <= 320 - 59
    assert "playloop-player" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.slow
def test_a_real_time_game_is_played_with_what_was_learnt_and_its_failure_is_heard():
    with playloop.build_agent(SIGN | QUICK, backend="clock", n_envs=4, total_steps=4000) as live:
        # How many gradient steps fit beside play depends on the machine, so play until enough have.
        live.learn(256)
        while live._parts.agent._counts.gradient_steps < 200:
            live.learn(256)
        assert live.learn(512)["score"][-200:].mean() > 0.8
        live.game.fails_at = live.game.steps + 5
        with pytest.raises(RuntimeError, match="The window is gone"):
            live.learn(10**6)


@pytest.mark.slow
@pytest.mark.parametrize(("poison", "words"), [("reward", "reward term 'score'"), ("observation", "'first'")])
def test_what_is_not_finite_is_named_and_never_saved(tmp_path, poison, words):
    code, _, err = call(
        game=TOYS, agent_mode="dqn", map_name="poisoned", poison=poison, output_dir=tmp_path, **QUICK
    )
    assert code == 1 and words in err
    assert not list(tmp_path.rglob("*.npz"))


@pytest.mark.parametrize(
    ("game", "preset"), [("isaac", "fast"), ("isaac", "reference"), ("maze", "reference")]
)
def test_a_preset_for_ppo_gives_dqn_its_game_and_network_but_not_its_way_of_learning(game, preset):
    ppo, dqn = (playloop.default_config(game=game, preset=preset, agent_mode=mode) for mode in ("ppo", "dqn"))
    for name in ("network", "convolutions", "discount"):
        assert dqn[name] == ppo[name]
    assert (dqn["n_envs"], dqn["total_steps"]) == (min(ppo["n_envs"], 8), 100_000)
    assert (dqn["memory"], dqn["n_steps_per_batch"], dqn["max_gradient_norm"]) == ("none", 32, 10)
    assert dqn["learning_rate"] in (3e-4, 1e-3) and dqn["schedule_steps"] is None
    assert dqn["dueling"] and dqn["normalize_returns"] and dqn["normalize_observations"]


def test_a_preset_that_knows_dqn_is_taken_whole(tmp_path):
    game, text = tmp_path / "game.py", Q_TOYS.read_text().rpartition(")")[0]
    game.write_text(
        f"{text} preset=lambda choice: {{'lr': 0.5, 'n_envs': 99 + (choice.agent_mode == 'dqn')}})"
    )
    config = playloop.default_config(game=game, agent_mode="dqn")
    assert (config["learning_rate"], config["n_envs"], config["dueling"]) == (0.5, 100, True)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--memory gru", "Choose --agent_mode drqn"),
        ("--shift 2", "--shift would be ignored"),
        ("--terminal_terms lives", "reward term in --terminal_terms"),
        ("--num_devices 2", "Give --num_devices 1"),
        ("--warm_up 500 --replay_size 100", "learning would never begin"),
        ("--truncation 3", "--agent_mode drqn"),
        ("--agent_mode ppo --dueling", "--dueling would be ignored"),
        ("--game gym:Pendulum-v1", "is continuous. Choose --agent_mode ppo"),
        ("--game gym:Pendulum-v1 --agent_mode drqn", "is continuous. Choose --agent_mode ppo"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(tmp_path, line, words):
    flags = {} if "--game" in line else {"game": Q_TOYS, "map_name": "sign"}
    flags |= {} if "--agent_mode" in line else {"agent_mode": "dqn"}
    assert words in refusal(*line.split(), **flags, **QUICK, output_dir=tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_released_drqn_run_goes_on_as_it_did_then(tmp_path):
    """It was saved at 40 and at 80 steps."""
    folder = shutil.copytree(ROOT / "tests" / "stored_runs" / "drqn_1", tmp_path / "models" / "old")
    then = saved(tmp_path, "old").parts
    for path in folder.glob("*80.npz"):
        path.unlink()
    code, _, err = call(output_dir=tmp_path, model_name="old", if_output_exists="continue")
    assert code == 0 and "Continuing from 40 steps." in err and "warms up" not in err
    now = saved(tmp_path, "old").parts
    for part in ("weights", "target", "optimizer"):
        assert_same_training(then[part], now[part])
    assert_same_training(*({name: own.ravel() for name, own in run["replay"].items()} for run in (then, now)))
