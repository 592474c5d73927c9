"""The StarCraft II simulator alone: its speed, and what random and scripted play score.

python benchmarks/starcraft.py
"""

import time

import numpy as np

from playloop.games.starcraft import plugin
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.simulator import Simulator
from playloop.plugins import Choice, View
from playloop.plugins.jax_batch import JaxGames
from playloop.plugins.settings import declared

GAMES = 64
EPISODES_EACH = 8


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

    for player in ("random", "scripted"):
        view, scores = games.start(), np.zeros((EPISODES_EACH, GAMES))
        episode, steps, seconds = 0, 0, 0.0
        while episode < EPISODES_EACH:
            actions = games.scripted() if player == "scripted" else random_actions(games, view, random)
            began = time.process_time()
            step = games.step(actions)
            seconds += time.process_time() - began
            scores[episode] += step.score
            view, episode, steps = step.view, episode + step.truncated.all(), steps + GAMES
        print(
            f"  {player}: {scores.mean():.1f} +- {scores.std():.1f} (best {scores.max():.0f}) "
            f"over {scores.size} episodes, {steps / seconds:,.0f} steps a CPU second"
        )


if __name__ == "__main__":
    for map_name in plugin.maps:
        for preset in ("fast", "reference"):
            measure(map_name, preset)
