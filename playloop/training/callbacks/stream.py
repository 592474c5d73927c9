"""--stream: what a training run shows.

Games that run by the clock are shown as they are played. The others train far faster than anyone could
watch, so one more is played at watching speed by the current weights, while anyone is watching.
"""

import contextlib
import functools
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np

from playloop.agents.actor import Actor
from playloop.agents.contract import Outcomes
from playloop.play.episodes import EpisodeCounter
from playloop.play.players import on_host
from playloop.plugins.contract import HostGames, View
from playloop.plugins.errors import UserError
from playloop.runs import curve
from playloop.runs.run_folder import RunFolder
from playloop.stream.address import without_keys
from playloop.stream.decisions import Predictor, WatchedStep
from playloop.stream.live import Live
from playloop.stream.outlet import explain
from playloop.stream.scene import CurvePoint
from playloop.stream.scoreboard import Scoreboard
from playloop.stream.settings import TrainStreamSettings
from playloop.stream.watching import Speedometer, watch
from playloop.training.callbacks import Callback, watching
from playloop.training.state import Training

_MOST_PICTURES = 15  # In a second. Each takes a few milliseconds from training.


class Stream(Callback):
    """Feeds the live page, the broadcast and the recording."""

    def __init__(self, settings: TrainStreamSettings, folder: RunFolder, charts_folder: Path) -> None:
        self._settings, self._folder, self._charts_folder = settings, folder, charts_folder
        # Weights & Biases uploads the command line, which may hold a stream key.
        sys.argv[1:] = [without_keys(word, sys.argv) for word in sys.argv[1:]]

    def on_start(self, training: Training) -> None:
        config, game = training.config, training.game
        self._copy = watching.PolicyCopy(training.parts.policy)
        policy = self._copy.policy
        self._real_games = game if isinstance(game, HostGames) and game.real_time else None
        self._counter = EpisodeCounter(policy.spec, self._real_games.count if self._real_games else 0)
        self._speedometer = Speedometer()
        self._next: tuple[View | None, np.ndarray | None] = None, None  # A view, and the frame behind it.

        self._board = Scoreboard(policy.spec, training.steps, training.episodes)
        self._board.resume(self._curve_so_far(training), training.tracker.recent)
        self._live = live = Live(config, game, self._board, _MOST_PICTURES)
        live.player = f"{self._folder.name}, learning by {config.selected.choice.agent_mode.upper()}"
        live.playing, live.waiting = "Training", "Paused" if self._real_games else "Training"
        training.cleanup.enter_context(live.opened(self._settings))
        live.predictor = Predictor(policy)
        if not self._real_games:
            live.note_progress()
            play = functools.partial(self._play_spare_game, training, Actor(policy, 1, config.seed))
            training.cleanup.enter_context(watching.in_background(play))

    def on_step(self, training: Training, *played: Any) -> None:
        if not (games := self._real_games):
            return
        timestep, memory, actions, step = played
        self._live.playing = "Taken over" if getattr(games, "in_control", None) == "person" else "Training"
        (view, frame), self._next = self._next, (step.view, watching.draw_first_game(training))
        # The first view after a start or a pause was not drawn here, so the frame after it stands in.
        shown = WatchedStep(
            frame if view is timestep.view else self._next[1], timestep, memory, actions, games.keys(0)
        )
        outcomes, steps = Outcomes.of(timestep.episode_start, step), int(step.valid.sum())
        self._live.step(outcomes, shown if self._live.wants_picture() else None)
        # A rollout of these games takes minutes, which is too long for the figures to wait.
        finished = self._counter.add(Outcomes(*(field[None] for field in outcomes)))
        self._live.count(steps, finished, self._speedometer(steps))

    def on_rollout(self, training: Training) -> None:
        self._copy.refresh()
        if self._real_games:
            self._board.episodes, self._speedometer = training.episodes, Speedometer()
        else:
            self._live.note_progress()
            speed = training.tracker.steps_per_second if training.tracker.is_up_to_speed else None
            self._live.count(training.steps - self._board.steps, training.finished, speed)

    def _curve_so_far(self, training: Training) -> list[CurvePoint]:
        """The points of a run that continues. A killed run may have left more, beyond its checkpoint."""
        backend, points = training.config.selected.choice.backend, []
        with contextlib.suppress(UserError):  # The Curve callback reports a damaged file.
            points = curve.read(self._folder, self._charts_folder, backend) if training.steps else []
        episodes_before = [0, *(point.episodes for point in points)]
        return [
            (point.steps, point.score, max(point.episodes - before, 1))
            for point, before in zip(points, episodes_before, strict=False)
            if point.steps <= training.steps
        ]

    def _play_spare_game(self, training: Training, actor: Actor, done: threading.Event) -> None:
        try:
            games = on_host(
                training.config.build_game(1, evaluation=True, pictures=True), 1, training.config.seed
            )
            with contextlib.closing(games):
                turns = watch(games, actor, self._live)
                while not done.is_set():
                    next(turns) if self._live.is_watched else done.wait(0.1)
        except Exception as error:  # A fault in a game's drawing is no reason to stop learning.
            training.warn(f"the stream's own game has stopped, and training goes on. {explain(error)}")
