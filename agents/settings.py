"""The settings that every agent has. Reading them loads no TensorFlow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from playloop.agents.optimizer_settings import OptimizerSettings
from playloop.plugins.contract import Game
from playloop.plugins.errors import UserError
from playloop.plugins.settings import setting
from playloop.plugins.specs import GameSpec


@dataclass(frozen=True, kw_only=True)
class AgentSettings(OptimizerSettings):
    """What every agent has, and what the trainer asks of its settings."""

    q_network: ClassVar[bool] = False  # Whether the network gives Q-values in place of a policy and a value.
    spans_machines: ClassVar[bool] = False  # Whether the agent can share its batch among several machines.
    plays_nothing: ClassVar[bool] = False  # True for an agent that learns from recordings alone.
    preset_of: ClassVar[str] = "ppo"  # The built-in agent whose presets suit this one.
    # False for an agent that learns so differently that a preset tuned for the on-policy ones would harm it.
    borrows_tuning: ClassVar[bool] = True
    # Whether the agent updates the network's running statistics. A normaliser that has none gives only zeros.
    updates_statistics: ClassVar[bool] = False
    aims_foci: ClassVar[bool] = False  # An agent that does not gets no --foci by default.

    n_steps_per_batch: int = setting(
        32, "Steps that each game plays in one rollout.", at_least=1, aliases=("num_steps",)
    )
    discount: float = setting(0.99, "Discount on each step.", at_least=0, at_most=1, aliases=("gamma",))

    @classmethod
    def defaults_for(cls, game: Game, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """Values of any training settings for a game that nobody has tuned, judged by its specs.

        `chosen` holds `n_envs`, the budget and whatever else is already set. Those values stand.
        """
        return {}

    @classmethod
    def without_tuning(cls, preset: Mapping[str, Any]) -> dict[str, Any]:
        """Without `borrows_tuning`: what to keep of a preset for another agent. `defaults_for` gives the rest."""
        return dict(preset)

    @classmethod
    def cannot_use(cls) -> set[str]:
        """The network's settings that `check_network` would refuse, and that a preset therefore leaves off."""
        names = {"condition_arguments"} if cls.q_network else set()
        return names if cls.updates_statistics else names | {"normalize_observations", "normalize_returns"}

    @property
    def is_scheduled(self) -> bool:
        return self.learning_rate_schedule != "constant"

    def steps_per_update(self, n_envs: int) -> int:
        return n_envs * self.n_steps_per_batch

    def steps_per_gradient(self, n_envs: int) -> int:
        """How many steps go through the network for one gradient, over all devices."""
        return n_envs * self.n_steps_per_batch

    def check_batch(self, n_envs: int, replicas: int, recurrent: bool) -> None:
        """Refuse a batch that cannot be shared equally."""
        if n_envs % replicas:
            raise UserError(
                f"{n_envs} games cannot be shared equally among {replicas} devices. "
                f"Make --n_envs a multiple of {replicas}."
            )

    def fitted_to(self, n_envs: int, replicas: int, recurrent: bool) -> dict[str, Any]:
        """Other values of these settings under which the replicas could share the games, if there are any."""
        return {}

    def check_spec(self, spec: GameSpec) -> None:
        """Refuse a game that this agent cannot play."""

    def check_run(self, game: Game, n_envs: int, budget: int | None) -> None:
        """Refuse, or warn of, a run that could not learn or would not fit in memory."""

    def check_network(self, policy: Any, n_envs: int) -> None:
        """Refuse a built `Policy` that this agent cannot train."""
        if policy.settings.dueling and not self.q_network:
            raise UserError("--dueling would be ignored: this agent learns no Q-values. Leave it out.")
        if policy.settings.condition_arguments and "condition_arguments" in self.cannot_use():
            raise UserError(
                "Q-learning values each head by itself, so it cannot use --condition_arguments. "
                "Choose --agent_mode ppo, or train new weights with --no-condition_arguments."
            )
        for name in ("normalize_observations", "normalize_returns"):
            if getattr(policy.settings, name) and name in self.cannot_use():
                raise UserError(
                    f"--{name} needs running statistics, and this agent keeps none. Add --no-{name}."
                )

    @property
    def how_to_shrink_gradients(self) -> str:
        """Advice for when one gradient step does not fit in memory."""
        return "Lower --n_envs or --n_steps_per_batch."
