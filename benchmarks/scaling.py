"""What ten times the games costs, in time and in memory. Run it on an idle machine.

python benchmarks/scaling.py [--only beacon maze] [--factor 10] [--rounds 7]

Each job is a fast preset in float32. The larger batch runs twice: with minibatches of the same size, and with
as many minibatches as before, which is what raising --n_envs alone gives. The three sizes each have a process,
and take turns of equal steps, so that a change in the machine's speed reaches them all.
"""

import argparse
import contextlib
import functools
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.system import environment

# Flags, games and minibatches.
JOBS = {
    "beacon": ("--map_name MoveToBeacon", 32, 4),
    "maze": ("--game maze", 128, 2),
    "craftax": ("--game craftax", 64, 4),
    "terra": ("--game terra", 128, 4),
    "isaac": ("--game isaac --network centred", 32, 2),
}
_DEADLINE_SECONDS = 1800


@functools.cache
def compiled_agent(arguments: str) -> Any:
    environment.prepare()
    environment.load_tensorflow()
    from playloop.training.build import assemble

    given = flags.from_arguments(f"{arguments} --agent_mode ppo --precision float32 --xla off".split())
    agent = assemble(resolve(COMMANDS["train"], given)).agent
    agent.start(None)
    agent.iterate(0.0)
    return agent


def seconds_an_update(arguments: str, updates: int) -> float:
    """With its rollout."""
    agent = compiled_agent(arguments)
    began = time.perf_counter()
    for _ in range(updates):
        agent.iterate(0.0)
    return (time.perf_counter() - began) / updates


def megabytes(arguments: str) -> tuple[float, float]:
    """Of a rollout, and of the whole process at its peak."""
    agent = compiled_agent(arguments)
    import tensorflow as tf

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    rollout = tf.nest.flatten(agent.collector.collect(np.random.default_rng(0)))
    return sum(tensor.numpy().nbytes for tensor in rollout) / 1e6, peak / 1e6


def compare(name: str, factor: int, rounds: int) -> None:
    arguments, games, minibatches = JOBS[name]
    sizes = [(games, minibatches), (games * factor, minibatches * factor), (games * factor, minibatches)]
    with contextlib.ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        processes = {size: stack.enter_context(ProcessPoolExecutor(1, spawn)) for size in sizes}

        def ask(size: tuple[int, int], function: Callable[..., Any], *rest: Any) -> Any:
            sized = f"{arguments} --n_envs {size[0]} --num_minibatches {size[1]}"
            return processes[size].submit(function, sized, *rest).result(_DEADLINE_SECONDS)

        seconds: dict[tuple[int, int], list[float]] = {size: [] for size in sizes}
        for index in range(rounds):
            for size in sizes[:: -1 if index % 2 else 1]:
                seconds[size].append(ask(size, seconds_an_update, games * factor // size[0]))
        memory = {size: ask(size, megabytes) for size in sizes}

    for size in sizes:
        ratios = np.divide(seconds[size], seconds[sizes[0]])
        rollout, peak = memory[size]
        cells = [
            f"{statistics.median(seconds[size]):.3f}",
            f"{np.median(ratios):.1f} ({ratios.min():.1f} to {ratios.max():.1f})",
            f"{rollout:.1f} ({rollout / memory[sizes[0]][0]:.1f}x)",
            f"{peak:.0f}",
        ]
        print(f"| {name} | {size[0]} | {size[1]} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--factor", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=7, help="turns for each size")
    options = parser.parse_args()
    if options.factor < 2 or options.rounds < 1:
        parser.error("--factor must be at least 2, and --rounds at least 1")

    print("| Game | Games | Minibatches | Seconds an update | Ratio | Rollout, MB | Process peak, MB |")
    print("|---|---|---|---|---|---|---|")
    for name in options.only:
        compare(name, options.factor, options.rounds)


if __name__ == "__main__":
    main()
