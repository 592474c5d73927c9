"""Terra's curriculum: each game climbs the levels by its own results."""

from typing import NamedTuple

import jax.numpy as jnp

from playloop.games.terra.rules import random_numbers
from playloop.games.terra.settings import TerraSettings
from playloop.plugins.contract import Array


class Standing(NamedTuple):
    """A game's level, and its recent results there."""

    level: Array
    successes: Array  # In a row, as are the failures.
    failures: Array


def first_standing() -> Standing:
    return Standing(*jnp.zeros(3, jnp.int32))


def advance(
    key: Array, standing: Standing, completed: Array, levels: int, settings: TerraSettings
) -> Standing:
    """The standing after an episode."""
    successes = jnp.where(completed, standing.successes + 1, 0)
    failures = jnp.where(completed, 0, standing.failures + 1)
    rises = successes >= settings.increase_level_threshold
    falls = failures >= settings.decrease_level_threshold
    past_top = random_numbers(key, 1)[0] % levels if settings.last_level_type == "random" else levels - 1
    level = jnp.maximum(standing.level + rises - falls, 0)
    return Standing(jnp.where(level < levels, level, past_top), successes * ~rises, failures * ~falls)
