"""Recurrent Q-learning from the command line: learning, saving, seeds and refusals."""

import numpy as np
import pytest
import toys
from helpers import (
    QUICK,
    TOYS,
    assert_same_training,
    call,
    charts,
    refusal,
    run,
    saved,
    train,
)

import playloop
import playloop.compute.devices  # Loads TensorFlow in time for conftest to split the CPU.
from playloop.models.timestep import blank_timestep

SMALL = {
    "game": "tmaze",
    "size": 3,
    "cell": "AARNN",
    "truncation": 3,
    "n_envs": 2,
    "num_steps": 100,
}
SMALL |= {"warm_up": 100, "replay_size": 300, "hs_strategy": "minimize", "schedule_steps": 5000}
ON_TOYS = {"game": TOYS, "agent_mode": "drqn", "warm_up": 64, "update_wait": 8, "target_update_wait": 128}


@pytest.mark.slow
def test_seeds_share_a_program_yet_each_is_the_run_it_would_be_alone_and_continues_exactly(tmp_path):
    train(tmp_path, **SMALL, model_name="a", seed=1, steps=600)
    train(tmp_path, **SMALL, model_name="b", seeds="0-1", steps=1400)
    (tmp_path / "models" / "a").rename(tmp_path / "models" / "c-seed1")
    result = run(output_dir=tmp_path, model_name="c", seeds=1, if_output_exists="continue", total_steps=1400)
    assert result["runs"]["1"]["steps"] == 1400

    other, shared, continued = (saved(tmp_path, name).parts for name in ("b-seed0", "b-seed1", "c-seed1"))
    assert {"replay", "target", "optimizer", "slot_optimizer", "games"} <= shared.keys()
    for part in shared:
        assert_same_training(shared[part], continued[part])
    assert not np.array_equal(other["weights"]["dense.0/0"], shared["weights"]["dense.0/0"])
    # One update for every 16 steps from the 100th on.
    assert shared["agent"]["gradient_steps"] == 1400 // 16 - 99 // 16
    assert {"loss/q", "value/q", "metrics/success_rate"} <= set(charts(tmp_path, "b-seed0").Tags()["scalars"])
    assert "cannot stand in" in refusal(init_from="b-seed0", agent_mode="ppo", output_dir=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("memory", "least", "most"), [("MAGRU", 0.93, 1), ("none", 0.42, 0.58)])
def test_the_maze_takes_memory(tmp_path, memory, least, most):
    result = train(tmp_path, game="tmaze", memory=memory, size=4, truncation=5, steps=60_000, xla="on")
    assert result["episodes"] > 1000
    assert least <= result["metrics"]["success_rate"] <= most
    successes = saved(tmp_path, result["model_name"]).parts["episodes"]["metrics"]
    assert (len(successes), successes.mean()) == (1000, result["metrics"]["success_rate"])
    if memory != "none":
        played = run("eval", output_dir=tmp_path, episodes=20)
        assert (played["metrics"]["success_rate"], played["deterministic"]) == (1, True)


@pytest.mark.parametrize("backend", ["host", pytest.param("restless", marks=pytest.mark.slow)])
def test_a_time_limit_is_bootstrapped_and_unreadable_steps_are_not_learnt_from(backend):
    settings = ON_TOYS | QUICK | {"xla": "on", "learning_rate_schedule": "linear", "total_steps": 8000}
    with playloop.build_agent(
        settings, map_name="endless", backend=backend, gamma=0.8, truncation=1
    ) as agent:
        agent.learn(8000)
    timestep = blank_timestep(toys.Endless.spec, 2)
    timestep.view.observation["first"][1] = 1
    q_values, _ = agent._parts.policy.q_values(timestep, agent._parts.policy.first_memory(2))
    np.testing.assert_allclose(q_values["act"], [[5, 5], [0.8 * 5] * 2], atol=0.1)


@pytest.mark.slow
def test_masks_hold_while_exploring(tmp_path):
    settings = {"game": "maze", "agent_mode": "drqn", "epsilon": 0.5, "n_envs": 8, "total_steps": 1024}
    result = train(tmp_path, **settings, replay_size=1017, truncation=2, warm_up=500, batch_size=4)
    replay = saved(tmp_path, result["model_name"]).parts["replay"]
    masks, actions = replay["2"][:1024], replay["6"][:1024]
    assert masks.shape == (1024, 7) and not masks[:, 2].all()
    assert set(actions) == {0, 1, 2}
    assert masks[np.arange(1024), actions].all()


@pytest.mark.slow
def test_a_run_goes_on_with_another_replay_and_batch(tmp_path):
    train(tmp_path, **SMALL, model_name="a", steps=200)
    line = "--model_name a --if_output_exists continue --total_steps 400 --replay_size 150 --batch_size 3"
    code, _, err = call(*line.split(), output_dir=tmp_path)
    assert code == 0 and "an empty one warms up" in err
    assert saved(tmp_path, "a").parts["agent"]["gradient_steps"] == (12 - 6) + (25 - 18)


