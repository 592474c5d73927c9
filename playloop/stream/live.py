"""The running stream: takes steps, moments and episodes from any thread, and sends scenes to its outlets."""

import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from playloop.agents.contract import Outcomes
from playloop.config.resolution import Config
from playloop.play.episodes import Episodes
from playloop.plugins.specs import GameSpec
from playloop.stream import decisions
from playloop.stream.decisions import Mind, Moment
from playloop.stream.outlet import Outlet, explain
from playloop.stream.scene import TRACE_LENGTH, Channel, Play, Scene, compact
from playloop.stream.scoreboard import Scoreboard
from playloop.stream.settings import Outputs
from playloop.system.environment import say
from playloop.system.files import prepare_output

_STILL_SECONDS = 2.5  # Without a step for this long, the game counts as waiting.
_CLOSE_SECONDS = 10.0


class Live:
    """Nothing but closing waits for a viewer, a server or a disk."""

    def __init__(self, config: Config, spec: GameSpec, board: Scoreboard, most_pictures: float) -> None:
        """It shows at most `most_pictures` a second."""
        self.player = ""
        self.mind: Mind | None = None
        self.playing, self.waiting = "Playing", "Waiting"  # The states that the header shows.
        self._selected, self._spec, self._board = config.selected, spec, board
        self._reward_matrix, self._interval = spec.reward_matrix, 1 / most_pictures
        self._outlets: dict[str, Outlet] = {}
        self._lock, self._news, self._ended = threading.Lock(), threading.Event(), False
        self._moment: Moment | None = None
        self._play: Play | None = None
        self._stepped = self._picture_due = -math.inf
        self._episode_steps, self._episode_score = self._progress = 0, 0.0
        self._unshown_reward = np.zeros(len(spec.channels))
        self._rewards, self._values = (deque[np.ndarray](maxlen=TRACE_LENGTH) for _ in range(2))

    @contextlib.contextmanager
    def opened(self, settings: Outputs) -> Iterator[None]:
        director = threading.Thread(target=self._direct, name="playloop-stream", daemon=True)
        for name, (title, module, options) in _outlets(settings).items():
            try:
                self._outlets[name] = Outlet(title, f"playloop.stream.{module}", options)
            except OSError as error:
                say(f"Warning: {title} could not start: {explain(error)}. Everything else goes on.")
        director.start()
        try:
            yield
        finally:
            self._ended = True
            self._news.set()
            director.join(_CLOSE_SECONDS)
            deadline = time.monotonic() + _CLOSE_SECONDS
            for outlet in self._outlets.values():
                outlet.scenes.close()
            for outlet in self._outlets.values():
                outlet.close(deadline)

    def fact(self, outlet: str, name: str) -> Any:
        return self._outlets[outlet].facts.get(name) if outlet in self._outlets else None

    @property
    def is_watched(self) -> bool:
        """The first picture is always made, so that the first viewer need not wait for compiling."""
        return self._play is None or any(each.facts.get("watched") for each in self._outlets.values())

    def wants_picture(self) -> bool:
        """Whether to `show` the coming step. True only as often as pictures are shown."""
        now = time.monotonic()
        if now < self._picture_due or not self.is_watched:
            return False
        self._picture_due = max(self._picture_due + self._interval, now + self._interval / 2)
        return True

    def step(self, outcomes: Outcomes, moment: Moment | None) -> None:
        """A step of the watched game, which is the first of `[B]`. With a moment, it is shown."""
        with self._lock:
            if outcomes.episode_start[0]:
                self._episode_steps, self._episode_score = 0, 0.0
            if moment:  # Its picture is from before this step.
                self._moment, self._progress = moment, (self._episode_steps, self._episode_score)
            if outcomes.valid[0]:
                self._episode_steps += 1
                self._episode_score += float(outcomes.score[0])
                if self.is_watched:  # What was earned unwatched would dwarf the rest of the chart.
                    self._unshown_reward += outcomes.terms[0] @ self._reward_matrix
            self._stepped = time.monotonic()
        if moment:
            self._news.set()

    def count(self, steps: int, finished: Episodes, speed: float | None) -> None:
        """More steps and episodes for the figures and the curve."""
        with self._lock:
            self._board.steps += steps
            self._board.speed = speed or self._board.speed
            self._board.add(finished)

    def _direct(self) -> None:
        has_warned = False
        while True:
            is_last = self._ended
            try:
                self._take_moment()
            except Exception as error:  # The figures are still worth showing.
                if not has_warned:
                    say(f"Warning: the stream cannot show the game: {explain(error)}")
                has_warned = True
            scene = self._scene(is_last)
            for outlet in self._outlets.values():
                outlet.scenes.put(scene)
            if is_last:
                return
            self._news.wait(0.5)
            self._news.clear()

    def _take_moment(self) -> None:
        with self._lock:
            moment, self._moment = self._moment, None
            if moment is None:
                return
            self._rewards.append(self._unshown_reward)
            self._unshown_reward = np.zeros_like(self._unshown_reward)
            steps, score = self._progress
        thought = self.mind(moment) if self.mind else None
        if thought:
            self._values.append(thought.values)
        rewards, values = (
            np.nan_to_num(np.reshape(trace, (-1, len(self._spec.channels))), posinf=0, neginf=0).T.tolist()
            for trace in (list(self._rewards), list(self._values))
        )
        self._play = Play(
            frame=moment.frame,
            caption=f"score {compact(score)}   step {steps:,}",
            seen=decisions.seen(self._spec, moment),
            choices=decisions.choices(self._spec, moment, thought),
            keys=moment.keys,
            channels=[
                Channel(name=name, rewards=rewards[index], values=values[index])
                for index, name in enumerate(self._spec.channels)
            ],
        )

    def _scene(self, is_last: bool) -> Scene:
        selected = self._selected
        patience = _STILL_SECONDS + 1 / self._spec.steps_per_second
        is_moving = time.monotonic() - self._stepped < patience and not is_last
        state = self.playing if is_moving else self.waiting if self._play else "Starting"
        with self._lock:
            return Scene(
                title=selected.choice.map_name,
                player=self.player,
                backend=f"{selected.plugin.name}, {selected.choice.backend} backend: {selected.backend.label}",
                state="Ended" if is_last else state,
                is_moving=is_moving,
                figures=self._board.figures,
                curve=self._board.curve,
                play=self._play,
            )


def _outlets(settings: Outputs) -> dict[str, tuple[str, str, dict[str, Any]]]:
    """Each one's title, module and options."""
    page = {"host": settings.stream_host.strip(), "port": settings.stream_port}
    outlets: dict[str, tuple[str, str, dict[str, Any]]] = {"page": ("the live page", "server", page)}
    video = {"height": settings.video_height, "fps": settings.video_fps}
    if settings.vod:
        prepare_output(Path(settings.vod))
        outlets["vod"] = ("the recording", "encoder", video | {"path": str(Path(settings.vod).absolute())})
    if url := settings.broadcast_url:
        outlets["rtmp"] = ("the broadcast", "encoder", video | {"url": url, "kbps": settings.video_kbps})
    return outlets
