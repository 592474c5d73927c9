"""--visualize: show the agent playing in a window while it trains."""

import threading
from typing import Any

from playloop.play.viewer import Viewer
from playloop.plugins.contract import HostGames
from playloop.training.callbacks import Callback, watching
from playloop.training.state import Training


class Window(Callback):
    """Shows the first game being trained on or, for a JAX game, a spare one at watching speed."""

    def on_start(self, training: Training) -> None:
        viewer = Viewer(training.config.title, training.game.spec.steps_per_second)
        self._viewer, self._copy = training.cleanup.enter_context(viewer), None
        if isinstance(training.game, HostGames):
            return
        self._copy = watching.PolicyCopy(training.parts.policy)
        frames = watching.film(*watching.spare_game(training, self._copy.policy))

        def show(done: threading.Event) -> None:
            with watching.forgiving(training):
                for frame in frames:
                    if done.is_set() or not viewer.is_open:
                        return
                    viewer.show(frame, paced=True)

        training.cleanup.enter_context(watching.in_background(show))

    def on_step(self, training: Training, *played: Any) -> None:
        self._viewer.show(watching.draw_first_game(training), paced=False)

    def on_rollout(self, training: Training) -> None:
        if self._copy:
            self._copy.refresh()
