import jax
import numpy as np
import pytest

from playloop.games.maze.game import Maze
from playloop.games.maze.settings import MazeSettings

COUNT = 3000
KEYS = jax.random.split(jax.random.PRNGKey(0), COUNT)


def generate(**settings):
    return jax.device_get(jax.jit(jax.vmap(Maze(MazeSettings(**settings)).generate_level))(KEYS))


def mutate(levels, **settings):
    return jax.device_get(jax.jit(jax.vmap(Maze(MazeSettings(**settings)).mutate_level))(KEYS[::-1], levels))


def assert_agent_and_goal_stand_apart_on_free_cells(levels):
    for cells in (levels.start, levels.goal):
        assert not levels.walls[np.arange(COUNT), cells[:, 0], cells[:, 1]].any()
    assert (levels.start != levels.goal).any(-1).all()


@pytest.fixture(scope="module")
def parents():
    return generate()


def test_walls_are_drawn_with_replacement(parents):
    assert parents.walls.shape == (COUNT, 13, 13)
    assert parents.walls.sum((1, 2)).mean() == pytest.approx(169 * (1 - (168 / 169) ** 25), abs=0.1)
    assert set(parents.heading) == {0, 1, 2, 3}
    assert_agent_and_goal_stand_apart_on_free_cells(parents)


def test_an_edit_is_equally_likely_to_do_nothing_toggle_a_wall_or_move_the_goal(parents):
    children = mutate(parents, num_edits=1)
    toggled = (children.walls != parents.walls).sum((1, 2))
    moved = (children.goal != parents.goal).any(-1)
    assert (toggled + moved).max() == 1
    assert (toggled.mean(), moved.mean()) == pytest.approx((1 / 3, 1 / 3), abs=0.03)
    assert (children.walls < parents.walls).any() and (children.walls > parents.walls).any()


def test_many_edits_never_bury_the_agent_or_the_goal(parents):
    children = mutate(parents, num_edits=60)
    assert (children.start == parents.start).all()
    assert_agent_and_goal_stand_apart_on_free_cells(children)
