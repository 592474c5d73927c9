"""The running stream. It takes steps and episodes from any thread, and sends scenes to its outlets."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from playloop.agents.contract import Outcomes
from playloop.config.resolution import Config
from playloop.play.episodes import Episodes
from playloop.plugins.contract import Game
from playloop.stream import address, decisions
from playloop.stream.decisions import Predictor, WatchedStep
from playloop.stream.episode import EpisodeTrace
from playloop.stream.outlet import Outlet, explain
from playloop.stream.scene import CRASHED, ENDED, NOT_RESPONDING, Play, Scene, halted
from playloop.stream.scoreboard import Scoreboard
from playloop.stream.settings import Outputs
from playloop.system.environment import say
from playloop.system.files import prepare_output

_STILL_SECONDS = 2.5  # Without a step for this long, the game counts as waiting.
# A trainer counts as stuck after this long without progress, or after this many times its longest wait so far.
_STUCK_SECONDS, _STUCK_FACTOR = 300.0, 3
_CLOSE_SECONDS = 10.0
_TWITCH_KBPS = 6000


class Live:
    """Builds scenes on a thread of its own. Only closing it ever waits for a viewer, a server or a disk."""

    def __init__(self, config: Config, game: Game, board: Scoreboard, most_pictures: float) -> None:
        """It shows at most `most_pictures` a second."""
        self.player = ""
        self.predictor: Predictor | None = None
        self.playing, self.waiting = "Playing", "Waiting"  # The states that the header shows.
        self._spec, self._board, self._interval = game.spec, board, 1 / most_pictures
        self._title, self._backend = config.map_title, _backend_line(config, game)
        self._outlets: dict[str, Outlet] = {}
        self._lock, self._has_news = threading.Lock(), threading.Event()
        self._closing = threading.Event()
        self._episode = EpisodeTrace(game.spec)
        # The next step to show, with its episode, and that episode's steps and score before it.
        self._to_show: tuple[WatchedStep, EpisodeTrace, int, float] | None = None
        self._play: Play | None = None
        self._last_step_time = self._next_picture_time = -math.inf
        self._progress_time, self._longest_wait = math.inf, 0.0

    @contextlib.contextmanager
    def opened(self, settings: Outputs) -> Iterator[None]:
        sender = threading.Thread(target=self._send_scenes, name="playloop-stream", daemon=True)
        for name, (title, module, options) in _outlets(settings).items():
            try:
                self._outlets[name] = Outlet(title, f"playloop.stream.{module}", options)
            except OSError as error:
                say(f"Warning: {title} could not start: {explain(error)}. Everything else goes on.")
        sender.start()
        final_state = ENDED
        try:
            yield
        except Exception:
            final_state = CRASHED
            raise
        finally:
            self._closing.set()
            self._has_news.set()
            sender.join(_CLOSE_SECONDS)
            self._send(halted(self._scene(), final_state))
            deadline = time.monotonic() + _CLOSE_SECONDS
            for outlet in self._outlets.values():
                outlet.scenes.close()
            for outlet in self._outlets.values():
                outlet.close(deadline)

    def fact(self, outlet: str, name: str) -> Any:
        """Something that an outlet has reported, such as the page's address."""
        return self._outlets[outlet].facts.get(name) if outlet in self._outlets else None

    @property
    def is_watched(self) -> bool:
        """The first picture is always made, so that the first viewer need not wait for compiling."""
        return self._play is None or any(each.facts.get("watched") for each in self._outlets.values())

    def wants_picture(self) -> bool:
        """Whether the coming step should be shown. This limits the rate of pictures."""
        now = time.monotonic()
        if now < self._next_picture_time or not self.is_watched:
            return False
        self._next_picture_time = max(self._next_picture_time + self._interval, now + self._interval / 2)
        return True

    def step(self, outcomes: Outcomes, shown: WatchedStep | None) -> None:
        """Count a step of the watched game, which is the first of `[B]`. Give `shown` to show it too."""
        with self._lock:
            if outcomes.episode_start[0]:
                self._episode = EpisodeTrace(self._spec, previous=self._episode)
            episode = self._episode
            if shown:  # Its picture is from before this step, so its score must be too.
                self._to_show = shown, episode, episode.steps, episode.score
            if outcomes.valid[0]:
                episode.add(float(np.nan_to_num(outcomes.score[0])), outcomes.terms[0])
            self._last_step_time = time.monotonic()
        if shown:
            self._has_news.set()

    def count(self, steps: int, finished: Episodes, speed: float | None) -> None:
        """Add steps and episodes to the figures and the curve."""
        with self._lock:
            self._board.steps += steps
            self._board.speed = speed or self._board.speed
            self._board.add(finished)

    def note_progress(self) -> None:
        """For a trainer that does not play the watched game, which would play on even if the trainer hung."""
        now = time.monotonic()
        self._progress_time, self._longest_wait = now, max(self._longest_wait, now - self._progress_time)

    def _send_scenes(self) -> None:
        has_warned = False
        while True:
            try:
                self._update_play()
            except Exception as error:  # The figures are still worth showing.
                if not has_warned:
                    say(f"Warning: the stream cannot show the game: {explain(error)}")
                has_warned = True
            if self._closing.is_set():
                return
            scene = self._scene()
            self._send(halted(scene, NOT_RESPONDING) if self._is_stuck else scene)
            self._has_news.wait(0.5)
            self._has_news.clear()

    @property
    def _is_stuck(self) -> bool:
        patience = max(_STUCK_SECONDS, _STUCK_FACTOR * self._longest_wait)
        return time.monotonic() - self._progress_time > patience

    def _send(self, scene: Scene) -> None:
        for outlet in self._outlets.values():
            outlet.scenes.put(scene)

    def _update_play(self) -> None:
        with self._lock:
            to_show, self._to_show = self._to_show, None
        if to_show is None:
            return
        step, episode, steps, score = to_show
        outputs = self.predictor(step) if self.predictor else None
        with self._lock:
            if outputs:
                episode.note_values(steps, outputs.values)
            channels, earned = episode.channels, episode.earned
        self._play = Play(
            frame=step.frame,
            score=score,
            steps=steps,
            observations=decisions.observations(self._spec, step),
            heads=decisions.heads(self._spec, step, outputs, earned),
            keys=step.keys,
            channels=channels,
        )

    def _scene(self) -> Scene:
        patience = _STILL_SECONDS + 1 / self._spec.steps_per_second
        is_moving = time.monotonic() - self._last_step_time < patience
        with self._lock:
            return Scene(
                title=self._title,
                player=self.player,
                backend=self._backend,
                state=self.playing if is_moving else self.waiting if self._play else "Starting",
                is_moving=is_moving,
                figures=self._board.figures,
                curve=self._board.curve,
                play=self._play,
            )


