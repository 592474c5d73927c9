"""Which actions could change anything. Craftax treats each of the others exactly as it treats noop."""

import jax.numpy as jnp

from playloop.games.craftax.editions import Classic, Edition
from playloop.plugins.contract import Array, State

_ALWAYS = ("NOOP", "LEFT", "RIGHT", "UP", "DOWN", "DO")
_TOOL_COSTS = {
    "WOOD": {"wood": 1},
    "STONE": {"wood": 1, "stone": 1},
    "IRON": {"wood": 1, "stone": 1, "coal": 1, "iron": 1},
}
_POTIONS = ("RED", "GREEN", "BLUE", "PINK", "CYAN", "YELLOW")
_SPELL_MANA, _ENCHANTMENT_MANA = 2, 9


def useful_actions(edition: Edition, state: State) -> Array:
    """`[actions]` booleans. A player who sleeps or rests can only wait."""
    near = _Surroundings(edition, state)
    useful = dict.fromkeys(_ALWAYS, jnp.array(True)) | _building(state, near)
    if isinstance(edition, Classic):
        useful["SLEEP"] = state.player_energy < 9
        waiting = state.is_sleeping
    else:
        useful |= _equipment(state, near, useful) | _magic(state, near) | _adventuring(edition, state, near)
        waiting = state.is_sleeping | state.is_resting
    mask = jnp.stack([useful[action.name] for action in edition.constants.Action])
    return jnp.where(waiting, jnp.arange(len(mask)) == edition.constants.Action.NOOP.value, mask)


class _Surroundings:
    """The tile that the player faces, and the stations within reach."""

    def __init__(self, edition: Edition, state: State) -> None:
        constants, blocks = edition.constants, edition.floor(state, "map")
        self._block_types = constants.BlockType

        def read(grid: Array, cells: Array, outside: int) -> Array:
            inside = ((cells >= 0) & (cells < jnp.array(grid.shape))).all(-1)
            return jnp.where(inside, grid[cells[..., 0], cells[..., 1]], outside)

        edge = constants.BlockType.OUT_OF_BOUNDS.value
        self.cell = state.player_position + constants.DIRECTIONS[state.player_direction]
        self.block = blocks[tuple(self.cell)]  # Off the map, this reads the tile that the package reads.
        self.vacant = ~read(edition.floor(state, "mob_map"), self.cell, True)
        self.bare = self.vacant  # With no torch or ladder either.
        if not isinstance(edition, Classic):
            self.bare &= read(edition.floor(state, "item_map"), self.cell, 0) == constants.ItemType.NONE.value
        self.solid = jnp.isin(self.block, jnp.asarray(constants.SOLID_BLOCKS))
        around = read(blocks, state.player_position + constants.CLOSE_BLOCKS, edge)
        self.table = (around == constants.BlockType.CRAFTING_TABLE.value).any()
        self.forge = self.table & (around == constants.BlockType.FURNACE.value).any()

    def faces(self, block_name: str) -> Array:
        return self.block == self._block_types[block_name].value


def _holds(state: State, **costs: int) -> Array:
    return jnp.stack([getattr(state.inventory, item) >= count for item, count in costs.items()]).all()


def _can_launch(state: State) -> Array:
    """Only so many of the player's arrows and spells can be in flight."""
    return ~state.player_projectiles.mask[state.player_level].all()


def _building(state: State, near: _Surroundings) -> dict[str, Array]:
    """What both editions can place and craft."""
    clear = near.bare & ~near.solid
    return {
        "PLACE_STONE": _holds(state, stone=1) & (clear | near.vacant & near.faces("WATER")),
        "PLACE_TABLE": _holds(state, wood=2) & clear,
        "PLACE_FURNACE": _holds(state, stone=1) & clear,
        "PLACE_PLANT": _holds(state, sapling=1) & near.bare & near.faces("GRASS"),
    } | {
        f"MAKE_{material}_{tool}": _holds(state, **costs) & (near.forge if material == "IRON" else near.table)
        for material, costs in _TOOL_COSTS.items()
        for tool in ("PICKAXE", "SWORD")
    }


def _equipment(state: State, near: _Surroundings, building: dict[str, Array]) -> dict[str, Array]:
    """Full Craftax's crafting, where a tool can only be replaced by a better one."""
    inventory = state.inventory
    craftable = building | {
        "MAKE_DIAMOND_PICKAXE": _holds(state, wood=1, diamond=3) & near.table,
        "MAKE_DIAMOND_SWORD": _holds(state, wood=1, diamond=2) & near.table,
    }
    return {
        f"MAKE_{material}_{tool}": craftable[f"MAKE_{material}_{tool}"] & (held < grade)
        for grade, material in enumerate((*_TOOL_COSTS, "DIAMOND"), start=1)
        for tool, held in (("PICKAXE", inventory.pickaxe), ("SWORD", inventory.sword))
    } | {
        "MAKE_IRON_ARMOUR": _holds(state, iron=3, coal=3) & near.forge & (inventory.armour < 1).any(),
        "MAKE_DIAMOND_ARMOUR": _holds(state, diamond=3) & near.table & (inventory.armour < 2).any(),
        "MAKE_ARROW": _holds(state, wood=1, stone=1) & near.table,
        "MAKE_TORCH": _holds(state, wood=1, coal=1) & near.table,
    }


def _magic(state: State, near: _Surroundings) -> dict[str, Array]:
    inventory = state.inventory
    fire = near.faces("ENCHANTMENT_TABLE_FIRE") & _holds(state, ruby=1)
    ice = near.faces("ENCHANTMENT_TABLE_ICE") & _holds(state, sapphire=1)
    enchants = (fire | ice) & (state.player_mana >= _ENCHANTMENT_MANA)
    casts = state.learned_spells & (state.player_mana >= _SPELL_MANA) & _can_launch(state)
    return {
        "READ_BOOK": _holds(state, books=1),
        "CAST_FIREBALL": casts[0],
        "CAST_ICEBALL": casts[1],
        "ENCHANT_SWORD": enchants & _holds(state, sword=1),
        "ENCHANT_BOW": enchants & _holds(state, bow=1),
        "ENCHANT_ARMOUR": enchants & inventory.armour.any(),
    } | {f"DRINK_POTION_{colour}": inventory.potions[index] > 0 for index, colour in enumerate(_POTIONS)}


def _adventuring(edition: Edition, state: State, near: _Surroundings) -> dict[str, Array]:
    constants, limits = edition.constants, edition.module("util.game_logic_utils")
    underfoot = edition.floor(state, "item_map")[tuple(state.player_position)]
    cleared = edition.floor(state, "monsters_killed") >= constants.MONSTERS_KILLED_TO_CLEAR_LEVEL
    return {
        "SLEEP": state.player_energy < limits.get_max_energy(state),
        "REST": state.player_health < limits.get_max_health(state),
        "DESCEND": (underfoot == constants.ItemType.LADDER_DOWN.value) & cleared,
        "ASCEND": underfoot == constants.ItemType.LADDER_UP.value,
        "SHOOT_ARROW": _holds(state, bow=1, arrows=1) & _can_launch(state),
        "PLACE_TORCH": _holds(state, torches=1) & near.bare & constants.CAN_PLACE_ITEM_MAPPING[near.block],
    } | {
        f"LEVEL_UP_{name.upper()}": (state.player_xp >= 1)
        & (getattr(state, f"player_{name}") < edition.params.max_attribute)
        for name in ("dexterity", "strength", "intelligence")
    }
