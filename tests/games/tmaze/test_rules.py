"""Both mazes' rules, walked by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from playloop.games.tmaze.game import EAST, NORTH, SOUTH, WEST, DirectionalMaze, PlainMaze, State
from playloop.games.tmaze.settings import TMazeSettings
from playloop.play.players import play, play_episodes, scripted_player
from playloop.plugins.jax.batch import JaxGames, game_keys

UP_CUE, DOWN_CUE, HALL, JUNCTION = [1, 1, 0], [0, 1, 1], [1, 0, 1], [0, 1, 0]
CUE, WALL, OPEN = [1, 1, 0], [0, 1, 0], [0, 0, 1]


def walk(game, goal, actions, heading=EAST):
    """What is seen before each action, and each action's outcome."""
    state, seen, outcomes = State(*map(jnp.int32, (1, heading, goal, 0))), [], []
    step = jax.jit(lambda state, choice: (game.observe(state), *game.step(None, state, {"action": choice})))
    for action in actions:
        observation, state, outcome = step(state, game.spec.heads["action"].labels.index(action))
        seen.append(np.int32(observation["signal"]).tolist())
        outcomes.append(outcome)
    return seen, outcomes


@pytest.mark.parametrize(("goal", "cue", "reward"), [(NORTH, UP_CUE, 4), (SOUTH, DOWN_CUE, -1)])
def test_the_plain_maze(goal, cue, reward):
    actions = ["left", "up", "right", "down", "left", "right", "right", "right", "up"]
    seen, outcomes = walk(PlainMaze(TMazeSettings(3)), goal, actions)
    assert seen == [cue, cue, cue, HALL, HALL, cue, HALL, JUNCTION, JUNCTION]
    assert [outcome.score for outcome in outcomes] == pytest.approx([-0.1] * 8 + [reward])
    assert [outcome.terminated for outcome in outcomes] == [False] * 8 + [True]
    assert outcomes[-1].metrics["success_rate"] == (reward == 4)


@pytest.mark.parametrize(
    ("goal", "north", "south", "reward"), [(NORTH, CUE, WALL, -1), (SOUTH, WALL, CUE, 4)]
)
def test_the_directional_maze(goal, north, south, reward):
    left, ahead, right = DirectionalMaze.spec.heads["action"].labels
    steps = [(WALL, ahead), (WALL, left), (south, ahead), (south, left), (OPEN, left), (north, right)]
    steps += [(OPEN, ahead), (OPEN, left), (WALL, ahead), (WALL, left), (OPEN, right), (WALL, right)]  # At 2.
    steps += [(OPEN, ahead), (WALL, ahead), (WALL, right), (OPEN, ahead)]
    wanted, actions = zip(*steps, strict=True)
    seen, outcomes = walk(DirectionalMaze(TMazeSettings(3)), goal, actions, heading=WEST)
    assert seen == list(wanted)
    assert [outcome.score for outcome in outcomes] == pytest.approx([-0.1] * 15 + [reward])
    assert [outcome.terminated for outcome in outcomes] == [False] * 15 + [True]


def test_a_cut_off_is_a_failure_and_no_ending():
    _, outcomes = walk(PlainMaze(TMazeSettings(2, time_limit=3)), NORTH, ["left"] * 3)
    assert [outcome.truncated for outcome in outcomes] == [False, False, True]
    assert not outcomes[-1].terminated and not outcomes[-1].metrics["success_rate"]


def test_goals_and_headings_are_drawn_evenly_and_apart():
    states = jax.vmap(DirectionalMaze(TMazeSettings()).reset)(game_keys(0, 8000))
    _, counts = np.unique(np.stack([states.goal, states.heading]), axis=1, return_counts=True)
    assert counts == pytest.approx([1000] * 8, abs=120)


@pytest.mark.parametrize(
    ("maze", "size", "lengths"), [(PlainMaze, 6, {6}), (DirectionalMaze, 40, {41, 42, 43})]
)
def test_the_script_takes_the_shortest_way(maze, size, lengths):
    games = JaxGames(maze(TMazeSettings(size)), 32)
    episodes = play_episodes(games, play(games, scripted_player(games)), 32)
    assert set(episodes.length) == lengths
    assert episodes.score == pytest.approx(4 - 0.1 * (episodes.length - 1), abs=1e-5)
    assert episodes.summary(games) == {"success_rate": 1}


@pytest.mark.parametrize("size", [2, 6, 1000])
def test_pictures_keep_one_size_and_show_the_agent_and_the_goal(size):
    game = DirectionalMaze(TMazeSettings(size))
    states = [
        State(1, EAST, NORTH, 0),
        State(1, EAST, SOUTH, 0),
        State(1, WEST, SOUTH, 0),
        State(size, WEST, SOUTH, 0),
    ]
    pictures = [game.draw(state) for state in states]
    assert len({picture.shape for picture in pictures}) == 1
    assert len({picture.tobytes() for picture in pictures}) == 4
