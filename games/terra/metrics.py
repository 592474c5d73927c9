"""Terra Baselines' measures of a plan, after Terenzi et al. Lower is better for both efficiencies."""

import math
from collections.abc import Mapping, Sequence

import jax.numpy as jnp
import numpy as np

from playloop.games.terra import bits, rules
from playloop.games.terra.machine import STRIDE, Machine
from playloop.games.terra.rules import World
from playloop.plugins.contract import Array, Arrays

_SPREAD = ("path_efficiency", "workspace_efficiency", "coverage")
METRICS = ("completion_rate", *_SPREAD, "level")
_WORKSPACE_AREA = math.pi * 8**2 / 2  # Square metres. A constant of the definition, unrelated to the cones.


def measure(machine: Machine, world: World, strides: Array, operations: Array, level: Array) -> Arrays:
    """An episode's metrics, were it to end now. Failed moves and DO commands count like the others."""
    completed, tiles = rules.completed(world), bits.count(world.site.dig)
    area = tiles * machine.tile**2
    workspaces = (operations - 1) // 2  # Terra Baselines leaves out the DO that finishes the job.
    return {
        "completion_rate": completed,
        "path_efficiency": jnp.where(completed, strides * STRIDE * machine.tile / jnp.sqrt(area), jnp.nan),
        "workspace_efficiency": jnp.where(completed, workspaces * _WORKSPACE_AREA / area, jnp.nan),
        "coverage": bits.count(world.dug) / tiles,
        "level": level,
    }


def summarise(episodes: Mapping[str, np.ndarray], titles: Sequence[str]) -> dict[str, float]:
    """Means and population deviations over all episodes, then as "ROW/metric" for each map type."""
    summary = _statistics(episodes, np.isfinite(episodes["level"]))
    rows = {title: [level for level, other in enumerate(titles) if other == title] for title in titles}
    if len(rows) > 1:
        rows["all"] = list(range(len(titles)))
    for title, levels in rows.items():
        chosen = np.isin(episodes["level"], levels)
        if chosen.any():
            row = {"episodes": float(chosen.sum())} | _statistics(episodes, chosen)
            del row["completion_rate_std"]  # It follows from the rate, and would only crowd the table.
            summary |= {f"{title}/{name}": value for name, value in row.items()}
    return summary


def _statistics(episodes: Mapping[str, np.ndarray], chosen: np.ndarray) -> dict[str, float]:
    statistics: dict[str, float] = {}
    for name in ("completion_rate", *_SPREAD):
        values = episodes[name][chosen & ~np.isnan(episodes[name])]
        if values.size:
            statistics |= {name: float(values.mean()), f"{name}_std": float(values.std())}
    return statistics
