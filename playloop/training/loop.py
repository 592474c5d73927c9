"""The training loop: the agent plays and learns, and the callbacks do everything else.

On several machines, every worker runs it.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

from playloop.agents.contract import PlaysOn
from playloop.plugins.contract import HostGames
from playloop.training.callbacks import Callback
from playloop.training.state import Training


def run_loop(training: Training, callbacks: Sequence[Callback], close_games: bool = True) -> None:
    """Train until a callback calls `training.stop`."""
    agent, game = training.parts.agent, training.game

    def on_step(*played: Any) -> bool:
        """Hears each step of games on the host. Returning False ends the rollout early."""
        for callback in callbacks:
            callback.on_step(training, *played)
        # Several workers stop only between rollouts, where they can agree to.
        return not training.stopped or training.team.size > 1

    training.parts.step_listeners[:] = [on_step]
    with contextlib.ExitStack() as training.cleanup:
        for callback in callbacks:
            callback.on_start(training)
        if close_games and isinstance(game, HostGames):
            training.cleanup.callback(game.close)
        if isinstance(agent, PlaysOn):
            training.cleanup.callback(agent.stop_playing)
        training.start_agent()

        report = agent.iterate(training.progress)
        for callback in callbacks:
            callback.on_first_rollout(training)
        while True:
            training.count(report)
            for callback in callbacks:
                callback.on_rollout(training)
            if training.agree_to_stop():
                break
            report = agent.iterate(training.progress)

        for callback in callbacks:
            callback.on_end(training)