def _backend_line(config: Config, game: Game) -> str:
    """What is being played: the backend and, for a desktop game, its clock."""
    label = config.title_with(game.facts()).removeprefix(f"{config.map_title} on ")
    return f"{config.selected.plugin.name}, {config.selected.choice.backend} backend: {label}"


def _outlets(settings: Outputs) -> dict[str, tuple[str, str, dict[str, Any]]]:
    """The title, module and options of each outlet that the settings ask for."""
    page = {"host": settings.stream_host.strip(), "port": settings.stream_port}
    outlets: dict[str, tuple[str, str, dict[str, Any]]] = {"page": ("the live page", "server", page)}
    video = {"height": settings.video_height, "fps": settings.video_fps}
    if settings.vod:
        prepare_output(Path(settings.vod))
        outlets["vod"] = ("the recording", "encoder", video | {"path": str(Path(settings.vod).absolute())})
    if url := settings.broadcast_url:
        outlets["rtmp"] = ("the broadcast", "encoder", video | {"url": url, "kbps": settings.video_kbps})
        if address.is_twitch(url) and settings.video_kbps > _TWITCH_KBPS:
            say(
                f"Warning: Twitch asks for at most {_TWITCH_KBPS:,} kbps, and may drop a stream of "
                f"{settings.video_kbps:,}. Lower --video_kbps."
            )
    return outlets
