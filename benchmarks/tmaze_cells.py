"""Compare plain, additive and multiplicative GRUs on the directional T-maze, as Schlegel et al. (2023) do.

python benchmarks/tmaze_cells.py

Each run's result is kept in the .json beside the plot, and is not run again. Delete that file to start afresh.
"""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

from playloop.api import LiveAgent
from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.config.settings import parse_seeds
from playloop.system import environment

PLOT = Path(__file__).parents[1] / "docs" / "images" / "tmaze-directional.png"
EXPERIMENT = {"game": "tmaze", "map_name": "directional", "preset": "reference", "replay_size": 10_000}
CURVE_POINTS = 30  # Along each learning curve.


class Entry(NamedTuple):
    settings: dict[str, Any]
    paper: float  # The median, read by eye from its box plot of 100 runs.
    colour: str


ENTRIES = {
    "Plain": Entry({"cell": "GRU", "numhidden": 17, "eta": 1.25e-3}, 0.52, "#6b7280"),
    "Additive": Entry({"cell": "AAGRU", "numhidden": 17, "eta": 3.125e-4}, 0.56, "#d97706"),
    "Multiplicative": Entry({"cell": "MAGRU", "numhidden": 10, "eta": 3.125e-4}, 0.81, "#2563eb"),
}


def run(entry: Entry, seed: int, steps: int, reusable: list[Any]) -> dict[str, Any]:
    """The share of successes in the last tenth of the episodes, and in each of equal spans of steps."""
    from playloop.training.build import assemble

    given = flags.from_values(EXPERIMENT | entry.settings | {"seed": seed, "steps": steps})
    episodes = LiveAgent(assemble(resolve(COMMANDS["train"], given), reusable=reusable)).learn(steps)
    successes, ends = episodes["success_rate"], np.cumsum(episodes["length"])
    spans = (ends - 1) * CURVE_POINTS // steps
    curve = [successes[spans == span] for span in range(CURVE_POINTS)]
    return {
        "success": round(float(successes[-max(len(successes) // 10, 1) :].mean()), 4),
        "episodes": len(successes),
        "curve": [round(float(part.mean()), 3) if part.size else 0.0 for part in curve],
    }


def plot(results: dict[str, Any], seeds: list[int], path: Path) -> None:
    steps = results["steps"]
    figure, (curves, finals) = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    thousands = (np.arange(CURVE_POINTS) + 0.5) * steps / CURVE_POINTS / 1000
    for place, (name, entry) in enumerate(ENTRIES.items()):
        runs = [results[name][str(seed)] for seed in seeds]
        low, middle, high = np.quantile([one["curve"] for one in runs], [0.25, 0.5, 0.75], axis=0)
        curves.fill_between(thousands, low, high, color=entry.colour, alpha=0.15, linewidth=0)
        curves.plot(thousands, middle, color=entry.colour, label=name)

        successes = [one["success"] for one in runs]
        median = float(np.median(successes))
        finals.scatter(
            place + np.linspace(-0.3, -0.05, len(runs)), successes, color=entry.colour, s=18, alpha=0.7
        )
        finals.hlines(median, place - 0.34, place - 0.01, color=entry.colour, linewidth=2)
        finals.scatter(place + 0.15, entry.paper, color="black", marker="D", s=28)
        finals.annotate(f"{entry.paper:.2f}", (place + 0.22, entry.paper), va="center")
        finals.annotate(f"{median:.2f}", (place - 0.36, median), va="center", ha="right", color=entry.colour)
        print(f"{name}: median {median:.3f} (paper {entry.paper}); by seed {successes}")

    curves.set(xlabel="Thousands of steps", ylabel="Share of episodes that reach the goal", ylim=(0.35, 1.02))
    curves.set_title("While learning: median and quartiles")
    curves.legend(loc="upper left", frameon=False)
    finals.set_xticks(range(len(ENTRIES)), list(ENTRIES))
    finals.set(xlim=(-0.7, 2.55), title="Last 10% of episodes")
    finals.scatter([], [], color="grey", s=18, label="One seed here")
    finals.plot([], [], color="grey", linewidth=2, label="Median here")
    finals.scatter([], [], color="black", marker="D", s=28, label="Median in the paper")
    finals.legend(loc="upper left", frameon=False)
    for axes in (curves, finals):
        axes.axhline(0.5, color="grey", linestyle=":", linewidth=1)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"GRUs on Playloop's directional T-maze: size 10, {len(seeds)} seeds, epsilon 0.1")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="0-9")
    parser.add_argument("--steps", type=int, default=300_000)
    parser.add_argument("--out", type=Path, default=PLOT)
    arguments = parser.parse_args()
    seeds, record = parse_seeds(tuple(arguments.seeds.split(","))), arguments.out.with_suffix(".json")
    results = json.loads(record.read_text()) if record.exists() else {"steps": arguments.steps}
    if results["steps"] != arguments.steps:
        raise SystemExit(
            f"{record} holds runs of {results['steps']:,} steps. Delete it, or give another --out."
        )

    environment.prepare()
    environment.load_tensorflow()
    record.parent.mkdir(parents=True, exist_ok=True)
    reusable: list[Any] = []
    for name, entry in ENTRIES.items():
        runs = results.setdefault(name, {})
        for seed in (seed for seed in seeds if str(seed) not in runs):
            runs[str(seed)] = run(entry, seed, arguments.steps, reusable)
            record.write_text(json.dumps(results) + "\n")
            environment.say(f"{name}, seed {seed}: {runs[str(seed)]['success']}")
    plot(results, seeds, arguments.out)


if __name__ == "__main__":
    main()
