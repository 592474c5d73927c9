"""--seeds: train once for each of several seeds, in one process, and report the median and the spread."""

import math
import shlex
from collections.abc import Callable
from typing import Any

import numpy as np

from playloop.agents.contract import DivergedError
from playloop.compute.cluster.layout import read_layout
from playloop.config.commands import COMMANDS
from playloop.config.resolution import Config
from playloop.config.settings import RunSettings, SeedSettings, TrainSettings, parse_seeds
from playloop.plugins.errors import RunError, UserError
from playloop.runs.run_folder import fresh_name
from playloop.system.environment import say
from playloop.system.tables import print_table

Result = dict[str, Any]
_QUANTILES = {"min": 0, "lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75, "max": 1}


def train_each_seed(config: Config, train_one: Callable[[Config], Result]) -> Result:
    name, configs = _plan(config)
    runs: dict[str, Result] = {}
    failed: dict[str, str] = {}
    for seed, seeded in configs.items():
        try:
            runs[seed] = train_one(seeded)
        except DivergedError as error:
            say(f"Seed {seed} failed. {error}")
            failed[seed] = str(error)
            continue
        if runs[seed]["stopped"] == "signal":
            say(
                f"To go on with every seed, add: --model_name {shlex.quote(name)} --if_output_exists continue"
            )
            break
    if not runs:
        raise RunError("Learning diverged for every seed.")
    result = summarise(runs) | {"model_name": name, "failed": failed}
    _print(result, next(iter(configs.values())).title_with(list(runs.values())[-1].get("facts", {})))
    return result


def summarise(runs: dict[str, Result]) -> Result:
    """Medians under a single run's keys, with the quantiles in `spread` and each seed's result in `runs`."""
    figures = [{"mean_score": run["mean_score"], **run["metrics"]} for run in runs.values()]
    spread = {}
    for name in dict.fromkeys(name for figure in figures for name in figure):
        known = [
            value for figure in figures if (value := figure.get(name)) is not None and math.isfinite(value)
        ]
        if known:
            spread[name] = {label: float(np.quantile(known, share)) for label, share in _QUANTILES.items()}
    medians = {name: quantiles["median"] for name, quantiles in spread.items()}
    last = list(runs.values())[-1]
    return {
        **{
            name: last[name]
            for name in ("game", "map_name", "backend", "agent_mode", "parameters", "replicas")
        },
        **{
            name: float(np.median([run[name] for run in runs.values()]))
            for name in ("steps", "episodes", "steps_per_second")
        },
        **{name: sum(run[name] for run in runs.values()) for name in ("compile_seconds", "seconds")},
        **{name: value for name, value in last.get("facts", {}).items() if isinstance(value, str)},
        "stopped": last["stopped"],
        "seeds": list(map(int, runs)),
        "mean_score": medians.pop("mean_score", None),
        "metrics": medians,
        "spread": spread,
        "runs": runs,
    }


def _plan(config: Config) -> tuple[str, dict[str, Config]]:
    """The runs' common name and each seed's settings, all checked before any run begins."""
    if read_layout():
        raise UserError("Several machines train one seed at a time. Give --seed, or unset TF_CONFIG.")
    name, choice = config.section(RunSettings).model_name, config.selected.choice
    if config.section(TrainSettings).if_output_exists == "continue" and not name:
        raise UserError("To continue several seeds, give the --model_name that comes before their -seedN.")
    name = name or fresh_name(config.models_folder, choice.map_name, choice.agent_mode)
    configs = {
        str(seed): config.overridden(COMMANDS["train"], {"seed": seed, "model_name": f"{name}-seed{seed}"})
        for seed in parse_seeds(config.section(SeedSettings).seeds or ())
    }
    first, *others = (one.remembered for one in configs.values())
    for other in others:
        if differing := [key for key in first if key != "seed" and first[key] != other.get(key)]:
            raise UserError(
                f"Seeds {first['seed']} and {other['seed']} would differ in {differing[0]}. "
                "A seed that has not begun has no stored settings, so repeat the flags that the others began with."
            )
    return name, configs


def _print(result: Result, title: str) -> None:
    names = [name for name in result["spread"] if "/" not in name][:5]

    def row(label: str, figures: Result) -> list[str]:
        return [label, *("-" if figures.get(name) is None else f"{figures[name]:.4g}" for name in names)]

    rows = [row(f"seed {seed}", run | run["metrics"]) for seed, run in result["runs"].items()]
    rows += [row(f"seed {seed} (diverged, not counted)", {}) for seed in result["failed"]]
    for label in _QUANTILES:
        rows.append(row(label.replace("_", " "), {name: result["spread"][name][label] for name in names}))
    print(f"\n{result['model_name']}, over {len(result['runs'])} seeds. {title}.")
    print_table(["", *names], rows)
