"""The process of one contestant. It builds and compiles once, and then trains only in the turns it is given.

Usage: contestant.py MODULE ANSWER_FILE FLAG... Each line of standard input is the seconds of a turn.
"""

import contextlib
import importlib
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import Config, resolve
from playloop.system import environment


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Sizes(NamedTuple):
    games: int
    length: int  # Of a rollout.
    epochs: int
    minibatches: int

    @classmethod
    def of(cls, config: Config) -> "Sizes":
        return cls(
            *(
                config.values[name]
                for name in ("n_envs", "n_steps_per_batch", "ppo_epochs", "num_minibatches")
            )
        )

    @property
    def steps(self) -> int:
        return self.games * self.length


class Turns:
    """Call `finished` after each update, once its results exist. It blocks between turns."""

    def __init__(self, answers: Path) -> None:
        self.facts: dict[str, Any] = {}  # Sent with each answer.
        self._answers, self._allowed = answers, 0.0
        self._restart_clock()

    def _restart_clock(self) -> None:
        self._steps, self._began, self._cpu_began = 0, time.perf_counter(), time.process_time()

    @contextlib.contextmanager
    def uncounted(self) -> Iterator[None]:
        began, cpu_began = time.perf_counter(), time.process_time()
        yield
        self._began += time.perf_counter() - began
        self._cpu_began += time.process_time() - cpu_began

    def finished(self, steps: int) -> None:
        self._steps += steps
        seconds = time.perf_counter() - self._began
        if seconds < self._allowed:
            return
        answer = {"steps": self._steps, "wall": seconds, "cpu": time.process_time() - self._cpu_began}
        partial = self._answers.with_suffix(".partial")
        partial.write_text(json.dumps(answer | self.facts))
        partial.replace(self._answers)
        if not (line := sys.stdin.readline()):
            os._exit(0)
        self._allowed = float(line)
        self._restart_clock()


if __name__ == "__main__":
    module, answers, *arguments = sys.argv[1:]
    turns = Turns(Path(answers))
    environment.prepare()  # So the all-JAX PPO gets Playloop's compiler flags too.
    importlib.import_module(module).train(resolve(COMMANDS["train"], flags.from_arguments(arguments)), turns)
