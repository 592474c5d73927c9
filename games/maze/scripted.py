"""A player who sees the whole maze and takes the fewest steps, turns included."""

import jax
import jax.numpy as jnp

from playloop.games.maze.levels import FORWARD, Level
from playloop.plugins.contract import Array


def shortest_path_action(level: Level, position: Array, heading: Array) -> Array:
    """0 turns left, 1 turns right and 2 walks. Where the goal is out of reach, the player spins."""
    walls = jnp.pad(level.walls, 1, constant_values=True)  # So that rolling never wraps a path around.
    row, column = level.goal + 1

    def after_each_action(steps: Array) -> Array:
        """`[heading, height, width]` steps to the goal, to `[action, heading, height, width]`."""
        walked = jnp.stack([jnp.roll(steps[way], -FORWARD[way], axis=(0, 1)) for way in range(4)])
        return jnp.stack([jnp.roll(steps, 1, axis=0), jnp.roll(steps, -1, axis=0), walked])

    def relax(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        steps, _ = carry
        fewer = jnp.where(walls, jnp.inf, jnp.minimum(steps, 1 + after_each_action(steps).min(0)))
        return fewer, (fewer < steps).any()

    steps = jnp.full((4, *walls.shape), jnp.inf).at[:, row, column].set(0)
    steps, _ = jax.lax.while_loop(lambda carry: carry[1], relax, (steps, jnp.array(True)))
    return after_each_action(steps)[:, heading, position[0] + 1, position[1] + 1].argmin()
