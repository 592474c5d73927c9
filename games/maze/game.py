"""JaxUED's maze: turn and walk to a goal, seeing five cells ahead and two to each side."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.maze import drawing, levels
from playloop.games.maze.files import HELD_OUT, read_mazes
from playloop.games.maze.levels import FORWARD, Level, is_wall
from playloop.games.maze.scripted import shortest_path_action
from playloop.games.maze.settings import MazeSettings
from playloop.plugins import Categorical, GameSpec, Image, JaxGame, Launch, Layer, Outcome
from playloop.plugins.contract import Array, Arrays
from playloop.plugins.errors import match

ACTIONS = ("left", "right", "forward", "pickup", "drop", "toggle", "done")  # The last four do nothing.
_TURNS = np.array([-1, 1, 0, 0, 0, 0, 0])
_WALK = ACTIONS.index("forward")
_CELL_CODES = np.array([(1, 0, 0), (2, 5, 0), (8, 1, 0)], np.uint8)  # MiniGrid's empty, wall and goal.
# [heading, 5, 5, 2]: what is seen, relative to an agent who faces up from the middle of the bottom row.
_VIEW = np.array(
    [
        [[ahead * forward + aside * right for aside in range(-2, 3)] for ahead in range(4, -1, -1)]
        for forward, right in zip(FORWARD, np.roll(FORWARD, -1, axis=0), strict=True)
    ]
)


class State(NamedTuple):
    """A maze and the walker's place in it."""

    level: Level
    position: Array  # [2]
    heading: Array
    time: Array


class Maze(JaxGame):
    """Generated mazes. `names` are the evaluation mazes, each of which has its own metric."""

    reset_ratio = 8

    def __init__(self, settings: MazeSettings, names: tuple[str, ...] = ()) -> None:
        self.settings = settings
        self._maze_metrics = tuple(f"{name}/solved" for name in names)
        self.spec = GameSpec(
            observations={"view": Image((5, 5, 3), high=10), "heading": Layer((), 4, embedding=5)},
            heads={"action": Categorical(len(ACTIONS), masked=settings.action_masks, labels=ACTIONS)},
            metrics=("solved", *self._maze_metrics),
        )

    def generate_level(self, key: Array) -> Level:
        return levels.generate(key, self.settings.n_walls)

    def mutate_level(self, key: Array, level: Level) -> Level:
        keys = jax.random.split(key, self.settings.num_edits)
        return jax.lax.scan(lambda level, key: (levels.edit(key, level), None), level, keys)[0]

    def reset_to_level(self, key: Array, level: Level) -> State:
        return State(level, level.start, level.heading, jnp.int32(0))

    def reset(self, key: Array) -> State:
        return self.reset_to_level(key, self.generate_level(key))

    def step(self, key: Array, state: State, actions: Arrays) -> tuple[State, Outcome]:
        action, level, time = actions["action"], state.level, state.time + 1
        ahead, blocked = _ahead(state)
        position = jnp.where((action == _WALK) & ~blocked, ahead, state.position)
        heading = (state.heading + jnp.asarray(_TURNS)[action]) % 4
        solved = (position == level.goal).all()
        by_maze = jnp.where(jnp.arange(len(self._maze_metrics)) == level.number, solved, jnp.nan)
        return State(level, position, heading, time), Outcome(
            score=solved * (1 - 0.9 * time / self.settings.time_limit),
            terminated=solved,
            truncated=time >= self.settings.time_limit,
            metrics={"solved": solved, **dict(zip(self._maze_metrics, by_maze, strict=True))},
        )

    def observe(self, state: State) -> Arrays:
        cells = state.position + jnp.asarray(_VIEW)[state.heading]
        kinds = jnp.where((cells == state.level.goal).all(-1), 2, is_wall(state.level.walls, cells))
        return {"view": jnp.asarray(_CELL_CODES)[kinds], "heading": state.heading}

    def masks(self, state: State) -> Arrays:
        return {"action": jnp.asarray(_TURNS != 0).at[_WALK].set(~_ahead(state)[1])}

    def scripted(self, key: Array, state: State) -> Arrays:
        return {"action": shortest_path_action(state.level, state.position, state.heading)}

    def draw(self, state: State) -> np.ndarray:
        return drawing.draw(state.level, state.position, state.heading, state.position + _VIEW[state.heading])


class FixedMazes(Maze):
    """Given mazes, dealt out over the games of a batch. Each game then plays them in turn."""

    def __init__(self, settings: MazeSettings, mazes: Mapping[str, Level]) -> None:
        super().__init__(settings, tuple(mazes))
        shape = np.max([maze.walls.shape for maze in mazes.values()], axis=0)

        def padded(number: int, maze: Level) -> Level:
            margins = [(0, extra) for extra in shape - maze.walls.shape]
            return maze._replace(walls=np.pad(maze.walls, margins, constant_values=True), number=number)

        self._count, self._has_warned = len(mazes), False
        self._mazes = jax.tree.map(
            lambda *parts: np.stack(parts), *map(padded, range(self._count), mazes.values())
        )

    def level(self, number: Array) -> Level:
        return jax.tree.map(lambda part: jnp.asarray(part)[number], self._mazes)

    def generate_level(self, key: Array) -> Level:
        return self.level(jax.random.randint(key, (), 0, self._count))

    def deal(self, key: Array, place: Array) -> State:
        return self.reset_to_level(key, self.level(place % self._count))

    def restart(self, key: Array, ended: State) -> State:
        return self.deal(key, ended.level.number + 1)

    def summarise(self, episodes: Mapping[str, np.ndarray]) -> dict[str, float]:
        """`solved` weighs each maze equally, however often it was played."""
        means = super().summarise(episodes)
        by_maze = [means[name] for name in self._maze_metrics if name in means]
        if 0 < len(by_maze) < self._count and not self._has_warned:
            self._has_warned = True
            logging.getLogger(__name__).warning(
                f"Only {len(by_maze)} of the {self._count} mazes were played. "
                f"To play them all, give --n_eval_levels {self._count}."
            )
        return means | {"solved": float(np.mean(by_maze))} if by_maze else means


def build(launch: Launch) -> Maze:
    settings = launch.settings
    mazes = read_mazes(Path(settings.maze_file) if settings.maze_file else HELD_OUT)
    chosen = [name if name in mazes else match("maze", name, mazes) for name in settings.maze_names]
    mazes = {name: mazes[name] for name in chosen or mazes}
    return FixedMazes(settings, mazes) if launch.evaluation else Maze(settings, tuple(mazes))


def _ahead(state: State) -> tuple[Array, Array]:
    """The cell that the agent faces, and whether it is a wall."""
    cell = state.position + jnp.asarray(FORWARD)[state.heading]
    return cell, is_wall(state.level.walls, cell)
