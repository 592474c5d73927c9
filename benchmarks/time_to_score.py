"""Playloop's default PPO beside Stable-Baselines3's: the score after a budget, and the time to reach a target.

pip install -r benchmarks/peers/requirements.txt '.[box2d]'
python benchmarks/time_to_score.py [GAME ...] [--seeds 0 1 2]

Run it on an idle machine. Each run has a process of its own, and is given only the game, the budget and the seed.
The target is reached when the last 100 training episodes average it, and the clock includes imports and compilation.
The final score is over the same 100 episodes for both, through each one's `predict`.
"""

import argparse
import importlib.util
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

GAMES = {
    "Pendulum-v1": (300_000, -200),
    "LunarLander-v3": (1_000_000, 230),
    "LunarLanderContinuous-v3": (1_000_000, 230),
}
_WINDOW = 100
_FIRST_EVALUATION_SEED = 10**6
_DEADLINE_SECONDS = 4 * 3600


class Race:
    """Notes when the recent episodes first average the target."""

    def __init__(self, target: float) -> None:
        self._target, self._scores, self._began = target, deque[float](maxlen=_WINDOW), time.monotonic()
        self.reached: dict[str, float | None] = {"steps_to_target": None, "seconds_to_target": None}

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def add(self, scores: Iterable[float], steps: int) -> None:
        for score in scores if self.reached["steps_to_target"] is None else ():
            self._scores.append(float(score))
            if len(self._scores) == _WINDOW and statistics.fmean(self._scores) >= self._target:
                self.reached = {"steps_to_target": steps, "seconds_to_target": self.seconds}
                return


def train_playloop(game: str, steps: int, seed: int, race: Race, folder: Path) -> Any:
    import playloop

    class Timing(playloop.Callback):
        def on_rollout(self, training: playloop.Training) -> None:
            race.add(training.scores, training.steps)

    playloop.train(
        game=game, total_steps=steps, seed=seed, callbacks=[Timing()], output_dir=folder, model_name="run"
    )
    return lambda: playloop.load(folder / "models" / "run")


def train_stable_baselines(game: str, steps: int, seed: int, race: Race, folder: Path) -> Any:
    import gymnasium
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import BaseCallback

    class Timing(BaseCallback):
        def _on_step(self) -> bool:
            race.add(
                (info["episode"]["r"] for info in self.locals["infos"] if "episode" in info),
                self.num_timesteps,
            )
            return True

    # Given only an id, it would ask for a render mode, which makes LunarLander much slower.
    agent = PPO("MlpPolicy", gymnasium.make(game), seed=seed, device="cpu").learn(steps, Timing())
    return lambda: agent


TRAINERS = {"Playloop": train_playloop, "Stable-Baselines3": train_stable_baselines}


def mean_score(agent: Any, game: str, episodes: int, deterministic: bool) -> float:
    import gymnasium

    total = 0.0
    with gymnasium.make(game) as env:
        for episode in range(episodes):
            (observation, _), ended = env.reset(seed=_FIRST_EVALUATION_SEED + episode), False
            while not ended:
                action, _ = agent.predict(observation, deterministic=deterministic)
                observation, reward, terminated, truncated, _ = env.step(action)
                total, ended = total + float(reward), terminated or truncated
    return total / episodes


def run_here(library: str, game: str, steps: int, seed: int, episodes: int) -> dict[str, Any]:
    race = Race(GAMES[game][1])
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PLAYLOOP_CACHE_DIR"] = str(Path(folder, "cache"))  # So that every run compiles.
        open_agent = TRAINERS[library](game, steps, seed, race, Path(folder))
        seconds, agent = race.seconds, open_agent()
        scores = {
            name: mean_score(agent, game, episodes, name == "likeliest") for name in ("sampled", "likeliest")
        }
    return scores | race.reached | {"seconds": seconds}


def run_apart(*job: Any) -> dict[str, Any]:
    command = [sys.executable, __file__, "--job", json.dumps(job)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=_DEADLINE_SECONDS)
    if done.returncode:
        sys.exit(f"{job[0]} failed on {job[1]}:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def summary(runs: list[dict[str, Any]]) -> list[str]:
    """Medians over the seeds, in which a run that never reached the target counts as infinitely slow."""
    medians = {
        name: statistics.median(math.inf if run[name] is None else run[name] for run in runs)
        for name in runs[0]
    }
    reached = sum(run["steps_to_target"] is not None for run in runs)
    shown = {name: f"{value:,.0f}" if math.isfinite(value) else "never" for name, value in medians.items()}
    return [*shown.values(), f"{reached} of {len(runs)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("games", nargs="*", metavar="GAME", help=f"any of {', '.join(GAMES)}; by default all")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--libraries", nargs="+", choices=list(TRAINERS), default=list(TRAINERS))
    parser.add_argument("--steps", type=int, help="in place of each game's own budget")
    parser.add_argument("--episodes", type=int, default=100, help="for the final score (100)")
    parser.add_argument("--json", action="store_true", help="end with every run as one line of JSON")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        return print(json.dumps(run_here(*json.loads(options.job))))
    if strays := [game for game in options.games if game not in GAMES]:
        parser.error(f"there is no target for {strays[0]}. Choose from: {', '.join(GAMES)}")
    if "Stable-Baselines3" in options.libraries and not importlib.util.find_spec("stable_baselines3"):
        parser.error("Stable-Baselines3 needs `pip install -r benchmarks/peers/requirements.txt`")

    from playloop.plugins.cache import processor
    from playloop.plugins.capacity import usable_cores
    from playloop.system.tables import print_table

    machine, results = f"{usable_cores()} cores of {processor()[0]}", {}
    for game in options.games or GAMES:
        steps, target = options.steps or GAMES[game][0], GAMES[game][1]
        runs = results[game] = {library: [] for library in options.libraries}
        for seed in options.seeds:  # In turns, so that a change in the machine's speed reaches both.
            for library in runs:
                runs[library].append(run_apart(library, game, steps, seed, options.episodes))
                print(f"{game}, {library}, seed {seed}: {runs[library][-1]}", file=sys.stderr, flush=True)
        print(f"\n{game}: {steps:,} steps, target {target}, medians of seeds {options.seeds}, on {machine}")
        print_table(
            [
                "",
                "sampled score",
                "likeliest score",
                "steps to target",
                "seconds to it",
                "seconds in all",
                "reached",
            ],
            ([library, *summary(own)] for library, own in runs.items()),
        )
    if options.json:
        print(json.dumps({"machine": machine, "seeds": options.seeds, "games": results}))


if __name__ == "__main__":
    main()
