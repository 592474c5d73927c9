"""Terra's steps a second on one core at 64 x 64, with observations, masks and restarts.

    python benchmarks/terra_speed.py

Actions are drawn uniformly, as they were for upstream's 217 steps a second. Compilation is timed apart.
Exits with 1 if any figure is under the target.
"""

import argparse
import os
import sys
import time

TARGET = 11_000


def measure(vehicle: str, observation: str, games: int, seconds: float) -> tuple[float, float, float]:
    """Steps for each second of wall time and of CPU time, and the seconds spent compiling."""
    import jax
    import numpy as np

    from playloop.games.terra.game import build
    from playloop.games.terra.settings import TerraSettings
    from playloop.plugins import Launch
    from playloop.plugins.jax.batch import JaxGames

    settings = TerraSettings(vehicle=vehicle, observation=observation, dataset_size=100, climb_levels=False)
    batch = JaxGames(build(Launch("earthworks", settings)), games)
    random, choices = np.random.default_rng(0), batch.spec.heads["action"].size

    def play(steps: int) -> None:
        # Each step's observations are fetched, so none of their work can be optimised away.
        for actions in random.integers(choices, size=(steps, games), dtype=np.int32):
            batch.step({"action": actions})
        jax.block_until_ready(batch.state)

    began = time.perf_counter()
    batch.start()
    play(1)
    compiled, cpu, steps = time.perf_counter(), time.process_time(), 0
    while time.perf_counter() - compiled < seconds:
        play(settings.max_steps_in_episode + 1)
        steps += games * (settings.max_steps_in_episode + 1)
    return steps / (time.perf_counter() - compiled), steps / (time.process_time() - cpu), compiled - began


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--vehicles", nargs="+", default=["tracked", "wheeled"])
    parser.add_argument("--observations", nargs="+", default=["full", "source", "centred"])
    parser.add_argument("--games", type=int, default=256)
    parser.add_argument("--seconds", type=float, default=3.0)
    options = parser.parse_args()
    os.environ["JAX_PLATFORMS"] = "cpu"
    if hasattr(os, "sched_setaffinity"):  # Before JAX is imported, which sizes its thread pool by it.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    else:
        print("This system cannot pin a process to one core. Go by the figure for CPU time.")

    print(f"{'vehicle':9}{'observation':13}{'steps/s':>10}{'per CPU second':>16}{'compile s':>11}")
    slowest = float("inf")
    for vehicle in options.vehicles:
        for observation in options.observations:
            wall, cpu, compiling = measure(vehicle, observation, options.games, options.seconds)
            print(f"{vehicle:9}{observation:13}{wall:10,.0f}{cpu:16,.0f}{compiling:11.1f}", flush=True)
            slowest = min(slowest, wall)
    return int(slowest < TARGET)


if __name__ == "__main__":
    sys.exit(main())
