import itertools
import tracemalloc

import jax
import numpy as np
import pytest
import toys
from helpers import QUICK, TOYS, assert_same_arrays, assert_same_training, call, charts, refusal, saved, train

from playloop.agents.contract import Outcomes, Report, Setup
from playloop.agents.levels import scores
from playloop.agents.levels.buffer import LevelBuffer
from playloop.agents.levels.curriculum import Curriculum
from playloop.agents.levels.settings import RECIPES, CurriculumSettings
from playloop.agents.on_policy.ppo import PPOSettings, ppo
from playloop.compute.devices import find_devices
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.plugins import UserError

LOCKS = {
    "game": TOYS,
    "map_name": "locks",
    "outer_rollout_steps": 2,
    "level_buffer_capacity": 32,
    "model_name": "run",
}


def make_agent(**settings):
    game, strategy = toys.Locks(), find_devices(1).strategy
    with strategy.scope():
        policy = Policy(game.spec, NetworkSettings(tower_sizes=()))
    policy.set_weights({name: 0 * array for name, array in policy.get_weights().items()})
    agent = ppo(
        Setup(game, policy, strategy, n_envs=16, seed=0), PPOSettings(n_steps_per_batch=16, **settings)
    )
    agent.start(None)
    return agent, policy


def played_levels(agent):
    return agent.state()["levels"]["cycle.level.0"]


@pytest.mark.parametrize("score_function", ["MaxMC", pytest.param("pvl", marks=pytest.mark.slow)])
def test_plr_concentrates_on_the_levels_that_teach(score_function):
    """One level in eight pays anything."""
    recipe = RECIPES["robust_plr"] | {
        "level_buffer_capacity": 64,
        "temperature": 0.3,
        "staleness_coeff": 0.1,
        "outer_rollout_steps": 1,
    }
    agent, _ = make_agent(
        curriculum="robust_plr", score_function=score_function, learning_rate=3e-3, **recipe
    )
    useful = {True: [], False: []}
    for _ in range(60):
        replayed = "loss/total" in agent.iterate(0.0).scalars
        useful[replayed].extend(played_levels(agent) < 8)
    assert np.mean(useful[True]) > 0.75
    assert np.mean(useful[False]) < 0.2


def test_accel_mutates_what_it_just_replayed_and_learns_only_from_replays():
    agent, policy = make_agent(
        curriculum="accel", level_buffer_capacity=16, outer_rollout_steps=1, **RECIPES["accel"]
    )
    kinds = []
    for _ in range(20):
        parents, weights = played_levels(agent), policy.get_weights()
        agent.iterate(0.0)
        kinds.append(str(agent.state()["levels"]["cycle.kind"]))
        if kinds[-1] == "mutate":
            np.testing.assert_array_equal(played_levels(agent), (parents + 1) % 64)
        if kinds[-1] != "replay":
            assert_same_arrays(weights, policy.get_weights())
    assert set(kinds) == {"new", "replay", "mutate"}
    assert all((before == "replay") == (after == "mutate") for before, after in itertools.pairwise(kinds))


def test_sfl_replays_levels_of_mixed_results_in_half_of_the_games():
    """Only the first eight levels can be won, and a policy that has not learnt wins them one time in six."""
    agent, _ = make_agent(
        curriculum="sfl",
        level_buffer_capacity=32,
        staleness_coeff=0.1,
        outer_rollout_steps=1,
        learning_rate=1e-9,
        **RECIPES["sfl"],
    )
    played = []
    for _ in range(40):
        assert "loss/total" in agent.iterate(0.0).scalars
        played.append(played_levels(agent) < 8)
    replayed, new = np.split(np.array(played[20:]), 2, axis=1)
    assert replayed.mean() > 0.5
    assert new.mean() < 0.25


def test_learnability_is_the_variance_of_a_level_s_returns():
    wins = np.array([0, 100, 500, 1000])
    results = np.stack([np.full(4, 1000), wins, wins], axis=-1)
    assert scores.learnability(results, 0) == pytest.approx([0, 0.09, 0.25, 0], abs=1e-3)
    once, never = scores.learnability(np.array([[1, 1, 1], [0, 0, 0]]), usual_variance=0.2)
    assert (once, never) == (pytest.approx(0.1), -np.inf)


@pytest.mark.parametrize(("temperature", "count", "warns"), [(0.3, 1.3, True), (1.0, 20.0, False)])
def test_replay_that_collapses_onto_a_few_levels_is_charted_and_warned_of(temperature, count, warns):
    """Ranks r have weights r^(-1 / temperature), so the count is (sum of weights)^2 / sum of squares."""
    settings = CurriculumSettings(
        curriculum="plr",
        temperature=temperature,
        staleness_coeff=0,
        replay_prob=1,
        level_buffer_capacity=175,
        outer_rollout_steps=1,
    )
    curriculum = Curriculum(toys.Locks(), settings, n_envs=64)
    curriculum.buffer.insert([np.arange(175, dtype=np.int32)], np.arange(175.0), np.zeros(175))
    curriculum.begin_cycle(np.random.default_rng(0))
    ended, numbers = np.ones((1, 64), bool), np.ones((1, 64, 1))
    report = Report(Outcomes(*[ended] * 7))
    curriculum.observe(report, numbers, 0 * numbers, numbers)
    assert report.scalars["levels/effective_count"] == pytest.approx(count, rel=0.05)
    assert any("collapsed" in warning for warning in report.warnings) == warns


