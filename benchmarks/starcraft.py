"""The StarCraft II simulator alone: its speed, and what random and scripted play score.

python benchmarks/starcraft.py [MAP ...] [--preset fast|reference]
"""

import argparse
import time

import numpy as np

from playloop.games.starcraft import plugin
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.simulator import Simulator
from playloop.plugins import Choice, View
from playloop.plugins.jax.batch import JaxGames
from playloop.plugins.settings import declared

GAMES = 64
# Episodes that each game plays at random and by script. The economy scripts hardly vary.
EPISODES_EACH = {"CollectMineralsAndGas": (4, 1), "BuildMarines": (4, 1), "FindAndDefeatZerglings": (4, 4)}


def random_actions(games: JaxGames, view: View, random: np.random.Generator) -> dict[str, np.ndarray]:
    actions = {name: random.integers(head.size, size=GAMES) for name, head in games.spec.heads.items()}
    legal = view.masks["function"]
    actions["function"] = (random.random(legal.shape) * legal).argmax(1)
    return {name: choice.astype(np.int32) for name, choice in actions.items()}


def measure(map_name: str, preset: str) -> None:
    values = plugin.preset(Choice(preset, map_name, "sim", "a2c"))
    settings = {name: values[name] for name in declared(StarCraftSettings) if name in values}
    games = JaxGames(Simulator(map_name, StarCraftSettings(**settings)), GAMES)
    random = np.random.default_rng(0)
    began = time.process_time()
    games.step(random_actions(games, games.start(), random))
    print(f"{map_name}, {preset}: compiled in {time.process_time() - began:.1f} CPU seconds")

    for player, episodes in zip(("random", "scripted"), EPISODES_EACH.get(map_name, (8, 8)), strict=True):
        # Each game counts the same number of episodes, so that short ones are not favoured.
        view, totals = games.start(), np.zeros((episodes + 1, GAMES))
        episode, steps, seconds = np.zeros(GAMES, int), 0, 0.0
        while episode.min() < episodes:
            actions = games.scripted() if player == "scripted" else random_actions(games, view, random)
            began = time.process_time()
            step = games.step(actions)
            seconds += time.process_time() - began
            totals[episode, np.arange(GAMES)] += step.score
            episode = np.minimum(episode + (step.terminated | step.truncated), episodes)
            view, steps = step.view, steps + GAMES
        scores = totals[:episodes]
        print(
            f"  {player}: {scores.mean():.2f} +- {scores.std():.1f} (best {scores.max():.0f}) "
            f"over {scores.size} episodes, {steps / seconds:,.0f} steps a CPU second"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="*", metavar="MAP", help="All seven by default.")
    parser.add_argument("--preset", choices=("fast", "reference"), help="Both by default.")
    flags = parser.parse_args()
    if unknown := set(flags.maps) - set(plugin.maps):
        parser.error(f"No map is called {unknown.pop()}. Choose from {', '.join(plugin.maps)}.")
    for map_name in flags.maps or plugin.maps:
        for preset in [flags.preset] if flags.preset else ("fast", "reference"):
            measure(map_name, preset)
