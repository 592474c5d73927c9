"""--profile: trace a few rollouts for TensorBoard's Profile tab."""

import shutil
import time
from pathlib import Path

import tensorflow as tf

from playloop.plugins.errors import RunError, how_to_install
from playloop.system.environment import quiet_native_logs, say
from playloop.training.callbacks import Callback
from playloop.training.state import Training

# A trace holds every operation, so it is kept short.
_MOST_ROLLOUTS = 5
_MOST_SECONDS = 5.0


class Profile(Callback):
    """Starts its trace after the first update, when nothing is left to compile."""

    def __init__(self, charts_folder: Path) -> None:
        self._folder, self._rollouts, self._began, self._is_done = charts_folder, 0, 0.0, False

    def on_first_rollout(self, training: Training) -> None:
        training.cleanup.callback(self.on_end, training)

    def on_rollout(self, training: Training) -> None:
        has_learnt = any(tag.startswith("loss/") for tag in training.report.scalars)
        if self._is_done or training.stopped or not (has_learnt or self._rollouts):
            return
        if not self._rollouts:
            tf.profiler.experimental.start(str(self._folder))
            self._began = time.monotonic()
        elif self._rollouts == _MOST_ROLLOUTS or time.monotonic() - self._began > _MOST_SECONDS:
            return self.on_end(training)
        self._rollouts += 1

    def on_end(self, training: Training) -> None:
        if self._is_done:
            return
        self._is_done = True
        if not self._rollouts:
            return say("No trace was written, since no rollout followed the first update. Train for longer.")
        try:
            with quiet_native_logs():
                tf.profiler.experimental.stop()
        except tf.errors.OpError as error:
            raise RunError(f"Could not write the trace in {self._folder}: {error.message}") from None
        say(
            f"Traced {self._rollouts} rollouts. TensorBoard's Profile tab needs an extra. {how_to_install('profile')}"
        )


def delete_traces(charts_folder: Path) -> None:
    shutil.rmtree(charts_folder / "plugins" / "profile", ignore_errors=True)
