"""Playloop's simulator of the StarCraft II minigames, behind pysc2's interface. It is not the real game."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import combat, controls, drawing, economy, fog, orders, players, production
from playloop.games.starcraft.base_rules import Gathering, Recruiting
from playloop.games.starcraft.battle_rules import Hunt, Waves
from playloop.games.starcraft.features import Renderer, player_vector
from playloop.games.starcraft.maps import MINIGAMES
from playloop.games.starcraft.rules import BEACON_RULES, SHARD_RULES, Rules
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.specs import call_arguments, game_spec
from playloop.games.starcraft.world import World, empty_world, minimap_grid, screen_grid
from playloop.plugins import JaxGame, Launch, Outcome
from playloop.plugins.contract import Array, Arrays

_LOOPS_BETWEEN_SPAWNS = 8
_MAPS: dict[str, tuple[Rules, players.Script]] = {
    "MoveToBeacon": (BEACON_RULES, players.collect),
    "CollectMineralShards": (SHARD_RULES, players.collect),
    "FindAndDefeatZerglings": (Hunt(bounty=1), players.hunt),
    "DefeatRoaches": (Waves(bounty=10, reinforcements=5, enemies_in_line=True), players.focus_fire),
    "DefeatZerglingsAndBanelings": (Waves(bounty=5, reinforcements=4), players.charge),
    "CollectMineralsAndGas": (Gathering(), players.gather),
    "BuildMarines": (Recruiting(), players.recruit),
}


class Simulator(JaxGame):
    """One minigame, simulated in JAX."""

    def __init__(self, map_name: str, settings: StarCraftSettings) -> None:
        self.map_name, self.settings, self.minigame = map_name, settings, MINIGAMES[map_name]
        self.rules, self._script = _MAPS[map_name]
        self.spec = game_spec(self.minigame, settings)
        if self.minigame.has_combat:  # Battles end at different times, a few on most steps.
            self.reset_ratio = 8

    def reset(self, key: Array) -> World:
        return self.rules.start(key, self.minigame, empty_world(self.minigame))

    def step(self, key: Array, state: World, actions: Arrays) -> tuple[World, Outcome]:
        minigame = self.minigame
        arguments = call_arguments(actions, self.settings)
        world = controls.call(minigame, self.settings.resolution, state, actions["function"], arguments)
        world = self._advance(key, world)
        before, after = self.rules.tallies(minigame, state), self.rules.tallies(minigame, world)
        return world, Outcome(
            world.score - state.score,
            terminated=minigame.has_combat and ~world.alive[: minigame.own_count].any(),
            truncated=world.loop >= minigame.loops,
            terms={name: after[name] - before[name] for name in minigame.shaping},
        )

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
        size = self.settings.resolution
        function, (column, row) = self._script(self.minigame, state, size, key)
        aims = ("screen", "minimap") if self.minigame.has_combat else ("screen",)
        point = dict.fromkeys(aims if self.settings.arguments == "all" else ("point",), row * size + column)
        return dict.fromkeys(self.spec.heads, jnp.int32(0)) | {"function": function} | point

    def draw(self, state: World) -> np.ndarray:
        return drawing.draw(self.map_name, self.minigame, state)

    def _advance(self, key: Array, world: World) -> World:
        """Run `step_mul` game loops, or as many as the time limit leaves."""
        minigame, step_mul = self.minigame, self.settings.step_mul
        end = jnp.minimum(world.loop + step_mul, minigame.loops)
        tick = math.gcd(step_mul, minigame.tick_loops)
        stretches = math.ceil(step_mul / _LOOPS_BETWEEN_SPAWNS)
        ticks = math.ceil(step_mul / tick / stretches)
        may_overrun = ticks * tick * stretches != step_mul or minigame.loops % step_mul

        def one_tick(_: Array, before: World) -> World:
            after = self.rules.score(minigame, self._tick(before, tick))
            after = after._replace(loop=before.loop + tick)
            if not may_overrun:
                return after
            return jax.tree.map(lambda new, old: jnp.where(before.loop < end, new, old), after, before)

        def one_stretch(before: World, key: Array) -> tuple[World, None]:
            world = jax.lax.fori_loop(0, ticks, one_tick, before)
            return self.rules.replenish(key, minigame, self._upkeep(world, world.loop - before.loop)), None

        if stretches == 1:
            return one_stretch(world, key)[0]
        return jax.lax.scan(one_stretch, world, jax.random.split(key, stretches))[0]

    def _tick(self, world: World, loops: int) -> World:
        if self.minigame.has_combat:
            return combat.fight(self.minigame, world, loops)
        if self.minigame.has_economy:
            return economy.work(self.minigame, world, loops)
        return orders.carry_out(self.minigame, world)

    def _upkeep(self, world: World, loops: Array) -> World:
        """What is slow enough to be seen to only twice a game second."""
        if self.minigame.has_combat:
            world = combat.call_for_help(self.minigame, world)
        if self.minigame.fog:
            world = fog.explore(self.minigame, world)
        if self.minigame.has_economy:
            world = economy.refund_abandoned(self.minigame, economy.spread_miners(self.minigame, world))
            world = production.train(self.minigame, world, loops)
        return world


def build(launch: Launch) -> Simulator:
    return Simulator(launch.map_name, launch.settings)
