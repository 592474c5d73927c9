"""Terra's own observation, and the two observations that are cut from it."""

import jax.numpy as jnp
import numpy as np

from playloop.games.terra import bits, rules
from playloop.games.terra.machine import Machine
from playloop.games.terra.rules import World
from playloop.games.terra.settings import TerraSettings
from playloop.plugins import Image, Layer, Vector
from playloop.plugins.contract import Arrays
from playloop.plugins.specs import Observable

_SIGNED_SUMS = ("action_neg", "action_pos", "target_neg", "target_pos")
_LOCAL_MAPS = tuple(f"local_map_{name}" for name in (*_SIGNED_SUMS, "dumpability", "obstacles"))
_HEIGHT_MAPS = ("action_map", "do_preview", "dig_map")
_SOURCE_MAPS = ("traversability_mask", "target_map", "do_preview", "dig_map", "dumpability_mask")
MAPS = (*_SOURCE_MAPS, "action_map", "padding_mask")


def terra_observation(machine: Machine, world: World) -> Arrays:
    """Every array that Terra shows, under its names and in its dtypes."""
    site, seen = world.site, rules.look(world)
    operation = rules.plan_operation(machine, world, seen)
    scooped = rules.add_soil(world.soil, operation.tiles[0], -operation.units[0])
    obstacles = ~bits.unpack(site.open)
    footprint = rules.footprint(machine, world)
    maps = {
        "action_map": world.soil,
        "target_map": bits.unpack(site.zone).astype(jnp.int8) - bits.unpack(site.dig),
        "dig_map": jnp.where(world.loaded > 0, scooped, world.soil),
        "do_preview": rules.add_soil(scooped, operation.tiles[1], operation.units[1]),
        "padding_mask": obstacles,
        "traversability_mask": jnp.where(obstacles, 1, jnp.where(footprint, -1, world.soil != 0)),
    }
    return {
        "agent_state": jnp.array(
            [world.x, world.y, world.base, world.cabin, world.arm, world.loaded], "int16"
        ),
        **{name: layer.astype(jnp.int8) for name, layer in (maps | _local_maps(machine, world)).items()},
        "dumpability_mask": bits.unpack(rules.dumpable(world)),
        "agent_width": jnp.int32(machine.width),
        "agent_height": jnp.int32(machine.length),
    }


class MapObserver:
    """The inputs of Terra Baselines' network (`source`), or every layer and local map (`full`)."""

    def __init__(self, machine: Machine, settings: TerraSettings) -> None:
        self._machine, self._settings = machine, settings
        is_full = settings.observation == "full"
        self._maps = MAPS if is_full else _SOURCE_MAPS
        self._rings = 1 if settings.mask_out_arm_extension and not is_full else 2
        self.specs: dict[str, Observable] = {
            "pose": Layer((5,), classes=max(machine.side, 8), embedding=8),
            "load": Vector((1,), "uint8", high=settings.loaded_max, scaling="signed"),
            "maps": Image((machine.side, machine.side, len(self._maps)), "int8", high=1),
            "local_maps": Vector((8 * self._rings * len(_LOCAL_MAPS),)),
        }

    def __call__(self, world: World) -> Arrays:
        seen = terra_observation(self._machine, world)
        if self._settings.clip_action_maps:
            seen |= {name: jnp.clip(seen[name], -1, 1) for name in _HEIGHT_MAPS}
        low, high = self._settings.local_map_normalization_bounds
        sums = jnp.stack([seen[name][:, : self._rings] for name in _LOCAL_MAPS], -1).astype(jnp.float32)
        is_scaled = np.arange(len(_LOCAL_MAPS)) < len(_SIGNED_SUMS)
        return {
            "pose": seen["agent_state"][:5],
            "load": seen["agent_state"][5:],
            "maps": jnp.stack([seen[name].astype(jnp.int8) for name in self._maps], -1),
            "local_maps": jnp.where(is_scaled, 2 * (sums - low) / (high - low) - 1, sums).reshape(-1),
        }


def _local_maps(machine: Machine, world: World) -> Arrays:
    """Each layer's `[8, 2]` sums over the cones, starting from the one that the arm points along."""
    site, cones = world.site, (2 * rules.direction(world) + np.arange(16)) & 15
    obstacles = bits.pack(np.ones((machine.side, machine.side), bool)) & ~site.open
    boards = jnp.stack([world.dug, site.dig, site.zone, rules.dumpable(world), obstacles])
    dug, dig, zone, dumpable, blocked = machine.cones.count(bits.window(boards, world.x, world.y), cones)
    tiles = rules.cone_tiles(machine, world, cones)
    on_map = ((tiles >= 0) & (tiles < machine.side)).all(-1)
    heaps = (rules.heights(world.soil, tiles).clip(0) * on_map).sum(-1)
    sums = (-dug, heaps, -dig, zone, dumpable, blocked)
    return {name: values.reshape(8, 2) for name, values in zip(_LOCAL_MAPS, sums, strict=True)}
