"""The source's rewards and endings, judged from what the HUD shows, so that every backend pays alike."""

from typing import Any, NamedTuple

from playloop.games.isaac import layout
from playloop.plugins import Categorical, GameSpec, Image, Outcome, RewardTerm
from playloop.plugins.contract import Array
from playloop.plugins.screen.description.game import OBSERVATION

_MOVE, _ATTACK = ("move",), ("attack",)


def _head(choices: tuple[tuple[str, ...], ...], channel: str) -> Categorical:
    return Categorical(len(choices), channel=channel, labels=tuple(map(layout.label, choices)))


SPEC = GameSpec(
    observations={OBSERVATION: Image((*layout.FRAME_SHAPE, layout.FRAMES), scaling="signed")},
    heads={"move": _head(layout.MOVES, "move"), "attack": _head(layout.ATTACKS, "attack")},
    terms={
        "death": RewardTerm(-2.0, _MOVE),
        "damage": RewardTerm(-1.0, _MOVE),
        "hit": RewardTerm(0.05, _MOVE + _ATTACK),
        "survival": RewardTerm(0.01, _MOVE),
        "kill": RewardTerm(1.0, _MOVE + _ATTACK),
    },
    metrics=("win_rate", "half_hearts_left", "boss_health_left", "fight_seconds"),
    steps_per_second=layout.DECISIONS_PER_SECOND,
)


class Hud(NamedTuple):
    """What is read from one frame."""

    half_hearts: Array
    bar: Array  # Red pixels in the boss bar.
    skull: Array  # Whether the icon beside the bar is there.


class Tally(NamedTuple):
    """What is believed about a fight so far."""

    half_hearts: Array
    bar: Array
    decisions: Array


def judge(xp: Any, before: Tally, hud: Hud) -> tuple[Tally, Outcome]:
    """One decision's outcome. The score is the percentage of the boss's health that it took."""
    # A bar that reads empty beside its skull is flashing or covered, which is neither a hit nor a kill.
    bar = xp.where((hud.bar == 0) & hud.skull, before.bar, xp.minimum(hud.bar, layout.FULL_BAR))
    dead = xp.logical_and(hud.half_hearts == 0, before.half_hearts == 0)
    damage = xp.maximum(before.half_hearts - hud.half_hearts, 0)
    unhurt = ~dead & (damage == 0)
    hit, won = bar < before.bar, ~dead & (bar == 0)
    decisions = before.decisions + 1
    outcome = Outcome(
        score=100 * (before.bar - bar) / layout.FULL_BAR,
        terminated=dead | won,
        truncated=decisions >= layout.MAX_DECISIONS,
        terms={
            "death": dead,
            "damage": damage,
            "hit": unhurt & hit,
            "survival": unhurt & ~hit,
            "kill": won,
        },
        metrics={
            "win_rate": won,
            "half_hearts_left": hud.half_hearts,
            "boss_health_left": 100 * bar / layout.FULL_BAR,
            "fight_seconds": decisions / layout.DECISIONS_PER_SECOND,
        },
    )
    return Tally(hud.half_hearts, bar, decisions), outcome
