"""Behaviour cloning (Pomerleau 1989): learn to act as the demonstrations did, without playing.

The loss is in `losses.py` and the loop in `cloner.py`, since the on-policy agents clone with them too.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from playloop.agents.contract import Agent, Report, SavedState, Setup
from playloop.agents.imitation.settings import (
    CLONING_RATE,
    CLONING_STEPS,
    FINAL_CLONING_SHARE,
    CloningSettings,
)
from playloop.agents.settings import AgentSettings
from playloop.plugins.contract import Game
from playloop.plugins.errors import UserError
from playloop.plugins.settings import declared, setting
from playloop.plugins.specs import GameSpec

_BUDGETS = {"total_steps", "num_updates", "K_batches"}
_ROUND = 4096  # Recorded steps between reports.


@dataclass(frozen=True, kw_only=True)
class CloneSettings(CloningSettings, AgentSettings):
    """Cloning alone. A step of the budget is one recorded step learnt from."""

    plays_nothing: ClassVar[bool] = True
    updates_statistics: ClassVar[bool] = True
    # A game's preset has a network that suits it, but its step size and budget are for learning from rewards.
    borrows_tuning: ClassVar[bool] = False

    discount: float = setting(0.99, "Unused, since cloning reads no rewards.", needs="agent_mode!=clone")

    @classmethod
    def defaults_for(cls, game: Game, chosen: Mapping[str, Any]) -> dict[str, Any]:
        # The critic learns nothing here, but a run that starts from these weights inherits its kind.
        return {
            "learning_rate": CLONING_RATE,
            "learning_rate_schedule": "linear" if chosen.keys() & _BUDGETS else "constant",
            "final_learning_rate_share": FINAL_CLONING_SHARE,
            "total_steps": CLONING_STEPS,
            "normalize_returns": True,
            "n_steps_per_batch": max(1, _ROUND // chosen["n_envs"]),
        }

    @classmethod
    def without_tuning(cls, preset: Mapping[str, Any]) -> dict[str, Any]:
        tuned = declared(AgentSettings).keys() | _BUDGETS
        return {name: value for name, value in preset.items() if name not in tuned}

    def steps_per_gradient(self, n_envs: int) -> int:
        return self.clone_batch_size

    def check_spec(self, spec: GameSpec) -> None:
        self.check_cloned_heads(spec)

    def check_run(self, game: Game, n_envs: int, budget: int | None) -> None:
        if not self.demonstrations:
            raise UserError("Cloning needs --demonstrations PATH. Record some with `playloop demonstrate`.")

    @property
    def how_to_shrink_gradients(self) -> str:
        return "Lower --clone_batch_size."


class CloneAgent:
    """Learns from one rollout's worth of recorded steps in each round, and never starts the games."""

    def __init__(self, setup: Setup, settings: CloneSettings) -> None:
        # These load TensorFlow, which checking the flags above must not wait for.
        from playloop.agents.imitation.cloner import Cloner
        from playloop.agents.imitation.demonstrations import Demonstrations

        assert settings.demonstrations
        self._demonstrations = Demonstrations(settings.demonstrations, setup.game, needs_rewards=False)
        self._cloner, self._round = Cloner(setup, settings, settings), settings.steps_per_update(setup.n_envs)

    def start(self, saved: SavedState | None) -> bool:
        self._cloner.start(self._demonstrations, saved or {})
        if self._cloner.progress.finished:
            logging.getLogger(__name__).warning(
                "This clone is finished. To improve it, record more episodes."
            )
        return True

    def iterate(self, progress: float) -> Report:
        report = self._cloner.learn(self._round, progress)
        report.stop = "held_out" if self._cloner.progress.finished else None
        return report

    def state(self) -> SavedState:
        return self._cloner.state()

    def pictures(self) -> Mapping[str, list[np.ndarray]]:
        return {}


def clone(setup: Setup, settings: CloneSettings) -> Agent:
    return CloneAgent(setup, settings)
