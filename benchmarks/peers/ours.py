"""Playloop's own train command, charts included."""

from typing import Any
from unittest import mock

from contestant import Turns

from playloop.config.resolution import Config
from playloop.system import environment
from playloop.training.command import train as train_command
from playloop.training.tracker import Tracker


def train(config: Config, turns: Turns) -> None:
    environment.load_tensorflow()
    from playloop.training import loop as trainer

    assemble, add = trainer.assemble, Tracker.add

    def noting_parts(*arguments: Any, **options: Any) -> Any:
        parts = assemble(*arguments, **options)
        turns.facts |= {"parameters": parts.policy.model.count_params(), **parts.compute._asdict()}
        return parts

    def taking_turns(tracker: Tracker, report: Any) -> Any:
        finished = add(tracker, report)
        turns.finished(int(report.outcomes.valid.sum()))
        return finished

    with (
        mock.patch.object(trainer, "assemble", noting_parts),
        mock.patch.object(Tracker, "add", taking_turns),
    ):
        train_command(config)
