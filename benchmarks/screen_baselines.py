"""What each example game scores with no skill: at random, and with the best action held throughout.

python benchmarks/screen_baselines.py [GAME.toml ...]

Constant actions are first tried for a few episodes each. The best is then scored on new episodes, so that
luck in the trial does not flatter it.
"""

import argparse
from collections.abc import Callable
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np

from playloop.plugins.screen import Buttons, ScreenGames, ScreenSettings, load_game

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*/*.toml"))
Choices = tuple[int, ...]  # One for each head.


def scores(games: ScreenGames, choose: Callable[[], Choices], episodes: int) -> np.ndarray:
    """The scores of that many whole episodes in one window. A cut episode is played again, a few times at most."""
    finished, score = [], 0.0
    for _ in range(2 * episodes + 3):
        while True:
            step = games.step(dict(zip(games.game.heads, np.array(choose())[:, None], strict=True)))
            score += step.score[0]
            if step.terminated[0] or step.truncated[0]:
                break
        finished += [score] if step.valid[0] else []
        score = 0.0
        if len(finished) == episodes:
            return np.array(finished)
    raise SystemExit("Most episodes are cut. Check the game file with `playloop capture --report`.")


def summary(values: np.ndarray) -> str:
    return f"{values.mean():.1f} ± {values.std(ddof=1) / np.sqrt(len(values)):.1f}"


def baselines(path: Path, options: argparse.Namespace) -> str:
    game, random = load_game(path), np.random.default_rng(options.seed)
    sizes = [head.size for head in game.heads.values()]
    actions = list(product(*map(range, sizes)))
    tried = [actions[index] for index in random.permutation(len(actions))[: options.actions]]
    settings = ScreenSettings(headless=True, clock=options.clock)
    with closing(ScreenGames(game, 1, settings, options.seed, evaluation=True)) as games:
        games.start()
        chance = scores(games, lambda: tuple(random.integers(sizes)), options.episodes)
        best = max(tried, key=lambda action: scores(games, lambda: action, options.trials).mean())
        constant = scores(games, lambda: best, options.episodes)
        failures = games.timing()["failed_restarts"]
    names = [
        list(head.actions)[choice] if isinstance(head, Buttons) else f"cell {choice}"
        for head, choice in zip(game.heads.values(), best, strict=True)
    ]
    return (
        f"random {summary(chance)}; best of {len(tried)} out of {len(actions)} constant actions "
        f"({', '.join(names)}) {summary(constant)}; {options.clock} clock, {failures} failed restarts"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "games", nargs="*", type=Path, default=EXAMPLES, help="game files; by default, the examples"
    )
    parser.add_argument("--episodes", type=int, default=20, help="for each score")
    parser.add_argument(
        "--trials", type=int, default=3, help="episodes for each constant action that is tried"
    )
    parser.add_argument("--actions", type=int, default=16, help="the most to try; of more, a random sample")
    parser.add_argument("--clock", choices=("stepped", "real"), default="stepped")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for path in options.games:
        print(f"{path.stem}: {baselines(path, options)}", flush=True)


if __name__ == "__main__":
    main()
