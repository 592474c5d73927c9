import functools

import jax
import numpy as np
import pytest

from playloop.games.craftax.settings import CraftaxSettings


@pytest.fixture(scope="session")
def make():
    pytest.importorskip("craftax.craftax_env")
    from playloop.games.craftax.game import Craftax

    return lambda map_name, **settings: Craftax(map_name, CraftaxSettings(**settings))


@pytest.fixture(scope="session")
def original(make):
    """The package's own environment by name. Each compiles once for all tests."""
    from craftax.craftax_env import make_craftax_env_from_name

    return functools.cache(lambda name: make_craftax_env_from_name(name, auto_reset=False))


@pytest.fixture(scope="session")
def crowded_state():
    """Makes a state with a bit of everything around the player, without compiling a world generator."""
    shapes = functools.cache(lambda edition: jax.eval_shape(edition.new_world, jax.random.PRNGKey(0)))

    def crowded(edition, seed):
        random = np.random.default_rng(seed)
        centre = np.array(edition.static_params.map_size) // 2
        ranges = {"map": len(edition.constants.BlockType), "item_map": 4, "type_id": 8, "player_level": 8}

        def fill(path, leaf):
            name = path[-1].name
            if "position" in name:
                values = centre + random.integers(-6, 7, leaf.shape)
            elif name == "player_direction":
                values = random.integers(1, 5)
            elif leaf.dtype == bool:
                values = random.random(leaf.shape) < (0.6 if name in ("mask", "learned_spells") else 0.1)
            elif name.startswith("light"):
                values = random.random(leaf.shape) ** 2
            else:
                values = random.integers(ranges.get(name, 4), size=leaf.shape)
            return np.asarray(values, leaf.dtype)

        return jax.tree.map_with_path(fill, shapes(edition)).replace(player_position=centre.astype(np.int32))

    return crowded


@pytest.fixture(scope="session")
def flatten():
    """The package's flat vector, from one game's symbolic observation as a network widens it."""

    def flat(spec, observation):
        *grids, _ = spec.observations.items()
        planes = [
            observation[name][..., None] == np.array(kind.one_hot)
            if hasattr(kind, "one_hot")
            else observation[name]
            for name, kind in grids
        ]
        return np.concatenate([np.concatenate(planes, -1).ravel(), observation["inventory"]])

    return flat
