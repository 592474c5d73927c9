"""What a run has done so far: its counters, its recent episodes and its speed."""

import time
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from playloop.agents.contract import Report
from playloop.play.episodes import EpisodeCounter, Episodes
from playloop.plugins.contract import Game
from playloop.plugins.specs import GameSpec
from playloop.runs.checkpoints import Checkpoint

_RECENT_EPISODES = 100


@dataclass
class Counters:
    """The totals that a checkpoint's header keeps."""

    steps: int = 0  # Valid decisions, summed over the games.
    episodes: int = 0
    rollouts: int = 0
    updates: int = 0
    evaluations: int = 0
    best_score: float | None = None  # That of best.npz.
    best_by: str = "training"  # Where that score came from: training or evaluation.
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)


class Tracker:
    """Adds up rollouts into counts, episodes and speed."""

    def __init__(self, spec: GameSpec, games: int, saved: Checkpoint | None) -> None:
        self.counters, self._kept = Counters(), Episodes.none(spec)
        self._metrics_episodes = spec.metrics_episodes
        self._episodes = EpisodeCounter(spec, games)
        # Steps and seconds of this process's rounds, by whether they included compilation.
        self._timed = {True: np.zeros(2), False: np.zeros(2)}
        self._clock = time.monotonic()
        if saved:
            names = asdict(self.counters).keys() & saved.header.keys()
            self.counters = Counters(**{name: saved.header[name] for name in names})
            arrays = saved.parts["episodes"]
            kept = Episodes(*(arrays[name] for name in Episodes._fields))
            # A game may have gained a metric since.
            if all(old.shape[1:] == new.shape[1:] for old, new in zip(kept, self._kept, strict=True)):
                self._kept = kept
            if arrays["running"].shape == self._episodes.running.shape:
                self._episodes.running = arrays["running"]

    def start_clock(self) -> None:
        """Leave the time since the last round out of the speed."""
        self._clock = time.monotonic()

    def add(self, report: Report) -> Episodes:
        """Count a round, and return the episodes that it finished."""
        finished, steps = self._episodes.add(report.outcomes), int(report.outcomes.valid.sum())
        steps += report.recorded_steps
        self._kept = self._kept.then(finished).latest(max(_RECENT_EPISODES, self._metrics_episodes))
        self.counters.steps += steps
        self.counters.episodes += len(finished.score)
        self.counters.rollouts += 1
        self.counters.updates += report.ends_update
        self._timed[report.compiled] += steps, time.monotonic() - self._clock
        self.start_clock()
        return finished

    @property
    def recent(self) -> Episodes:
        """The episodes that the score is the mean of."""
        return self._kept.latest(_RECENT_EPISODES)

    def metrics(self, game: Game) -> dict[str, float]:
        """The game's own metrics, over as many episodes as its spec asks for."""
        return self._kept.latest(self._metrics_episodes).summary(game)

    @property
    def steps_per_second(self) -> float:
        """Learning included. Compilation is not, unless the run has had no round without it."""
        steps, seconds = self._timed[False] if self.is_up_to_speed else self._timed[True]
        return float(steps / seconds) if seconds else 0.0

    @property
    def is_up_to_speed(self) -> bool:
        return bool(self._timed[False][0])

    @property
    def compile_seconds(self) -> float:
        """How much longer than usual the rounds with compilation took."""
        steps, seconds = self._timed[True]
        return float(max(0.0, seconds - steps / self.steps_per_second) if self.is_up_to_speed else seconds)

    def header(self) -> dict[str, Any]:
        return asdict(self.counters) | {"mean_score": self.recent.mean_score}

    def state(self) -> dict[str, np.ndarray]:
        return self._kept._asdict() | {"running": self._episodes.running}
