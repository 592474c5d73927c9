"""Craftax's four environments and its settings."""

from dataclasses import dataclass
from typing import Literal

from playloop.plugins import setting

MAPS = (
    "Craftax-Classic-Symbolic-v1",
    "Craftax-Symbolic-v1",
    "Craftax-Classic-Pixels-v1",
    "Craftax-Pixels-v1",
)


def is_classic(map_name: str) -> bool:
    return "Classic" in map_name


def is_pixels(map_name: str) -> bool:
    return "Pixels" in map_name


@dataclass(frozen=True)
class CraftaxSettings:
    """How worlds are made, what the agent sees, and which aids it gets."""

    reset_ratio: int = setting(
        16,
        "New worlds are made for one game in this many at a time, and only on steps where one ended.",
        at_least=1,
        at_most=2**20,
        aliases=("optimistic_reset_ratio",),
    )
    action_masks: bool = setting(
        False, "Forbid actions that would do nothing, such as crafting without a table.", fixed=True
    )
    egocentric: bool = setting(
        False, "Crop the symbolic view square, and turn it and the four moves with the player.", fixed=True
    )
    inventory_scaling: Literal["unit", "log"] = setting(
        "unit", "log makes the first few of each item stand out in the symbolic inventory.", fixed=True
    )
    accel_mutation: Literal["swap", "swap_restricted", "noise"] = setting(
        "swap",
        "How ACCEL edits a world: swap any tiles, swap alike tiles, or shift the terrain's noise.",
        needs="use_accel",
    )
    num_edits: int = setting(
        30,
        "Swaps in one mutation. noise always shifts every angle once.",
        at_least=1,
        at_most=10_000,
        needs="use_accel",
    )
