"""Episodes, metrics, the curriculum, levels, observations and the planner."""

import json
from functools import cache

import jax
import numpy as np
import pytest
from terra.helpers import game_on, pit_map, quick_jit, site_of, world_on

from playloop.games.terra import bits, curriculum, rules
from playloop.games.terra.game import build
from playloop.games.terra.generators import generate
from playloop.games.terra.mutation import Job
from playloop.games.terra.settings import TerraSettings
from playloop.games.terra.site import Map
from playloop.plugins import Launch, UserError
from playloop.plugins.jax.batch import game_keys

KEY = game_keys(0, 1)[0]
GAME = game_on(pit_map(), pit_map(), max_steps_in_episode=12, patience=9, increase_level_threshold=1)
CLEAN_RUN = ["forward", "do", "cabin_clockwise", "cabin_clockwise", "do"]
step, begin = quick_jit(GAME.step), quick_jit(GAME.reset_to_level)


def play(labels):
    """The last state and every outcome, from a start one move short of the pit."""
    state = begin(KEY, Job(site_of(pit_map(), GAME.machine), np.array([31, 26, 0], np.int32), np.int32(0)))
    outcomes = []
    for label in labels:
        state, outcome = jax.device_get(step(KEY, state, {"action": GAME.machine.labels.index(label)}))
        outcomes.append(outcome)
    return state, outcomes


def test_metrics_follow_the_published_definitions():
    _, outcomes = play(["do", "backward", "forward", *CLEAN_RUN])
    area = 9 * 0.6875**2
    assert [bool(outcome.terminated) for outcome in outcomes] == [False] * 7 + [True]
    assert outcomes[-1].metrics == pytest.approx(
        {
            "completion_rate": 1,
            "path_efficiency": 3 * 4.125 / area**0.5,
            "workspace_efficiency": 1
            * 100.531
            / area,  # Two DO commands before the last, one of them failed.
            "coverage": 1,
            "level": 0,
        },
        rel=1e-5,
    )


def test_a_timeout_is_a_cut_and_never_a_completion():
    _, outcomes = play(["forward", *["cabin_clockwise", "cabin_anticlockwise"] * 3, "do", *["backward"] * 5])
    assert [bool(outcome.truncated) for outcome in outcomes] == [False] * 12 + [True]
    last = outcomes[-1]
    assert not last.terminated and not last.metrics["completion_rate"]
    assert np.isnan(last.metrics["path_efficiency"]) and last.metrics["coverage"] == 0


def test_patience_cuts_an_episode_without_progress():
    assert [bool(outcome.truncated) for outcome in play(["cabin_clockwise"] * 9)[1]] == [False] * 8 + [True]


def test_shaping_pays_the_same_along_any_route():
    detour = ["forward", "do", "cabin_clockwise", "do", "do", "cabin_clockwise", "do"]
    for route in (CLEAN_RUN, ["backward", "forward", *CLEAN_RUN], detour):
        outcomes = play(route)[1]
        assert sum(outcome.terms["progress"] for outcome in outcomes) == pytest.approx(9**0.5 / 10, abs=1e-6)
        assert sum(outcome.terms["approach"] for outcome in outcomes) == pytest.approx(
            (12 - 10.5) / 64, abs=1e-6
        )
    assert GAME.spec.reward_matrix.ravel().tolist() == [1, 0, 0, 0]


def test_the_summary_has_a_row_for_each_map_type():
    episodes = {
        "level": np.array([0.0, 0, 1, 1]),
        "completion_rate": np.array([1.0, 1, 0, 0]),
        "path_efficiency": np.array([4, 8, np.nan, np.nan]),
        "workspace_efficiency": np.array([10, 10, np.nan, np.nan]),
        "coverage": np.array([1, 1, 0.5, 0.25]),
    }
    summary = GAME.summarise(episodes)
    assert (summary["completion_rate"], summary["path_efficiency"], summary["path_efficiency_std"]) == (
        0.5,
        6,
        2,
    )
    assert (summary["level1/coverage"], summary["level1/coverage_std"]) == (0.375, 0.125)
    assert (summary["level0/episodes"], summary["all/episodes"]) == (2, 4)
    assert "level1/path_efficiency" not in summary


def test_evaluation_deals_each_map_once():
    game = build(Launch("squares", TerraSettings(dataset_size=3), evaluation=True))
    states = jax.device_get(quick_jit(jax.vmap(game.deal))(game_keys(0, 15), np.arange(15)))
    assert len({board.tobytes() for board in states.world.site.open}) == 15
    assert np.bincount(states.level).tolist() == [3] * 5


def test_a_new_level_shows_one_episode_late():
    restart, done = quick_jit(GAME.restart), play(CLEAN_RUN)[0]
    second = restart(KEY, done)
    assert (second.level, second.standing.level, second.steps) == (0, 1, 0)
    assert restart(KEY, second).level == 1


@pytest.mark.parametrize(
    ("results", "levels"),
    [("++++++", "011222"), ("+-+-++", "000001"), ("++--+-------", "011111100000")],
)
def test_runs_of_results_move_a_game_through_the_levels(results, levels):
    rule = TerraSettings(increase_level_threshold=2, decrease_level_threshold=3, last_level_type="none")
    standing, visited = curriculum.first_standing(), ""
    for result in results:
        standing = curriculum.advance(KEY, standing, np.bool_(result == "+"), 3, rule)
        visited += str(standing.level)
    assert visited == levels


def test_after_the_top_level_comes_any_level():
    top = curriculum.Standing(*np.array([2, 4, 0]))
    advance = quick_jit(jax.vmap(lambda key: curriculum.advance(key, top, True, 3, TerraSettings()).level))
    assert set(advance(game_keys(0, 50)).tolist()) == {0, 1, 2}


