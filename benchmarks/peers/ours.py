"""Playloop's own train command, charts included."""

from typing import Any
from unittest import mock

from contestant import Turns

from playloop import environment
from playloop.config import Config
from playloop.ledger import Ledger
from playloop.training import train as train_command


def train(config: Config, turns: Turns) -> None:
    environment.load_tensorflow()
    from playloop import trainer

    assemble, add = trainer.assemble, Ledger.add

    def noting_parts(*arguments: Any, **options: Any) -> Any:
        parts = assemble(*arguments, **options)
        turns.facts |= {"parameters": parts.policy.model.count_params(), **parts.compute._asdict()}
        return parts

    def taking_turns(ledger: Ledger, report: Any) -> Any:
        finished = add(ledger, report)
        turns.finished(int(report.outcomes.valid.sum()))
        return finished

    with mock.patch.object(trainer, "assemble", noting_parts), mock.patch.object(Ledger, "add", taking_turns):
        train_command(config)
