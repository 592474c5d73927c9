"""Bakker's T-maze and its directional variant: see at one end of a hall which way to turn at the other."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.tmaze import drawing
from playloop.games.tmaze.settings import TMazeSettings
from playloop.plugins import Categorical, GameSpec, JaxGame, Launch, Outcome, Vector
from playloop.plugins.contract import Array, Arrays

NORTH, EAST, SOUTH, WEST = range(4)  # The hall runs east.
_COMPASS = ("north", "east", "south", "west")
_GOAL_REWARD, _WRONG_ARM_REWARD, _STEP_REWARD = 4.0, -1.0, -0.1


class State(NamedTuple):
    """The walker's place, and the side that the goal is on."""

    place: Array  # Along the hall, from 1 to its size.
    heading: Array  # In the plain maze, the way of the last move.
    goal: Array  # NORTH or SOUTH.
    time: Array


def _spec(*actions: str) -> GameSpec:
    return GameSpec(
        observations={"signal": Vector((3,), "uint8")},
        heads={"action": Categorical(len(actions), labels=actions)},
        metrics=("success_rate",),
        steps_per_second=4.0,
        metrics_episodes=1000,
    )


@dataclass(frozen=True)
class _Hall(JaxGame):
    """What the two mazes share: the start, the goal and the rewards."""

    settings: TMazeSettings
    has_heading: ClassVar[bool]

    def reset(self, key: Array) -> State:
        coins = jax.random.bits(key).astype(jnp.int32)
        heading = (coins >> 1) & 3 if self.has_heading else jnp.int32(EAST)
        return State(jnp.int32(1), heading, jnp.where(coins & 1, NORTH, SOUTH), jnp.int32(0))

    def step(self, key: Array, state: State, actions: Arrays) -> tuple[State, Outcome]:
        heading, walks = self._intent(state, actions["action"])
        moves = walks & self._is_open(state.place, heading)
        place = state.place + moves * (jnp.int32(heading == EAST) - jnp.int32(heading == WEST))
        in_arm, success = moves & (place == state.place), moves & (heading == state.goal)
        return State(place, heading, state.goal, state.time + 1), Outcome(
            score=jnp.where(success, _GOAL_REWARD, jnp.where(in_arm, _WRONG_ARM_REWARD, _STEP_REWARD)),
            terminated=in_arm,
            truncated=state.time + 1 >= self.settings.time_limit,
            metrics={"success_rate": success},
        )

    def describe(self, state: State) -> dict[str, Any]:
        heading = {"heading": _COMPASS[state.heading]} if self.has_heading else {}
        return {"place": int(state.place), "goal": _COMPASS[state.goal], **heading}

    def draw(self, state: State) -> np.ndarray:
        heading = int(state.heading) if self.has_heading else None
        return drawing.draw(self.settings.size, int(state.place), heading, bool(state.goal == NORTH))

    @abstractmethod
    def _intent(self, state: State, action: Array) -> tuple[Array, Array]:
        """The heading after an action, and whether the agent tries to walk that way."""

    def _is_open(self, place: Array, heading: Array) -> Array:
        at_junction = place == self.settings.size
        return jnp.where(heading == WEST, place > 1, (heading == EAST) != at_junction)

    def _way_to_goal(self, state: State) -> Array:
        return jnp.where(state.place == self.settings.size, state.goal, EAST)


class PlainMaze(_Hall):
    """The walker moves by compass directions."""

    spec, has_heading = _spec("left", "right", "up", "down"), False

    def observe(self, state: State) -> Arrays:
        at_cue, at_junction = state.place == 1, state.place == self.settings.size
        in_hall = ~at_cue & ~at_junction
        up, down = (at_cue & (state.goal == side) for side in (NORTH, SOUTH))
        return {"signal": jnp.array([in_hall | up, ~in_hall, in_hall | down])}

    def scripted(self, key: Array, state: State) -> Arrays:
        return {"action": jnp.array([2, 1, 3, 0])[self._way_to_goal(state)]}

    def _intent(self, state: State, action: Array) -> tuple[Array, Array]:
        return jnp.array([WEST, EAST, NORTH, SOUTH])[action], jnp.bool_(True)


class DirectionalMaze(_Hall):
    """The walker turns and steps forward, and sees only what is ahead."""

    spec, has_heading = _spec("turn left", "forward", "turn right"), True

    def observe(self, state: State) -> Arrays:
        is_open = self._is_open(state.place, state.heading)
        return {"signal": jnp.array([(state.place == 1) & (state.heading == state.goal), ~is_open, is_open])}

    def scripted(self, key: Array, state: State) -> Arrays:
        right_turns = (self._way_to_goal(state) - state.heading) % 4
        return {"action": jnp.array([1, 2, 2, 0])[right_turns]}

    def _intent(self, state: State, action: Array) -> tuple[Array, Array]:
        return (state.heading + action - 1) % 4, action == 1


def build(launch: Launch) -> JaxGame:
    return {"plain": PlainMaze, "directional": DirectionalMaze}[launch.map_name](launch.settings)
