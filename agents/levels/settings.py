"""The settings of the level curricula, named as JaxUED names them."""

from dataclasses import dataclass
from typing import Any, Literal

from playloop.plugins.errors import UserError
from playloop.plugins.settings import setting

# What each named curriculum stands for. Giving any of these settings alone makes a custom one.
_PLAIN = {"use_accel": False, "mixed_cycles": False}
RECIPES: dict[str, dict[str, Any]] = {
    "dr": _PLAIN | {"exploratory_grad_updates": True, "replay_prob": 0.0},
    "plr": _PLAIN | {"exploratory_grad_updates": True, "replay_prob": 0.5},
    "robust_plr": _PLAIN | {"exploratory_grad_updates": False, "replay_prob": 0.5},
    "accel": _PLAIN | {"exploratory_grad_updates": False, "replay_prob": 0.5, "use_accel": True},
    "sfl": {
        "exploratory_grad_updates": True,
        "replay_prob": 0.5,
        "use_accel": False,
        "mixed_cycles": True,
        "score_function": "learnability",
    },
}


def _level_setting(default: Any, help: str, needs: str = "", **rules: Any) -> Any:
    return setting(default, help, needs=f"curriculum {needs}", **rules)


@dataclass(frozen=True, kw_only=True)
class CurriculumSettings:
    """How levels are generated, scored, kept and replayed."""

    curriculum: Literal["none", "dr", "plr", "robust_plr", "accel", "sfl", "custom"] = setting(
        "none", "How levels are chosen, in a game that has them. custom follows the settings below."
    )
    exploratory_grad_updates: bool = _level_setting(False, "Learn from new and mutated levels too.")
    replay_prob: float = _level_setting(0.8, "Chance that a cycle replays levels.", at_least=0, at_most=1)
    use_accel: bool = _level_setting(False, "Follow each replay with a cycle on its levels' children.")
    mixed_cycles: bool = _level_setting(
        False, "Replay in a replay_prob share of the games of every cycle.", formerly=False
    )
    outer_rollout_steps: int = _level_setting(
        8, "Rollouts in a cycle, over which levels are scored.", at_least=1, at_most=100_000
    )
    score_function: Literal["MaxMC", "pvl", "learnability"] = _level_setting(
        "MaxMC", "What ranks levels: an estimate of regret, or how much their results vary."
    )
    level_buffer_capacity: int = _level_setting(
        4000, "Levels kept for replay.", at_least=1, at_most=10_000_000, fixed=True
    )
    minimum_fill_ratio: float = _level_setting(
        0.5, "Share of the buffer that must be filled before any replay.", at_least=0, at_most=1
    )
    prioritization: Literal["rank", "topk"] = _level_setting("rank", "How scores become chances of replay.")
    temperature: float = _level_setting(
        1.0, "Lower favours the best ranks more.", "prioritization=rank", above=0
    )
    topk_k: int = _level_setting(
        4,
        "How many of the best levels share the chances.",
        "prioritization=topk",
        at_least=1,
        at_most=10_000_000,
    )
    staleness_coeff: float = _level_setting(
        0.3, "Share of the chances given by time since a level was last played.", at_least=0, at_most=1
    )
    buffer_duplicate_check: bool = _level_setting(
        True, "Rescore a level already held instead of adding it again."
    )

    def __post_init__(self) -> None:
        if self.curriculum != "none" and not self.exploratory_grad_updates and self.replay_prob == 0:
            raise UserError(
                "This curriculum learns only from replays, and --replay_prob is 0. "
                "Raise that, or add --exploratory_grad_updates."
            )
        if self.mixed_cycles and (self.use_accel or not self.exploratory_grad_updates):
            raise UserError(
                "Mixed cycles learn from their new levels too, and mutate none. "
                "Add --no-mixed_cycles, or use --exploratory_grad_updates without --use_accel."
            )
