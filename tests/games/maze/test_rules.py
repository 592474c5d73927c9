import logging

import jax
import numpy as np
import pytest

from playloop.games.maze.files import read_mazes
from playloop.games.maze.game import FixedMazes, build
from playloop.games.maze.settings import MazeSettings
from playloop.plugins import Launch, UserError
from playloop.plugins.jax.batch import JaxGames

LEFT, RIGHT, FORWARD = 0, 1, 2
KEY = jax.random.PRNGKey(0)
SYMBOLS = {(1, 0, 0): ".", (2, 5, 0): "#", (8, 1, 0): "G"}


@pytest.fixture
def maze(tmp_path):
    def make(*rows, **settings):
        (tmp_path / "maze.txt").write_text("\n".join(rows))
        game = FixedMazes(MazeSettings(**settings), read_mazes(tmp_path / "maze.txt"))
        return game, game.reset_to_level(KEY, game.level(0))

    return make


def play(game, state, actions):
    def step(state, action):
        state, outcome = game.step(KEY, state, {"action": action})
        return state, outcome._replace(terms={})

    return jax.device_get(jax.lax.scan(step, state, np.array(actions)))


def seen(game, state):
    return ["".join(SYMBOLS[tuple(cell)] for cell in row) for row in game.observe(state)["view"].tolist()]


def test_the_view_turns_with_the_agent_and_sees_through_walls(maze):
    game, state = maze("...G.", ">#...", ".....", "..#..")
    assert seen(game, state) == ["#....", "#G...", "#...#", "#.#..", "#...."]
    assert game.observe(state)["heading"] == 0

    state, _ = play(game, state, [RIGHT])
    assert seen(game, state) == ["#####", "#####", "#..##", "...##", ".#.##"]
    assert game.observe(state)["heading"] == 1


def test_reaching_the_goal_pays_less_the_longer_it_took(maze):
    game, state = maze(">.", "#G")
    _, outcomes = play(game, state, [FORWARD, RIGHT, FORWARD])
    assert outcomes.score == pytest.approx([0, 0, 1 - 0.9 * 3 / 250])
    assert outcomes.terminated.tolist() == [False, False, True]


def test_walls_edges_and_idle_actions_change_nothing_and_are_what_the_mask_forbids(maze):
    game, start = maze(">#", ".G", action_masks=True)
    state, _ = play(game, start, [FORWARD, LEFT, FORWARD, 3, 4, 5, 6])
    assert (state.position.tolist(), state.heading) == ([0, 0], 3)
    assert np.flatnonzero(game.masks(state)["action"]).tolist() == [LEFT, RIGHT]

    state, _ = play(game, start, [RIGHT])
    assert np.flatnonzero(game.masks(state)["action"]).tolist() == [LEFT, RIGHT, FORWARD]


def test_the_time_limit_truncates_without_reward(maze):
    _, outcomes = play(*maze(">G"), [LEFT] * 250)
    assert outcomes.truncated.tolist() == [False] * 249 + [True]
    assert not outcomes.terminated.any() and not outcomes.score.any()


def test_the_scripted_player_counts_turns_as_steps(maze):
    # Both ways round are six cells long, but going down first needs one more turn.
    game, _ = maze(">...", ".##.", ".##.", "...G")
    games, actions = JaxGames(game, 1), []
    games.start()
    for _ in range(7):
        actions.append(games.scripted())
        step = games.step(actions[-1])
    assert [choice["action"][0] for choice in actions] == [FORWARD] * 3 + [RIGHT] + [FORWARD] * 3
    assert step.terminated[0]


def test_evaluation_plays_each_held_out_maze_in_turn_and_all_can_be_solved():
    game = build(Launch("Maze", MazeSettings(), evaluation=True))
    assert game.spec == build(Launch("Maze", MazeSettings())).spec
    games, episodes = JaxGames(game, 1), []
    games.start()
    while len(episodes) < 8:
        step = games.step(games.scripted())
        assert not step.truncated[0]
        if step.terminated[0]:
            episodes.append(step.metrics[0])
    by_maze = np.array(episodes)[:, 1:]
    assert (np.isfinite(by_maze).sum(0) == 1).all() and (np.isfinite(by_maze).sum(1) == 1).all()
    assert set(game.summarise(dict(zip(game.spec.metrics, np.array(episodes).T, strict=True))).values()) == {
        1
    }


def test_the_solve_rate_weighs_mazes_equally():
    game = build(Launch("Maze", MazeSettings(maze_names=("Comb", "SPIRAL")), evaluation=True))
    episodes = {
        "solved": np.array([1.0, 1, 1, 0]),
        "Comb/solved": np.array([1, 1, 1, np.nan]),
        "Spiral/solved": np.array([np.nan, np.nan, np.nan, 0]),
    }
    assert game.summarise(episodes) == {"solved": 0.5, "Comb/solved": 1, "Spiral/solved": 0}


def test_a_batch_is_dealt_every_maze_and_a_summary_warns_of_any_unplayed(monkeypatch):
    game, warnings = build(Launch("Maze", MazeSettings(), evaluation=True)), []
    games = JaxGames(game, 10)
    games.start()
    assert games.state.games.level.number.tolist() == [*range(8), 0, 1]

    monkeypatch.setattr(logging.getLogger("playloop.games.maze.game"), "warning", warnings.append)
    for _ in range(2):
        game.summarise({"solved": np.ones(1), "Comb/solved": np.ones(1)})
    assert len(warnings) == 1 and "Only 1 of the 8 mazes" in warnings[0]


def test_a_mistyped_maze_name_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean 'Spiral'"):
        build(Launch("Maze", MazeSettings(maze_names=("spirl",))))


def test_the_drawing_puts_rows_down_and_columns_across(maze):
    game, state = maze("..<", "G..")
    picture = game.draw(jax.device_get(state))
    cell = picture.shape[0] // 4
    assert picture.shape == (4 * cell, 5 * cell, 3) and picture.dtype == np.uint8
    centres = picture[cell // 2 :: cell, cell // 2 :: cell]
    assert centres[1, 3].argmax() == 0 and centres[2, 1].argmax() == 1  # A red agent, a green goal.
