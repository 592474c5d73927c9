"""While an agent with demonstrations plays a window on the desktop, let the person take over."""

from pathlib import Path
from typing import Any

from playloop.agents.imitation.settings import DemonstrationSettings
from playloop.models.timestep import first_timestep
from playloop.plugins.contract import Arrays, Step, View
from playloop.plugins.errors import UserError
from playloop.plugins.screen.runtime.bridge import ScreenGames
from playloop.training.callbacks import Callback
from playloop.training.state import Training


class OfferTakeOver(Callback):
    """Adds the person's turns to the demonstrations, and shows them to the other callbacks as they are played."""

    def __init__(self, settings: DemonstrationSettings) -> None:
        self._settings = settings

    def on_start(self, training: Training) -> None:
        game, settings, config = training.game, self._settings, training.config
        if not settings.take_over_key or config.selected.agent.settings.plays_nothing:
            return
        if not (isinstance(game, ScreenGames) and game.is_on_desktop and training.team.size == 1):
            if "take_over_key" in config.changed:
                raise UserError("--take_over_key would be ignored: it needs a game's window on your desktop.")
            return
        from playloop.demonstrating.origin import origin_of
        from playloop.demonstrating.recorder import Recorder
        from playloop.demonstrating.take_over import TakeOver

        assert settings.demonstrations
        path, self._memory = Path(settings.demonstrations), training.parts.policy.first_memory(1)
        recorder = Recorder(path, game, origin_of(config), "human", 1 / game.spec.steps_per_second)
        try:
            recorder.check(must_exist=True)
        except UserError as error:
            training.warn("you cannot take over in this run.", f" {error}")
            return

        def show(view: View, actions: Arrays, step: Step) -> bool:
            timestep = first_timestep(game.spec, view)._replace(episode_start=step.valid & False)
            not_the_agents = step._replace(valid=step.valid & False)
            return all(
                hear(timestep, self._memory, actions, not_the_agents)
                for hear in training.parts.step_listeners
            )

        training.cleanup.enter_context(TakeOver(game, settings.take_over_key, recorder, show).offered())

    def on_step(self, training: Training, *played: Any) -> None:
        self._memory = played[1]
