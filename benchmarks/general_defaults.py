"""Train Gymnasium games with no flag but --game and --total_steps, and score the final weights.

    python benchmarks/general_defaults.py --seeds 0 1 2
    python benchmarks/general_defaults.py Pendulum-v1 Taxi-v4

It prints the rows of the table in docs/defaults.md. All of them take hours.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile

import playloop

STEPS = {
    "CartPole-v1": 300_000,
    "Acrobot-v1": 300_000,
    "Taxi-v4": 300_000,
    "Pendulum-v1": 300_000,
    "MountainCar-v0": 300_000,
    "MountainCarContinuous-v0": 300_000,
    "MiniGrid-DoorKey-5x5-v0": 300_000,
    "LunarLander-v3": 1_000_000,
    "LunarLanderContinuous-v3": 1_000_000,
    "HalfCheetah-v5": 1_000_000,
    "BipedalWalker-v3": 3_000_000,
    "ALE/Pong-v5": 2_000_000,
}


def score(game: str, steps: int, seed: int, episodes: int) -> float:
    """The mean over new episodes, with sampled actions."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        playloop.train(game=f"gym:{game}", total_steps=steps, seed=seed, output_dir=folder, clip_minutes=0)
        return playloop.evaluate(output_dir=folder, episodes=episodes, seed=1000 + seed)["mean_score"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("games", nargs="*", default=list(STEPS), help="Gymnasium ids")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--steps", type=int, help="in place of each game's own budget")
    parser.add_argument("--episodes", type=int, default=32)
    arguments = parser.parse_args()
    for game in arguments.games:
        steps = arguments.steps or STEPS.get(game, 1_000_000)
        scores = [score(game, steps, seed, arguments.episodes) for seed in arguments.seeds]
        each = ", ".join(f"{one:.4g}" for one in scores)
        print(f"| {game} | {steps:,} | {statistics.median(scores):.4g} | {each} |", flush=True)


if __name__ == "__main__":
    main()
