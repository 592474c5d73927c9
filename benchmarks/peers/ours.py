"""Playloop's own train command, charts included."""

from contestant import Turns

from playloop import Callback, Training
from playloop.config.resolution import Config
from playloop.training.command import train as train_command


class TakingTurns(Callback):
    """Reports each rollout to the contest, which may then hold this process until its next turn."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns

    def on_start(self, training: Training) -> None:
        self._turns.facts |= {"parameters": training.model.count_params(), **training.parts.compute._asdict()}

    def on_rollout(self, training: Training) -> None:
        self._turns.finished(int(training.report.outcomes.valid.sum()))


def train(config: Config, turns: Turns) -> None:
    train_command(config, [TakingTurns(turns)])
