"""Play one game at watching speed, for the stream."""

import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from playloop.agents.actor import Actor
from playloop.models.timestep import Timestep
from playloop.play.players import Player, Turn, play
from playloop.plugins.contract import Arrays, HostGames
from playloop.stream.decisions import WatchedStep
from playloop.stream.live import Live


def watch(games: HostGames, player: Player, live: Live) -> Iterator[Turn]:
    """Endless turns, each passed to `live`. Games that run by the clock keep their own pace."""
    inputs: tuple[Timestep, np.ndarray | None]  # The timestep and memory behind the latest actions.

    def choose(timestep: Timestep) -> Arrays:
        nonlocal inputs
        inputs = timestep, player.memory if isinstance(player, Actor) else None
        return player(timestep)

    turns, due = play(games, choose), time.monotonic()
    while True:
        is_shown = live.wants_picture()
        frame = games.draw(0) if is_shown else None
        turn = next(turns)
        if not games.real_time:
            # It never hurries after a slow step, since that would look like a jump.
            due = max(due + 1 / games.spec.steps_per_second, time.monotonic())
            time.sleep(max(0.0, due - time.monotonic()))
        shown = WatchedStep(frame, *inputs, turn.actions, games.keys(0)) if is_shown else None
        live.step(turn.outcomes, shown)
        yield turn


class Speedometer:
    """Steps a second, over the latest calls."""

    def __init__(self) -> None:
        self._calls = deque[tuple[float, int]](maxlen=64)

    def __call__(self, steps: int) -> float | None:
        self._calls.append((time.monotonic(), steps))
        (began, uncounted), (now, _) = self._calls[0], self._calls[-1]
        return (sum(count for _, count in self._calls) - uncounted) / (now - began) if now > began else None
