"""What clips, the window and the stream share: ways to see the agent play without disturbing its training.

Games on the host are drawn as they are played. JAX games run inside the graph, where nothing can draw
them, so one more game is played on the host with the current weights.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

import numpy as np

from playloop.agents.actor import Actor
from playloop.models.policy import Policy
from playloop.play.players import on_host, play
from playloop.plugins.contract import HostGames
from playloop.training.state import Training

_COPY_SECONDS = 1.0
_CLOSE_SECONDS = 120.0  # The thread's game may still be compiling.


class PolicyCopy:
    """The policy for another thread to play with, since XLA locks the weights that it trains for a whole call."""

    def __init__(self, trained: Policy) -> None:
        self._trained, self.policy, self._copied = trained, trained.twin(), -np.inf
        self.refresh()

    def refresh(self) -> None:
        """Take the trained weights, at most once a second."""
        if time.monotonic() - self._copied >= _COPY_SECONDS:
            self.policy.set_weights(self._trained.get_weights())
            self._copied = time.monotonic()


def spare_game(training: Training, policy: Policy) -> tuple[HostGames, Actor]:
    """One game apart from those being trained on, and an actor for it."""
    config = training.config
    return on_host(config.build_game(1, evaluation=True), 1, config.seed), Actor(policy, 1, config.seed)


def film(games: HostGames, actor: Actor) -> Iterator[np.ndarray]:
    """A frame after each step, for as long as the game draws."""
    for _ in play(games, actor):
        if (frame := games.draw(0)) is None:
            return
        yield frame


def draw_first_game(training: Training) -> np.ndarray | None:
    """The picture of the first game being trained on. The games must run on the host."""
    assert isinstance(training.game, HostGames)
    with forgiving(training):
        return training.game.draw(0)
    return None


@contextlib.contextmanager
def forgiving(training: Training) -> Iterator[None]:
    """A fault in a game's drawing is no reason to stop learning."""
    try:
        yield
    except Exception as error:
        problem = "the game cannot be drawn, and training goes on."
        training.warn(problem, f" {type(error).__name__}: {error}")


@contextlib.contextmanager
def in_background(work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `work` on a thread. Its argument is set when the block ends, and it should then return."""
    done = threading.Event()
    thread = threading.Thread(target=work, args=(done,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(_CLOSE_SECONDS)
