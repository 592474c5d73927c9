"""Playloop's simulator of the StarCraft II minigames, behind pysc2's interface. It is not the real game."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import controls, drawing, orders
from playloop.games.starcraft.features import Renderer, player_vector
from playloop.games.starcraft.maps import MINIGAMES
from playloop.games.starcraft.rules import RULES
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.specs import call_arguments, game_spec
from playloop.games.starcraft.tables import FUNCTIONS
from playloop.games.starcraft.world import World, empty_world, minimap_grid, screen_grid
from playloop.plugins import JaxGame, Launch, Outcome
from playloop.plugins.contract import Array, Arrays

_LOOPS_BETWEEN_SPAWNS = 8


class Simulator(JaxGame):
    def __init__(self, map_name: str, settings: StarCraftSettings) -> None:
        self.map_name, self.settings = map_name, settings
        self.minigame, self.rules = MINIGAMES[map_name], RULES[map_name]
        self.spec = game_spec(self.minigame, settings)

    def reset(self, key: Array) -> World:
        return self.rules.start(key, self.minigame, empty_world(self.minigame))

    def step(self, key: Array, state: World, actions: Arrays) -> tuple[World, Outcome]:
        arguments = call_arguments(actions, self.settings)
        world = controls.call(self.minigame, self.settings.resolution, state, actions["function"], arguments)
        world = self._advance(key, world)
        score = world.score - state.score
        return world, Outcome(score, terminated=False, truncated=world.loop >= self.minigame.loops)

    def observe(self, state: World) -> Arrays:
        size = self.settings.resolution
        grids = {"screen": screen_grid(state, size), "minimap": minimap_grid(size)}
        observation = {"player": player_vector(self.minigame, state)} if self.settings.player_vector else {}
        for grid, names in self.settings.layers.items():
            renderer = Renderer(self.minigame, state, grids[grid], is_minimap=grid == "minimap")
            for name in names:
                declared = self.spec.observations[f"{grid}/{name}"]
                observation[f"{grid}/{name}"] = renderer.layer(name).reshape(declared.shape)
        return observation

    def masks(self, state: World) -> Arrays:
        return {"function": controls.available(self.minigame, state)}

    def scripted(self, key: Array, state: World) -> Arrays:
        """Select the army, then keep sending it to the pixel that holds the map's next goal."""
        size = self.settings.resolution
        goal = screen_grid(state, size).from_world(self.rules.goal(self.minigame, state))
        column, row = jnp.clip(goal.astype(jnp.int32), 0, size - 1)
        function = jnp.where(state.selected.all(), FUNCTIONS["Move_screen"].id, FUNCTIONS["select_army"].id)
        aim = "screen" if self.settings.arguments == "all" else "point"
        return dict.fromkeys(self.spec.heads, jnp.int32(0)) | {"function": function, aim: row * size + column}

    def draw(self, state: World) -> np.ndarray:
        return drawing.draw(self.map_name, self.minigame, state)

    def _advance(self, key: Array, world: World) -> World:
        """Run `step_mul` game loops, or as many as the time limit leaves."""
        minigame, step_mul = self.minigame, self.settings.step_mul
        end = jnp.minimum(world.loop + step_mul, minigame.loops)
        stretches = math.ceil(step_mul / _LOOPS_BETWEEN_SPAWNS)
        loops = math.ceil(step_mul / stretches)
        may_overrun = step_mul % stretches or minigame.loops % step_mul

        def one_loop(_: Array, before: World) -> World:
            after = self.rules.score(minigame, orders.carry_out(minigame, before))
            after = after._replace(loop=before.loop + 1)
            if not may_overrun:
                return after
            return jax.tree.map(lambda new, old: jnp.where(before.loop < end, new, old), after, before)

        def one_stretch(world: World, key: Array) -> tuple[World, None]:
            return self.rules.replenish(key, minigame, jax.lax.fori_loop(0, loops, one_loop, world)), None

        if stretches == 1:
            return one_stretch(world, key)[0]
        return jax.lax.scan(one_stretch, world, jax.random.split(key, stretches))[0]


def build(launch: Launch) -> Simulator:
    return Simulator(launch.map_name, launch.settings)
