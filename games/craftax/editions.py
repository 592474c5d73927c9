"""Classic and full Craftax behind one face, since the package gives each its own modules and state."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any

import jax
import jax.numpy as jnp
from craftax.craftax_env import make_craftax_env_from_name

from playloop.plugins.contract import Array, State

Angles = tuple[Array, ...]  # Perlin gradients for water, mountains, paths and trees, in turns.


class Edition(ABC):
    """The surface is the floor on which the player starts, which is all of Classic's world."""

    package: str
    symbolic_name: str

    def __init__(self) -> None:
        # Pixel environments differ only in their renderer, and building one writes into the package.
        self.env = make_craftax_env_from_name(self.symbolic_name, auto_reset=False)
        self.params, self.static_params = self.env.default_params, self.env.static_env_params
        self.constants, self.renderer = self.module("constants"), self.module("renderer")

    def module(self, name: str) -> Any:
        return import_module(f"craftax.{self.package}.{name}")

    def new_world(self, key: Array) -> State:
        return jax.tree.map(jnp.asarray, self.env.reset_env(key, self.params)[1])

    @abstractmethod
    def new_surface(self, key: Array, angles: Angles) -> tuple[Array, Array]:
        """Block ids `[height, width]`, and the `[ladders, 2]` cells that hold a ladder."""

    @abstractmethod
    def with_surface(self, world: State, blocks: Array, ladders: Array) -> State:
        """A new world, with its surface replaced."""

    @abstractmethod
    def floor(self, state: State, name: str) -> Array:
        """The part of a per-floor field that belongs to the player's floor."""


class Classic(Edition):
    """Craftax-Classic: one floor and 22 achievements."""

    package = "craftax_classic"
    symbolic_name = "Craftax-Classic-Symbolic-v1"

    def new_surface(self, key: Array, angles: Angles) -> tuple[Array, Array]:
        _, world = self.env.reset_env(key, self.params.replace(fractal_noise_angles=angles))
        return world.map, jnp.zeros((0, 2), jnp.int32)

    def with_surface(self, world: State, blocks: Array, ladders: Array) -> State:
        return world.replace(map=blocks)

    def floor(self, state: State, name: str) -> Array:
        return getattr(state, name)


class Full(Edition):
    """The whole of Craftax, with its dungeons."""

    package = "craftax"
    symbolic_name = "Craftax-Symbolic-v1"

    def new_surface(self, key: Array, angles: Angles) -> tuple[Array, Array]:
        # Angles given to the whole generator would shape six floors alike, unlike any ordinary world.
        blocks, _, _, ladder, _ = self.module("world_gen.world_gen").generate_smoothworld(
            key,
            self.static_params,
            jnp.array(self.static_params.map_size) // 2,
            self.module("world_gen.world_gen_configs").OVERWORLD_CONFIG,
            self.params.replace(fractal_noise_angles=angles),
        )
        return blocks, ladder[None]

    def with_surface(self, world: State, blocks: Array, ladders: Array) -> State:
        (ladder,) = ladders
        items = jnp.zeros_like(blocks).at[tuple(ladder)].set(self.constants.ItemType.LADDER_DOWN.value)
        return world.replace(
            map=world.map.at[0].set(blocks),
            item_map=world.item_map.at[0].set(items),
            down_ladders=world.down_ladders.at[0].set(ladder),
        )

    def floor(self, state: State, name: str) -> Array:
        return getattr(state, name)[state.player_level]
