"""The settings of a sweep, at the top of its file or as flags. Needs no Optuna."""

from dataclasses import dataclass
from typing import Literal

from playloop.config.settings import parse_seeds
from playloop.plugins.settings import setting


@dataclass(frozen=True)
class SweepFile:
    """What to search"""

    file: str | None = setting(
        None, "The sweep's TOML file. Any flag of train may follow it, and overrides the file's [settings]."
    )


@dataclass(frozen=True)
class SweepSettings:
    """The sweep, also set at the top of its file"""

    sweep_name: str | None = setting(
        None, "Its folder in OUTPUT_DIR/sweeps; by default the file's name.", aliases=("name",)
    )
    method: Literal["grid", "random", "tpe"] = setting(
        "grid", "grid tries every combination; tpe tries more of what has scored well."
    )
    trials: int | None = setting(
        None,
        "Stop at this many trials in all; by default the whole grid, or else 20.",
        at_least=1,
        at_most=10_000,
        aliases=("n_trials",),
    )
    seeds: tuple[str, ...] = setting(
        (), "Train each trial with each of these, such as 0-2, and take the mean."
    )
    metric: str = setting("mean_score", "What to compare: a number of --json, or one of the game's metrics.")
    goal: Literal["maximize", "minimize"] = setting("maximize", "Which is better.", aliases=("direction",))
    episodes: int | None = setting(
        None,
        "Evaluate each run over this many episodes, and take the metric from that, not from training.",
        at_least=1,
        at_most=1_000_000,
    )
    sampler_seed: int = setting(0, "Seeds the choice of trials.", at_least=0, needs="method=random,tpe")
    startup_trials: int = setting(
        10, "Choose at random until this many trials have a result.", at_least=1, needs="method=tpe"
    )
    stall_minutes: float = setting(60.0, "Fail a run that reports nothing for this long.", above=0)
    retry_failed: bool = setting(False, "First try the failed trials again.")
    dry_run: bool = setting(False, "Check the sweep and describe it, but train and write nothing.")

    @property
    def seed_numbers(self) -> list[int]:
        return parse_seeds(self.seeds) if self.seeds else []

    def __post_init__(self) -> None:
        _ = self.seed_numbers
