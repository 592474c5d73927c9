"""Trace a few rounds of training for TensorBoard's Profile tab."""

import shutil
import time
from pathlib import Path

import tensorflow as tf

from playloop.plugins.errors import RunError, how_to_install
from playloop.system.environment import quiet_native_logs, say

# A trace holds every operation, so it is kept short.
_MOST_ROUNDS = 5
_MOST_SECONDS = 5.0


class Profiler:
    """Call `before_round` between rounds, and `close` at the end."""

    def __init__(self, summaries: Path) -> None:
        self._summaries, self._rounds, self._began, self._is_done = summaries, 0, 0.0, False

    def before_round(self, has_learnt: bool) -> None:
        """The trace starts after the first update, when nothing is left to compile."""
        if self._is_done or not (has_learnt or self._rounds):
            return
        if not self._rounds:
            tf.profiler.experimental.start(str(self._summaries))
            self._began = time.monotonic()
        elif self._rounds == _MOST_ROUNDS or time.monotonic() - self._began > _MOST_SECONDS:
            return self.close()
        self._rounds += 1

    def close(self) -> None:
        if self._is_done:
            return
        self._is_done = True
        if not self._rounds:
            return say("No trace was written, since no rollout followed the first update. Train for longer.")
        try:
            with quiet_native_logs():
                tf.profiler.experimental.stop()
        except tf.errors.OpError as error:
            raise RunError(f"Could not write the trace in {self._summaries}: {error.message}") from None
        say(
            f"Traced {self._rounds} rollouts. TensorBoard's Profile tab needs an extra. {how_to_install('profile')}"
        )


def delete_traces(summaries: Path) -> None:
    shutil.rmtree(summaries / "plugins" / "profile", ignore_errors=True)
