"""A game's rewards, endings and score, as data."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from playloop.plugins.errors import UserError, unknown
from playloop.plugins.screen.description.checks import located, within
from playloop.plugins.screen.description.conditions import (
    Readings,
    check_amount,
    check_conditions,
    check_reader,
    met_once,
    needs_history,
)

_NAME = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class Ending:
    """`terminate` is a true ending, `truncate` a cut, and `discard` a restart that is not counted."""

    when: tuple[str, ...]
    kind: Literal["terminate", "truncate", "discard"] = "terminate"

    def __post_init__(self) -> None:
        if not self.when:
            raise UserError("when needs at least one condition.")

    def shows(self, readings: Readings) -> bool:
        """Whether this one frame looks like the ending, however many in a row the ending asks for."""
        return met_once(self.when, readings)


@dataclass(frozen=True)
class Reward:
    """Pays `pay`, times the amount `per`, on steps where all of `when` hold and that amount is not 0.

    `when` may also name an ending. Of the rewards with the same `first_of`, only the first that applies
    is paid. It goes to the named `heads`, or to all.
    """

    pay: float = 1.0
    per: str | None = None
    when: tuple[str, ...] = ()
    heads: tuple[str, ...] = ()
    first_of: str | None = None

    def __post_init__(self) -> None:
        within(self, -1e9, 1e9, "pay")


@dataclass(frozen=True)
class Rules:
    """What a game pays, when its episodes end, and what counts as its score."""

    rewards: Mapping[str, Reward] = field(default_factory=dict)
    endings: Mapping[str, Ending] = field(default_factory=dict)  # The first that applies ends the episode.
    # An amount, summed over the episode, or an ending, which scores 1. By default, the sum of the rewards.
    score: str | None = None
    # For a reader, the conditions under which it keeps its last value.
    keep: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    max_steps: int | None = None

    def __post_init__(self) -> None:
        within(self, 1, math.inf, "max_steps")

    def check(self, readers: Collection[str], heads: Collection[str]) -> None:
        for name, ending in self.endings.items():
            with located(f"endings.{name}"):
                check_conditions(ending.when, readers)
        for name, reward in self.rewards.items():
            with located(f"rewards.{name}"):
                self._check_endings_named(reward.when, readers)
                check_conditions(self.conditions(reward), readers)
                self._check_group(reward.first_of)
                if reward.per is not None:
                    check_amount(reward.per, readers)
                for head in set(reward.heads) - set(heads):
                    raise unknown("head", head, heads)
        for name, phrases in self.keep.items():
            with located(f"keep.{name}"):
                check_reader(name, readers)
                check_conditions(phrases, readers)
        if self.score is not None:
            with located("episode.score"):
                self._check_endings_named((self.score,), readers)
                if self.score not in self.endings:
                    check_amount(self.score, readers)

    def check_shown(self, phrases: Sequence[str], readers: Collection[str]) -> None:
        """Refuse any phrase that `shows` cannot decide from one frame."""
        for phrase in set(phrases) - self.endings.keys():
            if self.endings and phrase not in readers and _NAME.fullmatch(phrase):
                raise unknown("ending", phrase, self.endings)
            check_conditions([phrase], readers)
            if needs_history(phrase):
                raise UserError(
                    f"A step's when looks at one frame, which cannot show {phrase!r}. "
                    "Compare a reading with a number, or wait for the change with an until step."
                )

    def shows(self, phrases: Sequence[str], readings: Readings) -> bool:
        """Whether one frame shows all of these conditions and endings."""
        return all(
            self.endings[phrase].shows(readings) if phrase in self.endings else met_once([phrase], readings)
            for phrase in phrases
        )

    def _check_endings_named(self, phrases: Sequence[str], readers: Collection[str]) -> None:
        """Refuse a misspelt ending, and endings that could never be paid for."""
        for phrase in phrases:
            if (
                phrase not in self.endings
                and phrase not in readers
                and self.endings
                and _NAME.fullmatch(phrase)
            ):
                raise unknown("ending", phrase, self.endings)
            if phrase in self.endings and self.endings[phrase].kind == "discard":
                raise UserError(
                    f"The ending {phrase!r} discards its episode, so nothing counts on it. Change its kind."
                )
        if len(named := sorted(self.endings.keys() & phrases)) > 1:
            raise UserError(
                f"An episode has one ending, so {' and '.join(named)} never hold together. "
                "Write a reward for each."
            )

    def _check_group(self, group: str | None) -> None:
        if group is not None and [reward.first_of for reward in self.rewards.values()].count(group) == 1:
            raise UserError(
                f"No other reward has first_of = {group!r}. Give the same word to all the rewards that "
                "exclude each other, or remove it."
            )

    def conditions(self, reward: Reward) -> list[str]:
        return [phrase for phrase in reward.when if phrase not in self.endings]

    def metrics(self, readers: Collection[str]) -> tuple[str, ...]:
        counted = [name for name, ending in self.endings.items() if ending.kind != "discard"]
        return (*(f"{name}_rate" for name in counted), *(f"final_{name}" for name in readers))
