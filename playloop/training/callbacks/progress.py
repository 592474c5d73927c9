"""Tell the user how training is going."""

import math
import shlex
from pathlib import Path

from playloop.plugins.contract import JaxGame
from playloop.system.deadline import Deadline
from playloop.system.environment import say
from playloop.system.progress import ProgressBar, duration
from playloop.training.callbacks import Callback
from playloop.training.state import Training


class Progress(Callback):
    """Says what is being trained, and then shows a bar with the steps, the score and the time left."""

    def __init__(self, deadline: Deadline, charts_folder: Path) -> None:
        self._deadline, self._charts_folder = deadline, charts_folder
        self._held_out_loss: float | None = None

    def on_start(self, training: Training) -> None:
        parts, game = training.parts, training.game
        say(f"{training.model.count_params():,} weights in {parts.compute}, on {parts.devices.description}.")
        charts = f"Charts: tensorboard --logdir {shlex.quote(str(self._charts_folder.parent))}"
        say(charts if training.team.is_chief else "The chief reports progress and saves.")
        if isinstance(game, JaxGame):
            say("Compiling the game. This can take minutes." if game.slow_to_compile else "Compiling.")
        self._bar = training.cleanup.enter_context(ProgressBar())

    def on_rollout(self, training: Training) -> None:
        if training.stopped or not training.team.is_chief:
            return
        steps, budget, tracker = training.steps, training.parts.budget, training.tracker
        score = "-" if training.mean_score is None else f"{training.mean_score:.2f}"
        words = [f"{steps:,} steps", f"score {score} ({training.config.selected.choice.backend})"]
        if training.report.recorded_steps:  # No game is played, and cloning ends when it stops improving.
            self._held_out_loss = training.scalars.get("loss/held_out", self._held_out_loss)
            loss = "-" if self._held_out_loss is None else f"{self._held_out_loss:.3f}"
            return self._bar.show(f"{steps:,} recorded steps | held-out loss {loss}", None)
        if tracker.is_up_to_speed:
            words.append(f"{tracker.steps_per_second:,.0f} steps/s")
            by_steps = (budget - steps) / tracker.steps_per_second if budget else math.inf
            if math.isfinite(left := min(by_steps, self._deadline.seconds_left)):
                words.append(f"{duration(left)} left")
        shares = [share for share in (budget and steps / budget, self._deadline.share) if share is not None]
        self._bar.show(" | ".join(words), max(shares, default=None))
