"""One copy of StarCraft II, launched and played by pysc2 in a worker process."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from playloop.games.starcraft.maps import MINIGAMES
from playloop.games.starcraft.real import compatibility, picture
from playloop.games.starcraft.real.translation import Translator
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.tables import LOOPS_PER_SECOND, SCREEN_WIDTH
from playloop.plugins import Outcome, View
from playloop.plugins.process import SoloGame

logger = logging.getLogger(__name__)


class RealGame(SoloGame):
    """The game's process, behind the same specs as the simulator."""

    def __init__(
        self,
        index: int,
        seed: int,
        root: str,
        map_name: str,
        settings: Mapping[str, Any],
        timeout: int = 600,
        replay_dir: str | None = None,
        replay_interval: int = 1,
        version: str | None = None,
    ) -> None:
        os.environ["SC2PATH"] = root
        compatibility.prepare()
        from absl import flags
        from pysc2.env import sc2_env
        from pysc2.lib import actions

        flags.FLAGS["sc2_timeout"].value = timeout
        chosen = StarCraftSettings(**settings)
        self._index, self._map_name, self._minigame = index, map_name, MINIGAMES[map_name]
        self._replay_dir, self._replay_interval, self._episodes = replay_dir, replay_interval, 0
        self._translator, self._function_call = Translator(self._minigame, chosen), actions.FunctionCall
        self._layers = chosen.layers
        self._env = sc2_env.SC2Env(
            map_name=map_name,
            players=[sc2_env.Agent(sc2_env.Race.terran)],
            agent_interface_format=sc2_env.AgentInterfaceFormat(
                feature_dimensions=sc2_env.Dimensions(screen=chosen.resolution, minimap=chosen.resolution),
                camera_width_world_units=SCREEN_WIDTH,
                send_observation_proto=True,
            ),
            step_mul=chosen.step_mul,
            random_seed=seed,
            version=version,
        )

    def reset(self) -> View:
        self._score = 0
        view = self._look(self._env.reset()[0])
        if self._index == self._episodes == 0:
            self._warn_of_missing_layers()
        return view

    def step(self, actions: Mapping[str, int]) -> tuple[View, Outcome]:
        (moment,) = self._env.step([self._function_call(*self._translator.call(actions, self._view))])
        view = self._look(moment)
        # Not pysc2's reward, which drops whatever the first step scores.
        before, self._score = self._score, int(self._seen["score_cumulative"][0])
        if moment.last():
            self._finish_episode()
        # The game reports its time limit as an ending like any other. Its timer may be a few loops early.
        timed_out = self._loop > self._minigame.loops - LOOPS_PER_SECOND
        return view, Outcome(
            self._score - before, moment.last() and not timed_out, moment.last() and timed_out
        )

    def draw(self) -> np.ndarray:
        seconds = self._loop // LOOPS_PER_SECOND
        return picture.draw(
            self._seen, f"{self._map_name}\nScore {self._score}\nTime {seconds // 60}:{seconds % 60:02d}"
        )

    def close(self) -> None:
        self._env.close()

    def _look(self, moment: Any) -> View:
        self._seen, self._view = moment.observation, self._translator.view(moment.observation)
        self._loop = int(self._seen["game_loop"][0])
        return self._view

    def _warn_of_missing_layers(self) -> None:
        """pysc2 silently gives zeros for a layer that is newer than the game."""
        sent = self._seen["_response_observation"]().observation.feature_layer_data
        planes = {"screen": sent.renders, "minimap": sent.minimap_renders}
        missing = [
            f"{grid}/{name}"
            for grid, names in self._layers.items()
            for name in names
            if not getattr(planes[grid], name).size.x
        ]
        if missing:
            logger.warning(
                f"This StarCraft II does not send {', '.join(missing)}, so the agent sees zeros there. "
                "Train with other layers, or on a later version of the game."
            )

    def _finish_episode(self) -> None:
        self._episodes += 1
        if self._replay_dir and self._episodes % self._replay_interval == 0:
            # pysc2 adds only the time in seconds, which alone would let replays overwrite each other.
            prefix = f"{self._map_name}_game{self._index}_episode{self._episodes}"
            try:
                self._env.save_replay(self._replay_dir, prefix)
            except OSError as error:
                logger.warning(f"Cannot save a replay in {self._replay_dir}: {error.strerror}.")
