"""Compiled simulators that the tests share, and a way to stage one game by hand."""

from functools import cache

import jax
import numpy as np

from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.simulator import Simulator
from playloop.games.starcraft.tables import CHOICE_ARGUMENTS, FUNCTIONS
from playloop.games.starcraft.world import empty_world

BEACON, SHARDS = "MoveToBeacon", "CollectMineralShards"
KEY = np.zeros(2, np.uint32)


def quick_jit(function):
    """These tests spend their time compiling, not running."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


def step_function(game):
    """`game.step`, without the outcome's empty mappings, which cannot leave a compiled function."""

    def step(key, world, actions):
        world, outcome = game.step(key, world, actions)
        return world, outcome._replace(terms={}, metrics={})

    return step


@cache
def compiled(map_name, **settings):
    game = Simulator(map_name, StarCraftSettings(**settings))
    empty = jax.device_get(quick_jit(lambda: empty_world(game.minigame))())
    return game, empty, quick_jit(step_function(game)), quick_jit(game.observe), quick_jit(game.masks)


class Scene:
    """One game with units where a test puts them, played by pysc2's function and argument names."""

    def __init__(self, map_name, positions, resolution=64, **settings):
        self.game, empty, self._step, self._observe, self._masks = compiled(
            map_name, resolution=resolution, **settings
        )
        position = empty.position.copy()
        position[: len(positions)] = positions
        self.world = empty._replace(position=position, alive=np.arange(len(position)) < len(positions))

    def call(self, function, **arguments):
        """Points are (x, y), and choices are named."""
        actions = dict.fromkeys(self.game.spec.heads, 0) | {"function": FUNCTIONS[function].id}
        for name, value in arguments.items():
            if name in CHOICE_ARGUMENTS:
                actions[name] = CHOICE_ARGUMENTS[name].index(str(value))
            else:
                actions[name] = value[1] * self.game.settings.resolution + value[0]
        self.world, self.outcome = jax.device_get(self._step(KEY, self.world, actions))
        return self

    def wait(self, steps):
        """Returns the first marine's path."""
        return np.array([self.call("no_op").world.position[0] for _ in range(steps)])

    def observe(self):
        return {name: np.asarray(layer).squeeze() for name, layer in self._observe(self.world).items()}

    @property
    def available(self):
        return np.flatnonzero(self._masks(self.world)["function"]).tolist()

    @property
    def selected(self):
        return np.flatnonzero(self.world.selected).tolist()


def at(x, y):
    """The world position of a screen pixel at 64 px."""
    return 21 + 24 * (x + 0.5) / 64, 37 - 24 * (y + 0.5) / 64