def test_children_differ_and_stay_playable():
    (one,) = generate("squares/64x64/2", 1)
    one.occupancy[:12, :12] = False
    keys = game_keys(1, 24 * 40).reshape(40, 24, 2)
    parent = Job(site_of(one, GAME.machine), np.array([5, 5, 0], np.int32), np.int32(0))
    jobs = jax.tree.map(lambda leaf: np.stack([leaf] * 24), parent)
    mutate, changes = quick_jit(jax.vmap(GAME.mutate_level)), []
    for generation in keys:
        jobs, parents = jax.device_get(mutate(generation, jobs)), jobs
        changes.append(
            np.any([(a != b).any((1, 2)) for a, b in zip(jobs.site[:4], parents.site[:4], strict=True)], 0)
        )
        dig, zone, is_open, dumpable = map(bits.unpack, jobs.site[:4])
        assert dig.any((1, 2)).all() and is_open[:, 1:10, 1:10].all()
        assert not (dig & (zone | ~is_open | ~dumpable)).any()
    assert np.mean(changes) > 0.8


def test_the_centred_view_is_the_same_however_the_site_is_turned():
    (one,) = generate("foundations", 1)
    soil = np.zeros((64, 64), np.int8)
    soil[24:30, 30:36], soil[8:11, 33:40] = -(one.target[24:30, 30:36] < 0).astype(np.int8), 2
    views, (x, y) = [], (15, 27)
    start = play([])[0]
    observe = quick_jit(GAME.observe)
    for turns in range(4):
        turned = Map(*(np.rot90(layer, turns) for layer in one[:3]))
        world = world_on(turned, GAME.machine, (x, y, turns), np.rot90(soil, turns))
        views.append(jax.device_get(observe(start._replace(world=world._replace(cabin=np.int32(3))))))
        x, y = 63 - y, x
    for name, kind in GAME.spec.observations.items():
        assert views[0][name].shape == kind.shape and views[0][name].std() > 0
        for view in views[1:]:
            np.testing.assert_array_equal(view[name], views[0][name], name)


def test_the_source_view_holds_the_baselines_inputs():
    game = game_on(pit_map(), observation="source", mask_out_arm_extension=True, mask_illegal_actions=False)
    state = play(["forward", "do"])[0]
    seen = jax.device_get(quick_jit(game.observe)(state))
    assert {name: value.shape for name, value in seen.items()} == {
        name: kind.shape for name, kind in game.spec.observations.items()
    }
    assert (seen["pose"].tolist(), seen["load"].tolist()) == ([31, 32, 0, 0, 0], [9])
    assert seen["maps"][31, 39].tolist() == [0, -1, -1, -1, 1] and seen["maps"].max() == 1
    assert seen["local_maps"][:6].tolist() == [0, 0, -9 / 16, 27 / 16, 36, 0]
    assert game.masks(state)["action"].tolist() == [True] * 6 + [False, False, True]


@cache
def planned(vehicle):
    """The last state of the planner's episode on each of some held-out maps."""
    game = build(Launch("squares", TerraSettings(vehicle=vehicle, dataset_size=4), evaluation=True))

    def episode(key):
        def advance(carry):
            state, outcome = game.step(key, carry[0], game.scripted(key, carry[0]))
            return state, outcome.terminated | outcome.truncated

        return jax.lax.while_loop(lambda carry: ~carry[1], advance, (game.reset(key), False))[0]

    compiled = quick_jit(episode)
    return game, [jax.device_get(compiled(key)) for key in game_keys(0, 8)]


@pytest.mark.parametrize("vehicle", ["tracked", pytest.param("wheeled", marks=pytest.mark.slow)])
def test_the_planner_digs_squares(vehicle):
    game, states = planned(vehicle)
    assert len({int(state.level) for state in states}) > 2  # Evaluation mixes the levels.
    for state in states:
        facts = json.loads(json.dumps(game.describe(state)))
        assert (facts["tiles_to_dig"], facts["misplaced_soil"], facts["loaded"]) == (0, 0, 0)


def test_the_picture_shows_the_machine_where_it_stands():
    state = play([])[0]
    picture = GAME.draw(state._replace(world=state.world._replace(x=np.int32(10), y=np.int32(50))))
    rows, columns = np.nonzero((picture == (250, 196, 30)).all(-1))
    assert picture.dtype == np.uint8
    assert [(rows.min() - 28) // 6, (rows.max() - 28) // 6, (columns.min() - 4) // 6] == [8, 12, 46]


def test_a_progressive_picture_shades_where_the_machine_has_stood():
    game, plain = game_on(pit_map(), evaluation=True, progressive_gif=True), play(["backward"])[0]
    start = play([])[0]
    start = start._replace(trail=rules.footprint(game.machine, start.world))
    trail = quick_jit(lambda state: game.step(KEY, state, {"action": np.int32(1)})[0].trail)(start)
    assert np.argwhere(trail)[[0, -1]].tolist() == [[29, 16], [33, 30]]
    shaded = (GAME.draw(plain._replace(trail=np.asarray(trail))) != GAME.draw(plain)).any(-1)
    assert shaded[28 + 6 * 29, 4 + 6 * 25] and not shaded[28 + 6 * 28, 4 + 6 * 25] and plain.trail is None


def test_levels_carry_their_own_rules():
    with pytest.raises(UserError, match="foundations has no trench metadata"):
        build(Launch("squares", TerraSettings(levels=("foundations:penalty",), dataset_size=1)))
    with pytest.raises(UserError, match="Did you mean 'dense'"):
        TerraSettings(levels=("foundations:dence",))
