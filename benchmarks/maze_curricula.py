"""Train the maze under each curriculum at one budget, and print a Markdown table of solve rates.

python benchmarks/maze_curricula.py [--maze_file FILE] [--seeds 0 1 2] [more training flags]

Runs already made with the same training flags are not trained again, so the table can
be printed for another file or more seeds.
"""

import argparse
import hashlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

CURRICULA = ("none", "dr", "plr", "robust_plr", "accel", "sfl")


def playloop(*words: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "playloop", *map(str, words), "--json"]
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if finished.returncode:
        raise SystemExit(finished.returncode)
    return json.loads(finished.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--maze_file", help="the mazes to evaluate on; by default the held-out ones")
    parser.add_argument("--curricula", nargs="+", default=CURRICULA, choices=CURRICULA)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--episodes", type=int, default=800)
    parser.add_argument("--output_dir", default="_files/maze_curricula")
    arguments, training_flags = parser.parse_known_args()
    mazes = ("--maze_file", arguments.maze_file) if arguments.maze_file else ()
    # Runs with other flags must never meet in one table.
    folder = Path(arguments.output_dir, hashlib.sha256(repr(training_flags).encode()).hexdigest()[:8])

    def solve_rates(curriculum: str, seed: int) -> dict[str, float]:
        run = ("--output_dir", folder, "--model_name", f"{curriculum}-{seed}")
        recipe = ("--game", "maze", "--curriculum", curriculum, "--seed", seed, *training_flags)
        playloop("train", *run, *recipe, "--if_output_exists", "continue")
        return playloop("eval", *run, *mazes, "--episodes", arguments.episodes)["metrics"]

    columns = [[solve_rates(name, seed) for seed in arguments.seeds] for name in arguments.curricula]

    def print_row(title: str, cells: list[str]) -> None:
        print(f"| {title} | {' | '.join(cells)} |")

    def mean(metric: str) -> list[str]:
        return [f"{np.mean([run[metric] for run in runs]):.2f}" for runs in columns]

    print_row("Maze", arguments.curricula)
    print_row("---", ["---"] * len(columns))
    for metric in columns[0][0]:
        if metric.endswith("/solved"):
            print_row(metric.removesuffix("/solved"), mean(metric))
    print_row("**Mean**", mean("solved"))
    print_row("By seed", [", ".join(f"{run['solved']:.2f}" for run in runs) for runs in columns])


if __name__ == "__main__":
    main()
