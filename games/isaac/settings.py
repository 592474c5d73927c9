"""The bosses, and each backend's settings."""

from dataclasses import dataclass
from typing import Literal

from playloop.plugins import UserError, setting
from playloop.plugins.screen import ScreenSettings

# What the debug console is told, to reach each fight.
BOSSES = {
    "Monstro": "goto s.boss.1010",
    "LarryJr": "goto s.boss.1020",
    "Chub": "goto s.boss.1030",
    "Gurdy": "goto s.boss.1040",
    "MonstroII": "goto s.boss.1050",
    "DukeOfFlies": "goto s.boss.2010",
    "Gemini": "goto s.boss.2050",
    "Dingle": "goto s.boss.5020",
    "DoubleMonstro": "goto s.boss.3700",
    "Wrath": "goto s.miniboss.2000",
    "Greed": "goto s.miniboss.2040",
    "Hush": "stage 9",
}
DEFAULT_BOSS = "Monstro"
BOGWICK_TITLE = "Bogwick"


@dataclass(frozen=True)
class BogwickSettings:
    """The settings of Bogwick's window."""

    seed: int | None = setting(None, "Play the same fights every time.", at_least=0)


@dataclass(frozen=True)
class SimulatorSettings:
    """How the simulator imitates a window."""

    input_delay: tuple[int, ...] = setting(
        (0, 0, 1, 1, 2),
        "Ticks of 1/30 s for which the old keys stay down; each decision draws one of these.",
        at_least=0,
        at_most=3,
    )
    script: Literal["dodge", "stand"] = setting(
        "dodge", "The scripted player: dodge and fire, or stand still and fire."
    )
    training_looks: Literal["own", "varied"] = setting(
        "own",
        "Train on Bogwick's own look, or vary the colours, floor and brightness by fight.",
        formerly="own",
    )
    evaluation_looks: Literal["own", "varied", "unseen"] = setting(
        "own",
        "The looks of evaluations and clips. Unseen ones have kinds of floor that training never shows.",
    )

    def __post_init__(self) -> None:
        if not self.input_delay:
            raise UserError("--input_delay needs at least one number. Give 0 for no delay.")


@dataclass(frozen=True)
class RealSettings(ScreenSettings):
    """How to find The Binding of Isaac and start a fight in it."""

    window_title: str = setting("Binding of Isaac: Afterbirth+", "The exact title of Isaac's window.")
    items: tuple[int, ...] = setting((), "Ids of the items to start each fight with.", at_least=1)
    skull_icon: str | None = setting(
        None, "A picture of the icon beside the boss bar; by default it is cut from each fight's start."
    )


def require_default_boss(map_name: str) -> None:
    if map_name != DEFAULT_BOSS:
        raise UserError(
            f"Playloop's own boss fight stands in for {DEFAULT_BOSS} only. "
            f"To fight {map_name} in Isaac itself, add --backend real."
        )
