"""--stream: what a training run shows.

Games that run by the clock are shown as they are played. The others train far faster than anyone could
watch, so one more is played at watching speed by the current weights, while anyone is watching.
"""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from playloop.agents.actor import Actor
from playloop.agents.contract import Outcomes
from playloop.config.resolution import Config
from playloop.models.timestep import Timestep
from playloop.play.episodes import EpisodeCounter, Episodes
from playloop.play.players import on_host
from playloop.plugins.contract import Arrays, Game, HostGames, Step, View
from playloop.runs.lookup import run_name
from playloop.runs.run_folder import RunFolder
from playloop.stream.address import without_keys
from playloop.stream.decisions import Mind, Moment
from playloop.stream.live import Live
from playloop.stream.outlet import explain
from playloop.stream.scoreboard import Scoreboard
from playloop.stream.settings import TrainStreamSettings
from playloop.stream.watching import Speedometer, watch
from playloop.system.environment import say
from playloop.training.tracker import Tracker

if TYPE_CHECKING:
    from playloop.models.policy import Policy

_MOST_PICTURES = 15  # A second. Each takes a few milliseconds from training.
_CLOSE_SECONDS = 120.0  # The watched game may still be compiling.


class TrainingFeed:
    def __init__(
        self, config: Config, game: Game, policy: "Policy", draw: Callable[[], np.ndarray | None]
    ) -> None:
        """`draw` gives the picture of the first game being trained on, if those run on the host."""
        self._config, self._policy, self._draw = config, policy, draw
        self._real_games = game if isinstance(game, HostGames) and game.real_time else None
        self._board = Scoreboard(policy.spec, *_counts_so_far(config))
        self._live = live = Live(config, policy.spec, self._board, _MOST_PICTURES)
        name = config.source.name if config.source and config.continues else run_name(config.values)
        method = config.selected.choice.agent_mode.upper()
        live.player = f"{name}, learning by {method}" if name else f"Learning by {method}"
        live.playing, live.waiting = "Training", "Paused" if self._real_games else "Training"
        self._counter = EpisodeCounter(policy.spec, self._real_games.count if self._real_games else 0)
        self._speedometer = Speedometer()
        self._next: tuple[View | None, np.ndarray | None] = None, None  # A view, and the frame behind it.
        # Weights & Biases uploads the command line.
        sys.argv[1:] = [without_keys(word, sys.argv) for word in sys.argv[1:]]

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        with self._live.opened(self._config.section(TrainStreamSettings)):
            self._live.mind = Mind(self._policy)
            if self._real_games:
                yield
                return
            player, done = Actor(self._policy, 1, self._config.values["seed"]), threading.Event()
            thread = threading.Thread(target=self._play_alongside, args=(player, done), daemon=True)
            thread.start()
            try:
                yield
            finally:
                done.set()
                thread.join(_CLOSE_SECONDS)

    def on_step(self, timestep: Timestep, memory: np.ndarray, actions: Arrays, step: Step) -> None:
        """After each step of games on the host, with what its actions were chosen from."""
        if not (games := self._real_games):
            return
        (view, frame), self._next = self._next, (step.view, self._draw())
        # The first view after a start or a pause was not drawn here, so the frame after it stands in.
        moment = Moment(
            frame if view is timestep.view else self._next[1], timestep, memory, actions, games.keys(0)
        )
        outcomes, steps = Outcomes.of(timestep.episode_start, step), int(step.valid.sum())
        self._live.step(outcomes, moment if self._live.wants_picture() else None)
        # A rollout of these games takes minutes, which is too long for the figures to wait.
        finished = self._counter.add(Outcomes(*(field[None] for field in outcomes)))
        self._live.count(steps, finished, self._speedometer(steps))

    def note(self, tracker: Tracker, finished: Episodes) -> None:
        """After each rollout."""
        if self._real_games:
            self._board.episodes, self._speedometer = tracker.counters.episodes, Speedometer()
        else:
            speed = tracker.steps_per_second if tracker.is_up_to_speed else None
            self._live.count(tracker.counters.steps - self._board.steps, finished, speed)

    def _play_alongside(self, player: Actor, done: threading.Event) -> None:
        try:
            games = on_host(
                self._config.build_game(1, evaluation=True, pictures=True), 1, self._config.values["seed"]
            )
            with contextlib.closing(games):
                turns = watch(games, player, self._live)
                while not done.is_set():
                    next(turns) if self._live.is_watched else done.wait(0.1)
        except Exception as error:  # A slip in a game's drawing is no reason to stop learning.
            say(f"Warning: the stream's own game has stopped, and training goes on. {explain(error)}")


def _counts_so_far(config: Config) -> tuple[int, int]:
    """A run's steps and episodes before this start."""
    if not (config.source and config.continues and (run := RunFolder(config.source.path)).saved_steps()):
        return 0, 0
    header = run.load(parts=()).header
    return header["steps"], header["episodes"]
