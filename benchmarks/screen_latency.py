"""Frame-to-key latency and dropped frames while each preset's network plays Bogwick's window.

    python benchmarks/screen_latency.py

Latency runs from the start of a frame's capture until the keys chosen from it have been sent. The last
line is the input delay seen in the game's own pixels, which the simulator's --input_delay stands for.
Needs Xvfb. Exits with 1 if `fast` is over its latency target or `reference` misses its pace.
"""

import argparse
import contextlib
import itertools
import sys

import numpy as np

from playloop.agents.actor import Actor
from playloop.games.isaac import layout, plugin, screen
from playloop.games.isaac.fight import rules
from playloop.models.settings import NetworkSettings
from playloop.play import players
from playloop.plugins import Choice
from playloop.plugins.screen import ScreenSettings
from playloop.plugins.screen.runtime.bridge import ScreenGames
from playloop.plugins.settings import declared
from playloop.system import environment

TARGET_P95_MS = 25.0
MOST_LATE_SHARE = 0.01
_WAX = 240  # Only the unhurt hero is this bright in every channel.


def windows(count: int) -> contextlib.closing[ScreenGames]:
    return contextlib.closing(
        ScreenGames(screen.bogwick(), count, ScreenSettings(headless=True, clock="real"))
    )


def measure(preset: str, count: int, decisions: int) -> dict[str, float]:
    """The weights are untrained, which costs the same time as trained ones."""
    environment.load_tensorflow()
    from playloop.models.policy import Policy

    values = plugin.preset(Choice(preset, plugin.maps[0], "window", "ppo"))
    network = NetworkSettings(**{name: values[name] for name in declared(NetworkSettings) if name in values})
    with windows(count) as games:
        player = Actor(Policy(games.spec, network), count, seed=0)
        for _ in itertools.islice(players.play(games, player), decisions):
            pass
        return games.timing()


def input_delay(trials: int) -> float:
    """Ticks lost in a decision: set off from rest, and see how many ticks' walk the next frame shows."""
    fight = start = rules.new_fight(np, 0)
    right, still = np.array([1, 0]), np.zeros(2, int)
    walks = [start, *(fight := rules.tick(np, fight, right, still) for _ in range(5))]
    distances = np.array([each.hero.position[0] - start.hero.position[0] for each in walks]) / rules.PIXEL
    ways, ticks = itertools.cycle([("left",), ("right",)]), list[int]()

    def hero_after(move: tuple[str, ...]) -> float:
        step = games.step({"move": [layout.MOVES.index(move)], "attack": [layout.ATTACKS.index(())]})
        _, columns = np.nonzero(games.draw(0).min(-1) >= _WAX)
        return columns.min() if columns.size and step.valid[0] and not step.terminated[0] else np.nan

    with windows(1) as games:
        games.start()
        for _ in range(4 * trials):
            *_, at_rest = (hero_after(()) for _ in range(4))
            walked = abs(hero_after(next(ways)) - at_rest)
            if walked < distances[-1]:
                ticks.append(int(abs(distances - walked).argmin()))
            if len(ticks) == trials:
                break
    return layout.TICKS_PER_SECOND / layout.DECISIONS_PER_SECOND - float(np.mean(ticks))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--windows", type=int, default=1)
    parser.add_argument("--decisions", type=int, default=240, help="For each preset.")
    parser.add_argument("--delay_trials", type=int, default=30, help="0 leaves the input delay out.")
    arguments = parser.parse_args()

    environment.prepare()
    results = {}
    for preset in ("fast", "reference"):
        results[preset] = timing = measure(preset, arguments.windows, arguments.decisions)
        print(
            f"{preset}: latency {timing['latency_median_ms']:.1f} ms median, "
            f"{timing['latency_p95_ms']:.1f} ms 95th percentile; "
            f"{timing['late_decisions']} of {timing['decisions']} decisions late; "
            f"{timing['dropped_frames']} frames dropped and {timing['frames']} captured"
        )
    if arguments.delay_trials:
        print(f"input delay: {input_delay(arguments.delay_trials):.2f} ticks on average")
    late_share = results["reference"]["late_decisions"] / results["reference"]["decisions"]
    return int(results["fast"]["latency_p95_ms"] >= TARGET_P95_MS or late_share > MOST_LATE_SHARE)


if __name__ == "__main__":
    sys.exit(main())