def test_each_game_keeps_its_level_through_its_episodes():
    agent, _ = make_agent(curriculum="dr", outer_rollout_steps=3, **RECIPES["dr"])
    agent.iterate(0.0)
    seen = agent.collector.collect(np.random.default_rng(0)).steps.timestep.view.observation["level"]
    np.testing.assert_array_equal(seen, np.tile(played_levels(agent), (16, 1)))


def test_each_level_gets_the_score_of_its_own_finished_episodes():
    curriculum = Curriculum(toys.Locks(), CurriculumSettings(outer_rollout_steps=2), 3)
    curriculum.begin_cycle(np.random.default_rng(0))
    numbers = curriculum.levels["number"]
    assert len(set(numbers)) == 3
    # Two rollouts of one step. The first game ends once and starts again, the second never, the third twice.
    for ended, rewards in (([1, 0, 1], [2, 50, 3]), ([0, 0, 1], [90, 50, 5])):
        outcomes = Outcomes(*[np.array([ended], bool)] * 7)
        curriculum.observe(Report(outcomes), np.reshape(rewards, (1, 3, 1)), *np.full((2, 1, 3, 1), 0.5))
    held = curriculum.buffer.state()
    assert dict(zip(held["level.0"], held["scores"], strict=True)) == {
        numbers[0]: 2 - 0.5,
        numbers[2]: 5 - 0.5,
    }


def test_a_buffer_of_levels_of_another_shape_is_refused():
    class Pairs(toys.Locks):
        def generate_level(self, key):
            return {"number": jax.random.randint(key, (2,), 0, 64)}

    singles, pairs = (Curriculum(game, CurriculumSettings(), 2) for game in (toys.Locks(), Pairs()))
    singles.buffer.insert([np.arange(2)], np.ones(2), np.ones(2))
    with pytest.raises(UserError, match="levels of another size or kind"):
        pairs.restore(singles.state())


@pytest.mark.slow
def test_evaluations_leave_the_buffer_and_the_weights_as_they_were(tmp_path):
    for folder, flags in (("plain", {}), ("watched", {"eval_freq": 1, "n_eval_levels": 8})):
        train(tmp_path / folder, curriculum="plr", num_updates=4, **LOCKS, **flags)
    assert len(charts(tmp_path / "watched", "run").Scalars("eval/score/sim")) == 4
    for part in ("levels", "weights"):
        assert_same_training(
            *(saved(tmp_path / folder, "run").parts[part] for folder in ("plain", "watched"))
        )


def test_memory_does_not_grow_with_the_length_of_a_cycle():
    def peak(outer_rollout_steps):
        curriculum = Curriculum(
            toys.Locks(), CurriculumSettings(outer_rollout_steps=outer_rollout_steps), 256
        )
        curriculum.begin_cycle(np.random.default_rng(0))
        tracemalloc.start()
        while curriculum.within_cycle:
            ended = np.ones((64, 256), bool)
            curriculum.observe(Report(Outcomes(*[ended] * 7)), *np.ones((3, 64, 256, 1)))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(100) < 1.1 * peak(2)


def test_an_empty_buffer_is_never_replayed_and_unscored_levels_have_finite_weights():
    settings = CurriculumSettings(minimum_fill_ratio=0, replay_prob=1, prioritization="topk")
    buffer = LevelBuffer(settings, [np.zeros(1)])
    assert not buffer.should_replay(np.random.default_rng(0))
    slots = buffer.insert([np.arange(2.0)], np.ones(2), np.ones(2))
    buffer.update(slots, np.full(2, -np.inf), np.zeros(2))
    assert np.isclose(buffer.weights().sum(), 1)


@pytest.mark.parametrize(
    ("curriculum", "agent_mode"), [pytest.param("dr", "ppo", marks=pytest.mark.slow), ("plr", "a2c")]
)
def test_cycles_count_as_updates_and_are_charted(tmp_path, curriculum, agent_mode):
    result = train(
        tmp_path, curriculum=curriculum, agent_mode=agent_mode, num_updates=9, clip_minutes=5, **LOCKS
    )
    assert (result["updates"], result["steps"]) == (9, 9 * 2 * 8 * 16)
    events = charts(tmp_path, "run")
    assert (events.Scalars("levels/replay_cycles")[-1].value > 0) == (curriculum == "plr")
    assert (
        events.Scalars("levels/size")[-1].value == len(saved(tmp_path, "run").parts["levels"]["scores"]) == 32
    )
    assert np.isfinite(events.Scalars("levels/weighted_score")[0].value)
    assert events.Images("levels/top")[0].width == 4 * 10


@pytest.mark.slow
def test_cycles_too_short_to_score_are_warned_of_once(tmp_path):
    flags = {
        "game": "maze",
        "curriculum": "plr",
        "num_steps": 1,
        "outer_rollout_steps": 1,
        "n_envs": 4,
        "num_updates": 4,
    }
    code, _, err = call(output_dir=tmp_path, agent_mode="a2c", **flags, **QUICK)
    assert (code, err.count("no level could be scored")) == (0, 1)


def test_a_budget_that_ends_before_any_replay_is_warned_of(tmp_path):
    code, _, err = call(output_dir=tmp_path, curriculum="robust_plr", num_updates=1, **LOCKS, **QUICK)
    assert (code, "holds 16 levels, and the budget ends before that" in err) == (0, True)
    go_on = {"output_dir": tmp_path, "model_name": "run", "if_output_exists": "continue"}
    assert "curriculum is robust_plr there" in refusal(curriculum="none", **go_on)


def test_a_buffer_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("playloop.plugins.capacity.free_memory", lambda: 10**8)
    message = refusal(output_dir=tmp_path, curriculum="plr", **LOCKS | {"level_buffer_capacity": "1e7"})
    assert "Lower --level_buffer_capacity" in message
