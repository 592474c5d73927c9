"""Deep Q-learning for games whose steps are costly: double, duelling and n-step, with shifted pictures.

It follows the data-efficient recipe of Kostrikov et al. 2021, "Image Augmentation Is All You Need".
Axes: N samples, H heads, C reward channels.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from playloop.agents.contract import Agent, Setup
from playloop.agents.imitation.settings import DemonstrationSettings
from playloop.agents.off_policy.settings import MOST, QSettings
from playloop.agents.settings import AgentSettings
from playloop.models.settings import has_pictures, network_defaults
from playloop.plugins.contract import Game, HostGames
from playloop.plugins.errors import UserError, unknown
from playloop.plugins.settings import declared, setting
from playloop.plugins.specs import Categorical, GameSpec, Image, Spatial

_SMALLEST_SHIFTED = 48  # On a smaller grid, one pixel's shift changes what the picture means.
_AIMED_ROUND = 256  # Steps over all games. A round of this many shows enough to aim a focus by.
# A preset for another agent would mislead about these. Its discount is kept, since that belongs to the game.
_OWN_CHOICES = declared(AgentSettings).keys() - {"discount"}
_OWN_CHOICES |= {"batch_size", "memory", "normalize_observations", "normalize_returns", "num_envs_per_device"}
_OWN_CHOICES |= {"num_updates", "K_batches", "eval_freq", "checkpoint_interval", "checkpoint_seconds"}


@dataclass(frozen=True, kw_only=True)
class DQNSettings(DemonstrationSettings, QSettings):
    """How DQN looks ahead, explores, varies its pictures and uses demonstrations."""

    preset_of: ClassVar[str] = "dqn"
    borrows_tuning: ClassVar[bool] = False
    aims_foci: ClassVar[bool] = True

    n_step: int = setting(5, "Steps of real reward in each target.", at_least=1, at_most=1000)
    gap_increase: float = setting(
        0.0,
        "Lower each action's target by this share of its gap to the best, so that noise seldom ranks it first.",
        at_least=0,
        at_most=0.99,
        formerly=0.0,
    )
    terminal_terms: tuple[str, ...] = setting(
        (),
        "Reward terms, such as a lost life, that end the return although the episode goes on.",
        formerly=(),
    )
    exploration_hold: int = setting(
        16, "A random action is held for up to this many steps, mostly for few.", at_least=1, at_most=10_000
    )
    shift: int = setting(0, "Shift each replayed picture by up to this many pixels.", at_least=0, at_most=32)
    demonstration_share: float = setting(
        0.25, "Share of each batch that is demonstrated steps.", above=0, at_most=1, needs="demonstrations"
    )
    demonstration_margin: float = setting(
        0.2,
        "How far a demonstrated action's Q-value should lead the others; 0 does not imitate.",
        at_least=0,
        needs="demonstrations",
    )

    @classmethod
    def defaults_for(cls, game: Game, chosen: Mapping[str, Any]) -> dict[str, Any]:
        spec, real_time = game.spec, isinstance(game, HostGames) and game.real_time
        # A head that points needs to know exactly where things are.
        points = any(isinstance(head, Categorical) and head.cells for head in spec.heads.values())
        update_wait = chosen.get("update_wait", 1 if real_time else 4)
        defaults = super().defaults_for(game, chosen) | {
            "dueling": True,
            "replay_size": max(100_000, chosen.get("warm_up", 0)),
            "update_wait": update_wait,
            "target_update_wait": 64 * update_wait,
            "terminal_terms": tuple(spec.terms.keys() & {"lost_life"}),
            "shift": 2 if shiftable_grids(spec) and not points else 0,
        }
        # Demonstrations show where the rewards are, so random play is not needed to find them.
        if chosen.get("demonstrations"):
            defaults["epsilon_decay_steps"] = 0
        if has_pictures(spec):
            known = {**network_defaults(spec, chosen), **chosen, **defaults}
            return defaults if points else defaults | _defaults_for_steering(known)
        sizes = {} if chosen.keys() & {"network", "shared_sizes"} else {"tower_sizes": (128, 128)}
        return defaults | sizes | {"batch_size": 64}

    @classmethod
    def without_tuning(cls, preset: Mapping[str, Any]) -> dict[str, Any]:
        kept = {name: value for name, value in preset.items() if name not in _OWN_CHOICES}
        # A game may be unable to run more copies than its preset does, so these are only ever lowered.
        return kept | {name: min(kept[name] or most, most) for name, most in MOST.items() if name in kept}

    def steps_per_gradient(self, n_envs: int) -> int:
        return self.batch_size

    def check_batch(self, n_envs: int, replicas: int, recurrent: bool) -> None:
        super().check_batch(n_envs, replicas, recurrent)
        if recurrent:
            raise UserError(
                "dqn replays single steps, so it cannot train --memory. Choose --agent_mode drqn."
            )

    def check_spec(self, spec: GameSpec) -> None:
        super().check_spec(spec)
        for name in self.terminal_terms:
            if name not in spec.terms:
                raise unknown("reward term in --terminal_terms", name, spec.terms)
        if self.shift and not shiftable_grids(spec):
            raise UserError(
                f"--shift would be ignored: it moves pictures of {_SMALLEST_SHIFTED} pixels or more each way "
                "that no spatial head points at, and this game has none. Leave it out."
            )

    @property
    def how_to_shrink_gradients(self) -> str:
        return "Lower --batch_size."


def _defaults_for_steering(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """For a picture game without a pointer, where one step's action changes little.

    The gaps between its Q-values would be lost in their noise. So they are widened, and the horizon is short.
    """
    discount = chosen.get("discount", 0.97)
    has_foci = (
        chosen.get("network") == "vision" and chosen.get("foci", 1) and not chosen.get("demonstrations")
    )
    return {
        "discount": discount,
        "n_step": min(10, max(3, round(0.3 / max(1 - discount, 0.01)))),  # About a third of the horizon.
        "gap_increase": 0.8,
        "n_steps_per_batch": max(32, math.ceil(_AIMED_ROUND / chosen["n_envs"]) if has_foci else 0),
    }


def shiftable_grids(spec: GameSpec) -> list[list[str]]:
    """For each grid that may be shifted, the names of its pictures."""
    pointed_at = {head.grid for head in spec.heads.values() if isinstance(head, Spatial)}
    return [
        names
        for grid, names in spec.grids.items()
        if grid not in pointed_at
        and all(isinstance(spec.observations[name], Image) for name in names)
        and min(spec.observations[names[0]].shape[:2]) >= _SMALLEST_SHIFTED
    ]


def dqn(setup: Setup, settings: DQNSettings) -> Agent:
    # These load TensorFlow, which checking the flags above must not wait for.
    import tensorflow as tf

    from playloop.agents.off_policy import losses
    from playloop.agents.off_policy.transitions.agent import ReplayAgent
    from playloop.agents.off_policy.transitions.buffer import Transitions
    from playloop.models.distributions import heads_in_use
    from playloop.models.inputs import Tensor
    from playloop.models.policy import Policy
    from playloop.plugins.contract import Arrays

    spec, no_memory = setup.policy.spec, setup.policy.first_memory(settings.batch_size)

    def loss(batch: Transitions, online: Policy, target: Policy) -> dict[str, Tensor]:
        def next_q_values(network: Policy) -> Arrays:
            return network.q_values(batch.next_timestep, no_memory, standardized=True)[0]

        targets = losses.q_targets(  # [N, C]
            spec,
            online.standardize_rewards(batch.returns),
            batch.discounts,
            next_q_values=next_q_values(target),
            next_ranking=next_q_values(online),
            next_masks=batch.next_timestep.view.masks,
        )
        q_values, _ = online.q_values(batch.timestep, no_memory, learning=True, standardized=True)
        errors, counted = losses.td_errors(spec, q_values, batch.actions, targets)  # [N, H]
        if settings.gap_increase:
            masks = batch.timestep.view.masks
            errors += settings.gap_increase * losses.action_gaps(spec, q_values, batch.actions, masks)
        terms = {"q": losses.td_loss(errors, counted, "huber") / settings.batch_size}
        if settings.demonstrations and (margin := settings.demonstration_margin):
            shown, masks = batch.shown_actions, batch.timestep.view.masks
            shortfalls = losses.margin_losses(spec, q_values, shown, masks, margin) * heads_in_use(
                spec, shown
            )
            terms["margin"] = tf.reduce_mean(batch.shown_weights * tf.reduce_sum(shortfalls, axis=-1))
        return terms

    return ReplayAgent(setup, settings, loss)
