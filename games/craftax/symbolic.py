"""Craftax's flat symbolic vector as a grid of class ids and an inventory.

Expanded to one-hot channels in the spec's order, the grid is exactly the vector's map part again,
unless the view is egocentric.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from playloop.games.craftax.editions import Classic, Edition
from playloop.games.craftax.settings import CraftaxSettings
from playloop.plugins import Image, Layer, Vector
from playloop.plugins.contract import Array, Arrays, State
from playloop.plugins.specs import Observable

_MOVES = np.array([3, 2, 4, 1])  # The ids of up, right, down and left: clockwise.
_QUARTER_TURNS = np.array([0, 3, 1, 0, 2])  # Clockwise from up, by the id of a move.
_LOG_INVENTORY_HIGH = 0.5  # One item is 0.1 in the vector, which this scales to about 1.


class Channels(NamedTuple):
    """A run of each tile's channels. At most one is set in an exclusive run, so an id can hold it."""

    name: str
    size: int
    exclusive: bool = True


_CLASSIC = (Channels("blocks", 17), Channels("mobs", 4, exclusive=False))
_FULL = (
    Channels("blocks", 37),
    Channels("items", 5),
    Channels("melee_mobs", 8),
    Channels("passive_mobs", 8),
    Channels("ranged_mobs", 8),
    Channels("projectiles", 16, exclusive=False),
    Channels("light", 1),
)


class SymbolicView:
    """Turns an edition's state into the observation."""

    def __init__(self, edition: Edition, settings: CraftaxSettings) -> None:
        self._edition, self._egocentric = edition, settings.egocentric
        self._runs = _CLASSIC if isinstance(edition, Classic) else _FULL
        self._tiles = (*edition.constants.OBS_DIM, sum(run.size for run in self._runs))
        (length,) = edition.env.observation_space(edition.params).shape
        inventory = (length - int(np.prod(self._tiles)),)

        height, width, _ = self._tiles
        grid = (height, height) if self._egocentric else (height, width)
        self.observations: dict[str, Observable] = {
            # Id 0 is "none of them": no mob, or a tile in the dark.
            run.name: Layer(grid, run.size + 1, one_hot=tuple(range(1, run.size + 1)))
            if run.exclusive
            else Image((*grid, run.size), high=1)
            for run in self._runs
        }
        self.observations["inventory"] = (
            Vector(inventory, high=_LOG_INVENTORY_HIGH, scaling="log")
            if settings.inventory_scaling == "log"
            else Vector(inventory)
        )

    def observe(self, state: State) -> Arrays:
        tiles, inventory = jnp.split(self._edition.env.get_obs(state), [np.prod(self._tiles)])
        ends = np.cumsum([run.size for run in self._runs])
        parts = jnp.split(tiles.reshape(self._tiles), ends[:-1], axis=-1)
        observation = {"inventory": inventory}
        for run, part in zip(self._runs, parts, strict=True):
            grid = (part @ jnp.arange(1.0, run.size + 1) if run.exclusive else part).astype(jnp.uint8)
            observation[run.name] = facing_up(grid, state.player_direction) if self._egocentric else grid
        return observation


def facing_up(grid: Array, direction: Array) -> Array:
    """A `[height, width, ...]` view cropped to its central square, and turned so that `direction` is up."""
    margin = (grid.shape[1] - grid.shape[0]) // 2
    square = grid[:, margin:-margin]
    return jnp.stack([jnp.rot90(square, turns) for turns in range(4)])[_quarter_turns(direction)]


def on_the_map(action: Array, direction: Array) -> Array:
    """The game's action for one chosen in a view that was turned by `facing_up`."""
    move = jnp.asarray(_MOVES)[(_quarter_turns(action) + _quarter_turns(direction)) % 4]
    return jnp.where(jnp.isin(action, _MOVES), move, action)


def _quarter_turns(move: Array) -> Array:
    return jnp.take(_QUARTER_TURNS, move, mode="clip")
