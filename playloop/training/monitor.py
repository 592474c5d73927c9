"""Report a run as it goes: the progress bar, the charts, clips and periodic evaluations."""

import time
from collections import defaultdict

import numpy as np

from playloop.agents.contract import Agent, Report
from playloop.config.resolution import Config
from playloop.config.settings import WatchSettings
from playloop.play import video
from playloop.play.episodes import Episodes
from playloop.plugins.contract import Game, JaxGame, conditions
from playloop.plugins.specs import GameSpec
from playloop.system.environment import say
from playloop.system.progress import ProgressBar, duration
from playloop.training.charts import Charts
from playloop.training.observer import Spectator
from playloop.training.stopping import Stopper
from playloop.training.tracker import Tracker


class Monitor:
    def __init__(
        self,
        config: Config,
        game: Game,
        spec: GameSpec,
        tracker: Tracker,
        charts: Charts,
        spectator: Spectator,
    ) -> None:
        self._settings, self._backend = config.section(WatchSettings), config.selected.choice.backend
        self._game, self._spec, self._tracker, self._charts, self._spectator = (
            game,
            spec,
            tracker,
            charts,
            spectator,
        )
        # What has happened since the charts' last point.
        self._episodes: list[Episodes] = []
        self._scalars: dict[str, list[float]] = defaultdict(list)
        self._warned: set[str] = set()
        self._last_clip = time.monotonic()
        self._has_clip = False

    def note(self, report: Report, finished: Episodes, agent: Agent) -> None:
        counters, settings = self._tracker.counters, self._settings
        self._episodes.append(finished)
        self._spectator.note(self._tracker, finished)
        for tag, value in report.scalars.items():
            self._scalars[tag].append(value)
        if counters.rollouts % settings.scalar_summary_freq == 0:
            self._chart_scalars()
        if (counters.rollouts - 1) % settings.all_summary_freq == 0:
            self._charts.histograms(counters.steps, report.histograms)
        for warning in report.warnings:
            self._warn(warning)
        if settings.clip_minutes and time.monotonic() - self._last_clip > 60 * settings.clip_minutes:
            self._chart_pictures(agent)

    def evaluate_if_due(self, report: Report) -> int | None:
        """Returns the evaluation's index, from 0, if there was one."""
        counters, every = self._tracker.counters, self._settings.eval_freq
        if not (every and report.ends_update and counters.updates % every == 0):
            return None
        episodes, metrics = self._spectator.evaluate()
        scalars = {
            f"score/{self._backend}": episodes.score.mean(),
            "length": episodes.length.mean(),
        } | metrics
        self._charts.scalars(counters.steps, {f"eval/{tag}": value for tag, value in scalars.items()})
        counters.evaluations += 1
        self._tracker.start_clock()
        return counters.evaluations - 1

    def show(self, bar: ProgressBar, stopper: Stopper) -> None:
        tracker = self._tracker
        steps, score = tracker.counters.steps, tracker.recent.mean_score
        parts = [f"{steps:,} steps", f"score {'-' if score is None else f'{score:.2f}'} ({self._backend})"]
        if tracker.is_up_to_speed:
            parts.append(f"{tracker.steps_per_second:,.0f} steps/s")
            if (left := stopper.seconds_left(steps, tracker.steps_per_second)) is not None:
                parts.append(f"{duration(left)} left")
        bar.show(" | ".join(parts), stopper.share_done(steps))

    def finish(self, agent: Agent, hurried: bool) -> None:
        self._chart_scalars()
        if self._settings.clip_minutes and not hurried:
            # A last clip is not worth minutes of compiling at the end of a short run.
            costly = isinstance(self._game, JaxGame) and self._game.slow_to_compile and not self._has_clip
            self._chart_pictures(agent, with_clip=not costly)

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            say(f"Warning: {warning}")
            self._warned.add(warning)

    def _chart_scalars(self) -> None:
        if not self._episodes:
            return
        counters, episodes = self._tracker.counters, Episodes.then(*self._episodes)
        scalars = {tag: float(np.mean(values)) for tag, values in self._scalars.items()}
        scalars |= {"count/episodes": counters.episodes, "count/updates": counters.updates}
        if self._tracker.is_up_to_speed:
            scalars["speed/steps_per_second"] = self._tracker.steps_per_second
        if len(episodes.score):
            scalars |= {
                f"score/{self._backend}": episodes.score.mean(),
                "episode/length": episodes.length.mean(),
            }
            for name, word in conditions(self._game).items():
                scalars[f"score/{word}_{name}"] = episodes.score.mean()
            for total, (name, term) in zip(episodes.terms.mean(0), self._spec.terms.items(), strict=True):
                scalars[f"reward/{name}"] = term.weight * total
            scalars |= {f"metrics/{name}": value for name, value in self._tracker.metrics(self._game).items()}
        self._charts.scalars(counters.steps, scalars)
        self._episodes.clear()
        self._scalars.clear()

    def _chart_pictures(self, agent: Agent, with_clip: bool = True) -> None:
        steps = self._tracker.counters.steps
        try:
            if with_clip and (frames := self._spectator.clip()):
                self._charts.clip(steps, f"play/{self._backend}", frames, self._spec.steps_per_second)
            for tag, pictures in agent.pictures().items():
                self._charts.clip(steps, tag, [video.tile(pictures, len(pictures))])
        except Exception as error:  # A slip in a game's drawing is no reason to stop learning.
            self._warn(f"No pictures for the charts, since drawing failed: {error}")
        self._last_clip, self._has_clip = time.monotonic(), True
        self._tracker.start_clock()
