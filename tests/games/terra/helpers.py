"""Small maps and quickly compiled games for Terra's tests."""

from functools import partial

import jax
import numpy as np

from playloop.games.terra import bits, rules
from playloop.games.terra.game import Terra
from playloop.games.terra.levels import Level
from playloop.games.terra.library import Library
from playloop.games.terra.settings import TerraSettings
from playloop.games.terra.site import Map, pack_maps

# These tests spend their time compiling, not stepping.
quick_jit = partial(
    jax.jit, compiler_options={"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
)


def pit_map(side=64, rows=slice(30, 33), columns=slice(38, 41)):
    """One pit in a map that is otherwise all dump zone."""
    target = np.ones((side, side), np.int8)
    target[rows, columns] = -1
    return Map(target, np.zeros((side, side), bool), np.ones((side, side), bool))


def game_on(*maps, evaluation=False, **settings):
    """A game with one level for each map."""
    names = [f"level{number}" for number in range(len(maps))]
    library = Library(
        [Level(name) for name in names], {name: [one] for name, one in zip(names, maps, strict=True)}
    )
    return Terra(library, TerraSettings(**settings), evaluation)


def site_of(one, machine):
    return jax.tree.map(lambda leaf: leaf[0], pack_maps([one], machine))


def world_on(one, machine, pose, soil=None):
    world = jax.device_get(rules.begin(site_of(one, machine), np.array(pose, np.int32)))
    if soil is None:
        return world
    misplaced = np.int32(soil.clip(0)[one.target <= 0].sum())
    return world._replace(soil=soil, dug=bits.pack(soil < 0), heaps=bits.pack(soil > 0), misplaced=misplaced)
