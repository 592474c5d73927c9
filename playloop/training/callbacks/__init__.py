"""What happens around the agent's learning. Each file here holds the callbacks for one job."""

from typing import Any

from playloop.training.state import Training


class Callback:
    """Hears from the training loop. Override any of `on_start`, `on_rollout` and `on_end`.

    class StopAtTen(playloop.Callback):
        def on_rollout(self, training):
            if (training.scores >= 10).any():
                training.stop()
    """

    def on_start(self, training: Training) -> None:
        """Called before the first rollout."""

    def on_rollout(self, training: Training) -> None:
        """Called after each rollout, and the learning from it."""

    def on_end(self, training: Training) -> None:
        """Called once training has stopped, unless it failed."""

    # The next two are for Playloop's own callbacks.

    def on_first_rollout(self, training: Training) -> None:
        """Called when the first rollout has worked, before it is counted.

        The run's files are first touched here, so that neither a faulty game nor an early Ctrl-C
        overwrites anything.
        """

    def on_step(self, training: Training, *played: Any) -> None:
        """Called after each step of games on the host, with its timestep, memory, actions and result."""
