"""A maze as a level: how one is generated and how ACCEL edits it. Cells are (row, column)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.maze.settings import SIZE
from playloop.plugins.contract import Array

FORWARD = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])  # By heading: right, down, left, up.


class Level(NamedTuple):
    """One maze, with its start and its goal."""

    walls: Array  # [height, width] bool. Everything outside is wall too.
    goal: Array  # [2]
    start: Array  # [2]
    heading: Array
    number: Array = -1  # Which of the evaluation mazes this is, if any.


def generate(key: Array, n_walls: int) -> Level:
    """Scattered walls. As in JaxUED, the goal may be out of reach."""
    wall_key, start_key, goal_key, heading_key = jax.random.split(key, 4)
    rows, columns = jax.random.randint(wall_key, (2, n_walls), 0, SIZE)
    walls = jnp.zeros((SIZE, SIZE), bool).at[rows, columns].set(True)
    start = _pick(start_key, ~walls)
    goal = _pick(goal_key, _without(~walls, start))
    return Level(walls, goal, start, jax.random.randint(heading_key, (), 0, 4), jnp.int32(-1))


def edit(key: Array, level: Level) -> Level:
    """With equal chances: do nothing, toggle a wall, or move the goal to a free cell."""
    kind_key, cell_key = jax.random.split(key)
    kind = jax.random.randint(kind_key, (), 0, 3)
    toggles, moves_goal = kind == 1, kind == 2
    allowed = jnp.where(toggles, _without(jnp.ones_like(level.walls), level.goal), ~level.walls)
    cell = _pick(cell_key, _without(allowed, level.start))
    return level._replace(
        walls=level.walls.at[tuple(cell)].set(level.walls[tuple(cell)] ^ toggles),
        goal=jnp.where(moves_goal, cell, level.goal),
    )


def is_wall(walls: Array, cells: Array) -> Array:
    """For `[..., 2]` cells, which may lie outside the maze."""
    outside = ((cells < 0) | (cells >= jnp.array(walls.shape))).any(-1)
    return outside | jnp.asarray(walls)[cells[..., 0], cells[..., 1]]


def _without(allowed: Array, cell: Array) -> Array:
    return allowed.at[tuple(cell)].set(False)


def _pick(key: Array, allowed: Array) -> Array:
    return jnp.stack(jnp.divmod(jax.random.choice(key, allowed.size, p=allowed.ravel()), allowed.shape[1]))