@pytest.mark.slow
def test_a_run_that_goes_on_with_other_games_keeps_its_place_in_the_schedule(tmp_path):
    code, _, err = call(**SMALL | QUICK | {"n_envs": 4}, model_name="a", steps=16, output_dir=tmp_path)
    assert code == 0 and "ends within its --warm_up" in err
    steps = run(model_name="a", if_output_exists="continue", n_envs=2, steps=800, output_dir=tmp_path)[
        "steps"
    ]
    assert saved(tmp_path, "a").parts["agent"]["ticks"] * 2 == steps


@pytest.mark.slow
@pytest.mark.parametrize(("poison", "words"), [("reward", "reward term 'score'"), ("observation", "'first'")])
def test_what_is_not_finite_is_named_and_never_saved(tmp_path, poison, words):
    code, _, err = call(**ON_TOYS | QUICK, map_name="poisoned", poison=poison, output_dir=tmp_path)
    assert code == 1 and words in err
    assert not list(tmp_path.rglob("*.npz"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"game": "tmaze", "agent_mode": "ppo"},
        {"game": TOYS, "map_name": "recall", "agent_mode": "a2c", "memory": "AALSTM", "memory_size": 16},
    ],
    ids=["ppo", "a2c"],
)
def test_policy_gradients_learn_with_composed_cells(tmp_path, settings):
    result = train(tmp_path, **settings, **{"num_updates": 150} if "memory" in settings else {})
    assert result["metrics"].get("success_rate", result["mean_score"]) > 0.95


@pytest.mark.slow
def test_cartpole(tmp_path):
    pytest.importorskip("gymnasium")
    train(tmp_path, game="gym:CartPole-v1", agent_mode="drqn", xla="on")
    assert run("eval", output_dir=tmp_path, episodes=20, checkpoint="best")["mean_score"] > 150


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--cell FacMAGRU", "FacMAGRU has no default for --factors"),
        ("--cell FacTucMARNN --in_factors 2", "--action_factors or --out_factors"),
        ("--cell MixGRU", "--num_experts"),
        ("--cell AGMoEGRU --num_experts 2", "--gating_network"),
        ("--cell CcatRNN --numhidden 5", "even"),
        ("--cell MAGUR", "did you mean MAGRU"),
        ("--factors 3", "--factors would be ignored: it needs --memory FacMARNN or FacMAGRU"),
        ("--deepaction", "Give --internal_a"),
        ("--cell GRU --deepaction --internal_a 3", "would be ignored"),
        ("--internal_a 3", "needs --deepaction"),
        ("--cell none --hs_strategy refill", "needs --memory"),
        ("--size 1", "cue and the junction"),
        ("--size 20000", "Raise --time_limit"),
        ("--preset reference --warm_up 1001", "learning would never begin"),
        ("--opt RADAM", "must be one of"),
        ("--opt Descent --rho 0.5", "--rho would be ignored"),
        ("--beta 0.9", "two numbers"),
        ("--beta 0.9,0.99 --beta_m 0.5", "would be ignored"),
        ("--optimizer_options beta_1=0.5", "--adam_beta1"),
        (
            "--preset reference --schedule_steps 9",
            "needs a --learning_rate_schedule other than constant. Change",
        ),
        ("--agent_mode ppo --warm_up 5", "--agent_mode drqn"),
        ("--entropy_coef 0.1", "--agent_mode a2c"),
        ("--num_devices 2", "Give --num_devices 1"),
        ("--replay_size 1e9 --numhidden 512", "Lower --replay_size"),
        ("--seeds 3-1", "rising ranges"),
        ("--seeds 0-3,2", "2 twice"),
        ("--seeds 0-99999999", "Name fewer"),
        ("--seeds 0-2 --seed 0", "--seed and --seeds"),
        ("--seeds 0-2 --model_name ../up", "cannot name a run"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(tmp_path, line, words):
    assert words in refusal(*line.split(), game="tmaze", output_dir=tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {
            "cell": "lstm",
            "keras_cell": True,
            "hs_strategy": "minimize",
            "shared_sizes": 8,
            "precision": "bfloat16",
        },
        {"cell": "CcatLSTM", "hs_strategy": "refill", "truncation": 18, "td_loss": "huber", "opt": "Nadam"},
        {
            "cell": "rnn",
            "hs_strategy": "refill",
            "truncation": 1,
            "xla": "auto",
            "clip_minutes": 5,
            "eval_freq": 2,
        },
    ],
    ids=["keras", "looped", "one_step"],
)
def test_unusual_settings_compile_and_move_every_weight(tmp_path, settings):
    settings = SMALL | {"xla": "on", "steps": 600} | settings
    result = train(tmp_path, **settings, num_eval_steps=20 if "eval_freq" in settings else 2048)
    first = playloop.build_agent(settings)._parts.policy.get_weights()
    last = saved(tmp_path, result["model_name"]).parts["weights"]
    unmoved = {name for name in first if np.array_equal(first[name], last[name])}
    assert unmoved == ({"memory.0/0"} if settings["hs_strategy"] == "refill" else set())
