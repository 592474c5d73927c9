"""Compiled simulators that the tests share, and a way to stage one game by hand."""

import itertools
from functools import cache

import jax
import numpy as np

from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.simulator import Simulator
from playloop.games.starcraft.tables import CHOICE_ARGUMENTS, FUNCTIONS, PLAYER_VECTOR
from playloop.games.starcraft.world import empty_world, screen_grid

BEACON, SHARDS = "MoveToBeacon", "CollectMineralShards"
FIND, ROACHES, BANELINGS = "FindAndDefeatZerglings", "DefeatRoaches", "DefeatZerglingsAndBanelings"
GAS, MARINES = "CollectMineralsAndGas", "BuildMarines"
KEY = np.zeros(2, np.uint32)


def quick_jit(function):
    """These tests spend their time compiling, not running."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


def step_function(game):
    """`game.step`, with the outcome's mappings as dicts, which can leave a compiled function."""

    def step(key, world, actions):
        world, outcome = game.step(key, world, actions)
        return world, outcome._replace(terms=dict(outcome.terms), metrics={})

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
                actions[name] = int(value[1] * self.game.settings.resolution + value[0])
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


@cache
def _starts(game):
    return quick_jit(game.reset), quick_jit(game.scripted)


class Match(Scene):
    """A map as its rules start it, for a test to rearrange. Points are world positions."""

    def __init__(self, map_name, seed=0):
        self.game, _, self._step, self._observe, self._masks = compiled(
            map_name,
            screen_layers=("player_relative", "visibility_map", "unit_hit_points", "build_progress"),
            minimap_layers=("player_relative", "visibility_map", "camera"),
            player_vector=True,
        )
        reset, self._scripted = _starts(self.game)
        self.world = jax.device_get(reset(np.array([0, seed], np.uint32)))

    def pixel(self, place):
        """Where a world position is on the screen, as (x, y)."""
        return screen_grid(self.world, 32).from_world(np.array(place)).astype(int)

    def click(self, function, place, **arguments):
        return self.call(function, screen=self.pixel(place), **arguments)

    def slots(self, unit):
        """Those that hold a living unit of this type."""
        return np.flatnonzero(self.game.minigame.holds(unit) & self.world.alive).tolist()

    def edit(self):
        """The world, with arrays that may be written to."""
        self.world = jax.tree.map(np.array, self.world)
        return self.world

    def keep(self, places):
        """Leave only these slots alive, at these places."""
        world = self.edit()
        world.alive[:] = False
        for slot, place in places.items():
            world.alive[slot], world.position[slot] = True, place
        world.selected[:] &= world.alive[: len(world.selected)]
        return self

    def play_script(self):
        """Returns the episode's score and its number of steps."""
        for steps in itertools.count(1):
            actions = jax.device_get(self._scripted(np.array([2, steps], np.uint32), self.world))
            actions = {name: int(choice) for name, choice in actions.items()}
            assert actions["function"] in self.available
            self.world, outcome = jax.device_get(
                self._step(np.array([1, steps], np.uint32), self.world, actions)
            )
            if outcome.terminated or outcome.truncated:
                return self.world.score, steps

    @property
    def player(self):
        return dict(zip(PLAYER_VECTOR, self.observe()["player"].tolist(), strict=True))


def at(x, y):
    """The world position of a screen pixel at 64 px."""
    return 21 + 24 * (x + 0.5) / 64, 37 - 24 * (y + 0.5) / 64
