"""Watch the agent while it trains: clips, a window, the live stream, and evaluations on fixed levels.

Games on the host are filmed as they are played. JAX games run inside the graph, so a separate one
is played with the current weights.
"""

import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from playloop.agents.actor import Actor
from playloop.config.resolution import Config
from playloop.config.settings import WatchSettings
from playloop.models.policy import Policy
from playloop.play import video
from playloop.play.episodes import Episodes
from playloop.play.players import FIXED_LEVELS_SEED, Player, on_host, play, play_episodes
from playloop.play.viewer import Viewer
from playloop.plugins.contract import Draws, Game, HostGames
from playloop.stream.training_feed import TrainingFeed
from playloop.system.environment import say
from playloop.training.tracker import Tracker

_CLIP_FRAMES = 120
_CLIP_SIDE = 320
_COPY_SECONDS = 1.0


class Spectator:
    def __init__(self, config: Config, game: Game, policy: Policy) -> None:
        self._config, self._game, self._policy = config, game, policy
        self._settings = config.section(WatchSettings)
        self._viewer: Viewer | None = None
        self._filmed: list[np.ndarray] = []
        self._has_warned = False
        streams = config.values.get("stream")
        # XLA locks the weights that it trains for a whole call, so other threads play with a copy.
        self._watched = policy.twin() if streams or self._settings.visualize else None
        self._copy_weights()
        self._feed = (
            TrainingFeed(config, game, self._watched, self._draw) if self._watched and streams else None
        )

    def note(self, tracker: Tracker, finished: Episodes) -> None:
        """After each rollout."""
        if time.monotonic() - self._copied >= _COPY_SECONDS:
            self._copy_weights()
        if self._feed:
            self._feed.note(tracker, finished)

    def on_step(self, *played: Any) -> None:
        """After each step of games on the host, with its timestep, memory, actions and result."""
        if self._feed:
            self._feed.on_step(*played)
        filming = self._settings.clip_minutes and len(self._filmed) < _CLIP_FRAMES
        frame = self._draw() if filming or self._viewer else None
        if filming and frame is not None:
            # Striding is nearly free, and this runs between a frame and its keys.
            stride = -(-max(frame.shape) // _CLIP_SIDE)
            self._filmed.append(frame[::stride, ::stride].copy())
        if self._viewer:
            self._viewer.show(frame, paced=False)

    def clip(self) -> list[np.ndarray]:
        """Frames of recent play, if the game draws any."""
        if isinstance(self._game, HostGames):
            frames, self._filmed = self._filmed, []
            return frames
        if not isinstance(self._game, Draws):
            return []
        games, player = self._clip_game
        return [
            video.shrink(frame, _CLIP_SIDE) for frame in itertools.islice(_film(games, player), _CLIP_FRAMES)
        ]

    def evaluate(self) -> tuple[Episodes, dict[str, float]]:
        """One episode for each attempt at each fixed level, with the game's metrics."""
        games, player = self._evaluation_games
        episodes = play_episodes(games, play(games, player), games.count)
        return episodes, episodes.summary(games)

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        """Keep the window of --visualize and the stream of --stream open, if they were asked for."""
        with self._window(), self._feed.showing() if self._feed else contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def _window(self) -> Iterator[None]:
        if not self._settings.visualize:
            yield
            return
        with Viewer(self._config.title, self._game.spec.steps_per_second) as viewer:
            if isinstance(self._game, HostGames):
                self._viewer = viewer
                yield
                return
            frames = _film(*self._seat(1, self._config.values["seed"], policy=self._watched))
            done = threading.Event()

            def show() -> None:
                with self._forgiving():
                    for frame in frames:
                        if done.is_set() or not viewer.is_open:
                            return
                        viewer.show(frame, paced=True)

            thread = threading.Thread(target=show, daemon=True)
            thread.start()
            try:
                yield
            finally:
                done.set()
                thread.join(timeout=120)

    def _copy_weights(self) -> None:
        if self._watched:
            self._watched.set_weights(self._policy.get_weights())
        self._copied = time.monotonic()

    def _draw(self) -> np.ndarray | None:
        assert isinstance(self._game, HostGames)
        with self._forgiving():
            return self._game.draw(0)
        return None

    @contextlib.contextmanager
    def _forgiving(self) -> Iterator[None]:
        """A slip in a game's drawing is no reason to stop learning."""
        try:
            yield
        except Exception as error:
            if not self._has_warned:
                say(
                    f"Warning: the game cannot be drawn, and training goes on. {type(error).__name__}: {error}"
                )
            self._has_warned = True

    @functools.cached_property
    def _clip_game(self) -> tuple[HostGames, Player]:
        return self._seat(1, self._config.values["seed"])

    @functools.cached_property
    def _evaluation_games(self) -> tuple[HostGames, Player]:
        attempts = self._settings.eval_num_attempts
        return self._seat(
            self._settings.n_eval_levels * attempts,
            FIXED_LEVELS_SEED,
            attempts,
            self._settings.num_eval_steps,
        )

    def _seat(
        self,
        count: int,
        seed: int,
        repeats: int = 1,
        step_limit: int | None = None,
        policy: Policy | None = None,
    ) -> tuple[HostGames, Player]:
        games = on_host(self._config.build_game(count, evaluation=True), count, seed, repeats, step_limit)
        return games, Actor(policy or self._policy, count, seed)


def _film(games: HostGames, player: Player) -> Iterator[np.ndarray]:
    for _ in play(games, player):
        frame = games.draw(0)
        if frame is None:
            return
        yield frame
