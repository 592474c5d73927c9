"""What ten times the games costs, in time and in memory. Run it on an idle machine.

python benchmarks/scaling.py [--only beacon maze] [--factor 10] [--seconds 10]

Each job is a fast preset in float32, in a process of its own. The larger batch runs twice: with minibatches
of the same size, and with as many minibatches as before, which is what raising --n_envs alone gives.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from playloop import environment, flags
from playloop.commands import COMMANDS
from playloop.config import resolve

# Flags, games and minibatches.
JOBS = {
    "beacon": ("--map_name MoveToBeacon", 32, 4),
    "maze": ("--game maze", 128, 2),
    "craftax": ("--game craftax", 64, 4),
    "terra": ("--game terra", 128, 4),
    "isaac": ("--game isaac", 32, 2),
}


class Cost(NamedTuple):
    seconds: float  # The median for a rollout and its update.
    rollout_bytes: int
    peak_bytes: int  # Of the whole process.


def measure(arguments: str, seconds: float) -> Cost:
    environment.prepare()
    environment.load_tensorflow()
    import numpy as np
    import tensorflow as tf

    from playloop.assembly import assemble

    given = flags.from_arguments(f"{arguments} --agent_mode ppo --precision float32 --xla off".split())
    agent = assemble(resolve(COMMANDS["train"], given), None, lambda *played: True).agent
    agent.start(None)
    agent.iterate(0.0)  # Compiles.
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        began = time.perf_counter()
        agent.iterate(0.0)
        times.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    rollout = tf.nest.flatten(agent.collector.collect(np.random.default_rng(0)))
    return Cost(statistics.median(times), sum(tensor.numpy().nbytes for tensor in rollout), peak)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--factor", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=10, help="of timed updates at each size")
    options = parser.parse_args()
    factor = options.factor

    print("| Game | Games | Minibatches | Seconds an update | Rollout, MB | Process peak, MB |")
    print("|---|---|---|---|---|---|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in options.only:
            arguments, games, minibatches = JOBS[name]
            base = None
            for more_games, more_minibatches in ((1, 1), (factor, factor), (factor, 1)):
                size = games * more_games, minibatches * more_minibatches
                sized = f"{arguments} --n_envs {size[0]} --num_minibatches {size[1]}"
                cost = pool.submit(measure, sized, options.seconds).result()
                base = base or cost
                shown = (
                    f"{cost.seconds:.3f}",
                    f"{cost.rollout_bytes / 1e6:.1f}",
                    f"{cost.peak_bytes / 1e6:.0f}",
                )
                cells = [
                    f"{text} ({now / then:.2f}x)" for text, now, then in zip(shown, cost, base, strict=True)
                ]
                print(f"| {name} | {size[0]} | {size[1]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
