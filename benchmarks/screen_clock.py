"""Game-seconds per second under the stepped clock, and random play's score under each clock.

python benchmarks/screen_clock.py speed     # Every example, played at random and then trained.
python benchmarks/screen_clock.py scores    # Random play under both clocks. The real one takes its time.
"""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import playloop
from playloop.play.players import play, play_episodes, random_player
from playloop.plugins.screen import ScreenGames, ScreenSettings, load_game
from playloop.plugins.screen.description.game import ClockChoice

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*/*.toml"))


def windows(path: Path, clock: ClockChoice, count: int | None, seed: int) -> contextlib.closing[ScreenGames]:
    game, settings = load_game(path, "colour"), ScreenSettings(headless=True, clock=clock)
    count = count or ScreenGames(game, 1, settings).most_useful
    return contextlib.closing(ScreenGames(game, count, settings, seed, evaluation=True))


def cpu_seconds() -> dict[str, float]:
    """So far, in this process, the displays and the games."""
    seconds = {"Playloop": time.process_time(), "Xvfb": 0.0, "game": 0.0}
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            seconds["Xvfb" if child.name() == "Xvfb" else "game"] += sum(child.cpu_times()[:2])
    return seconds


def random_speed(path: Path, options: argparse.Namespace) -> str:
    """Only decisions in play count: a restart costs time and adds nothing."""
    with windows(path, "stepped", options.windows, options.seed) as games:
        turns = play(games, random_player(games.spec, options.seed))
        before, began, decisions = cpu_seconds(), time.monotonic(), 0
        while (seconds := time.monotonic() - began) < options.seconds:
            decisions += int(next(turns).outcomes.valid.sum())
        costs = [
            f"{name} {1000 * (now - before[name]) / decisions:.2f}" for name, now in cpu_seconds().items()
        ]
        speed = decisions / games.game.decisions_per_second / seconds
        return f"{speed:.1f} at random in {games.count} windows (CPU ms a decision: {', '.join(costs)})"


def training_speed(path: Path, options: argparse.Namespace) -> str:
    count = {"n_envs": options.windows} if options.windows else {}
    with tempfile.TemporaryDirectory() as folder:
        result = playloop.train(
            game=str(path),
            clock="stepped",
            output_dir=folder,
            max_minutes=options.minutes,
            seed=options.seed,
            **count,
        )
    facts = result["facts"]
    seconds = sum(facts[f"{activity}_seconds"] for activity in ("playing", "restarting", "learning"))
    return f"{facts['decisions'] / load_game(path).decisions_per_second / seconds:.1f} with learning"


def random_scores(path: Path, options: argparse.Namespace) -> str:
    means, variances, parts = [], [], []
    for clock in ("stepped", "real"):
        with windows(path, clock, options.windows, options.seed) as games:
            episodes = play_episodes(
                games, play(games, random_player(games.spec, options.seed)), options.episodes
            )
            late = games.timing()["late_decisions"]
        means.append(episodes.score.mean())
        variances.append(episodes.score.var(ddof=1) / options.episodes)
        parts.append(
            f"{clock} {means[-1]:.2f} ± {np.sqrt(variances[-1]):.2f} "
            f"({episodes.length.mean():.0f} steps long, {late:.0f} late decisions)"
        )
    gap = abs(means[0] - means[1]) / np.sqrt(sum(variances))
    return f"{', '.join(parts)}; they differ by {gap:.1f} standard errors"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=("speed", "scores"))
    parser.add_argument(
        "games", nargs="*", type=Path, default=EXAMPLES, help="game files; by default, the examples"
    )
    parser.add_argument("--windows", type=int, help="by default, as many as suit this machine")
    parser.add_argument("--seconds", type=float, default=20, help="of random play, for speed")
    parser.add_argument("--minutes", type=float, default=2, help="of training, for speed; 0 leaves it out")
    parser.add_argument("--episodes", type=int, default=40, help="under each clock, for scores")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for path in options.games:
        if options.what == "scores":
            print(f"{path.stem}: {random_scores(path, options)}", flush=True)
            continue
        print(f"{path.stem}: game-seconds per second: {random_speed(path, options)}", flush=True)
        if options.minutes:
            print(f"{path.stem}: game-seconds per second: {training_speed(path, options)}", flush=True)


if __name__ == "__main__":
    main()
