"""Put clips of play, and the agent's own pictures, in TensorBoard."""

import itertools
import time
from typing import Any

import numpy as np

from playloop.agents.actor import Actor
from playloop.play import video
from playloop.plugins.contract import Draws, HostGames, JaxGame
from playloop.training.callbacks import Callback, watching
from playloop.training.callbacks.charts import Charts
from playloop.training.state import Training

_FRAMES = 120
_LONGEST_SIDE = 320


class Clips(Callback):
    """Charts a clip every --clip_minutes, and one at the end."""

    def __init__(self, charts: Charts, minutes: float) -> None:
        self._charts, self._seconds = charts, 60 * minutes
        self._filmed: list[np.ndarray] = []  # From games on the host, since the last clip.
        self._spare_game: tuple[HostGames, Actor] | None = None

    def on_step(self, training: Training, *played: Any) -> None:
        if len(self._filmed) < _FRAMES and (frame := watching.draw_first_game(training)) is not None:
            # Skipping pixels is nearly free, and a real-time game is waiting for its next action.
            stride = -(-max(frame.shape) // _LONGEST_SIDE)
            self._filmed.append(frame[::stride, ::stride].copy())

    def on_first_rollout(self, training: Training) -> None:
        self._last_time = time.monotonic()

    def on_rollout(self, training: Training) -> None:
        if time.monotonic() - self._last_time > self._seconds and not training.stopped:
            self._chart(training, with_clip=True)

    def on_end(self, training: Training) -> None:
        # A last clip is not worth minutes of compiling at the end of a short run.
        game = training.game
        is_costly = isinstance(game, JaxGame) and game.slow_to_compile and self._spare_game is None
        if training.stopped != "signal":
            self._chart(training, with_clip=not is_costly)

    def _chart(self, training: Training, with_clip: bool) -> None:
        tensorboard, backend = self._charts.tensorboard, training.config.selected.choice.backend
        with watching.forgiving(training):
            if with_clip and (frames := self._frames(training)):
                tensorboard.clip(
                    training.steps, f"play/{backend}", frames, training.game.spec.steps_per_second
                )
            for tag, pictures in training.parts.agent.pictures().items():
                tensorboard.clip(training.steps, tag, [video.tile(pictures, len(pictures))])
        self._last_time = time.monotonic()
        training.tracker.start_clock()

    def _frames(self, training: Training) -> list[np.ndarray]:
        """Recent play, if the game draws any."""
        if isinstance(training.game, HostGames):
            frames, self._filmed = self._filmed, []
            return frames
        if not isinstance(training.game, Draws):
            return []
        self._spare_game = self._spare_game or watching.spare_game(training, training.parts.policy)
        film = itertools.islice(watching.film(*self._spare_game), _FRAMES)
        return [video.shrink(frame, _LONGEST_SIDE) for frame in film]
