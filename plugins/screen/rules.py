"""Rewards and endings, from readings. Conditions are phrases of a fixed grammar, never evaluated code.

Conditions: `lives == 0`, with any of == != < <= > >=; `score rose`; `lives fell`; `bar unreadable`;
`bar readable`. Any of them may end in `for 2`, to hold on that many readings in a row.
Amounts: `rise of score`, `fall of lives`, `change of score`, `value of speed`.
"""

import math
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from playloop.plugins.errors import UserError, unknown
from playloop.plugins.screen.checks import located, within

Readings = Mapping[str, float | None]

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_AMOUNTS: dict[str, Callable[[float, float], float]] = {
    "rise": lambda before, now: max(now - before, 0),
    "fall": lambda before, now: max(before - now, 0),
    "change": lambda before, now: now - before,
    "value": lambda before, now: now,
}
_CONDITION = re.compile(
    rf"\s*(?P<reader>[\w-]+)(\s*(?P<sign>{'|'.join(_COMPARISONS)})\s*(?P<number>-?\d+(\.\d+)?)"
    r"|\s+(?P<word>rose|fell|readable|unreadable))(\s+for\s+(?P<times>[1-9]\d{0,5}))?\s*"
)
_NAME = re.compile(r"[\w-]+")
_AMOUNT = re.compile(rf"\s*(?P<kind>{'|'.join(_AMOUNTS)})\s+of\s+(?P<reader>[\w-]+)\s*")


def describe(readings: Readings) -> str:
    parts = [
        f"{name} {'unreadable' if value is None else f'= {value:.10g}'}" for name, value in readings.items()
    ]
    return ", ".join(parts) or "nothing"


def check_conditions(phrases: Sequence[str], readers: Collection[str]) -> None:
    for phrase in phrases:
        parts = _CONDITION.fullmatch(phrase)
        if not parts:
            raise UserError(
                f"Cannot understand the condition {phrase!r}. Write one such as 'lives == 0', "
                "'lives == 0 for 2', 'score rose', 'lives fell' or 'score unreadable', "
                "and give several as a list."
            )
        _check_reader(parts["reader"], readers)


def _check_amount(phrase: str, readers: Collection[str]) -> None:
    parts = _AMOUNT.fullmatch(phrase)
    if not parts:
        raise UserError(
            f"Cannot understand the amount {phrase!r}. Write 'rise of', 'fall of', 'change of' "
            "or 'value of', then a reader's name."
        )
    _check_reader(parts["reader"], readers)


def _check_reader(name: str, readers: Collection[str]) -> None:
    if not readers:
        raise UserError(f"There is no reader {name!r}. Add a [readers.{name}] table.")
    if name not in readers:
        raise unknown("reader", name, readers)


def _amount(phrase: str, before: Readings, now: Readings) -> float:
    parts = _AMOUNT.fullmatch(phrase)
    assert parts
    old, new = before.get(parts["reader"]), now[parts["reader"]]
    return 0.0 if old is None or new is None else _AMOUNTS[parts["kind"]](old, new)


def _test(phrase: str, before: Readings, now: Readings) -> tuple[bool, int]:
    """Whether one reading meets a condition, and how many in a row must."""
    parts = _CONDITION.fullmatch(phrase)
    assert parts
    old, new, word = before.get(parts["reader"]), now[parts["reader"]], parts["word"]
    if word in ("readable", "unreadable"):
        met = (new is None) == (word == "unreadable")
    elif new is None:
        met = False
    elif word:
        met = old is not None and (new > old if word == "rose" else new < old)
    else:
        met = _COMPARISONS[parts["sign"]](new, float(parts["number"]))
    return met, int(parts["times"] or 1)


class Watch:
    """Follows some conditions from one reading to the next."""

    def __init__(self, phrases: Sequence[str]) -> None:
        self._streaks = dict.fromkeys(phrases, 0)

    def holds(self, before: Readings, now: Readings) -> bool:
        """Whether all of them hold. Call it once for every reading."""
        held = True
        for phrase, streak in self._streaks.items():
            met, times = _test(phrase, before, now)
            self._streaks[phrase] = streak + 1 if met else 0
            held &= self._streaks[phrase] >= times
        return held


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
        return all(_test(phrase, {}, readings)[0] for phrase in self.when)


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


class Verdict(NamedTuple):
    """What one step earned."""

    terms: Mapping[str, float]  # Unweighted, by reward. Those left out are 0.
    score: float = 0.0
    terminated: bool = False
    truncated: bool = False
    valid: bool = True
    metrics: Mapping[str, float] = {}  # Those left out do not apply.


@dataclass(frozen=True)
class Rules:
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
                    _check_amount(reward.per, readers)
                for head in set(reward.heads) - set(heads):
                    raise unknown("head", head, heads)
        for name, phrases in self.keep.items():
            with located(f"keep.{name}"):
                _check_reader(name, readers)
                check_conditions(phrases, readers)
        if self.score is not None:
            with located("episode.score"):
                self._check_endings_named((self.score,), readers)
                if self.score not in self.endings:
                    _check_amount(self.score, readers)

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


class Referee:
    """Judges one episode, from its first readings. Subclass it for rules that data cannot express."""

    def __init__(self, rules: Rules, first: Readings) -> None:
        self.rules = rules
        self.last = dict(first)  # The readings of the last step that could be judged.
        self._keep = {name: Watch(phrases) for name, phrases in rules.keep.items() if phrases}
        self._endings = {name: Watch(ending.when) for name, ending in rules.endings.items()}
        self._rewards = {name: Watch(rules.conditions(reward)) for name, reward in rules.rewards.items()}

    def judge(self, readings: Readings) -> Verdict:
        before, now = self.last, dict(readings)
        now |= {name: before[name] for name, watch in self._keep.items() if watch.holds(before, readings)}
        endings = [name for name, watch in self._endings.items() if watch.holds(before, now)]
        ending = endings[0] if endings else None
        kind = self.rules.endings[ending].kind if ending else None
        terms = self._terms(before, now, ending)
        if kind == "discard" or (kind is None and None in now.values()):
            # `last` stays, so what changed meanwhile is paid on the next readable step.
            return Verdict({}, truncated=kind == "discard", valid=False)

        self.last = before | {name: value for name, value in now.items() if value is not None}
        metrics = {f"{name}_rate": float(name == ending) for name in self.rules.endings}
        metrics |= {f"final_{name}": value for name, value in self.last.items() if value is not None}
        score = self._score(before, now, ending, terms)
        return Verdict(terms, score, kind == "terminate", kind == "truncate", metrics=metrics)

    def _terms(self, before: Readings, now: Readings, ending: str | None) -> dict[str, float]:
        terms, settled = {}, set()
        for name, reward in self.rules.rewards.items():
            applies = self._rewards[name].holds(before, now)
            applies &= all(phrase == ending for phrase in reward.when if phrase in self.rules.endings)
            amount = 1.0 if reward.per is None else _amount(reward.per, before, now)
            if applies and amount and reward.first_of not in settled:
                terms[name] = amount
                if reward.first_of is not None:
                    settled.add(reward.first_of)
        return terms

    def _score(
        self, before: Readings, now: Readings, ending: str | None, terms: Mapping[str, float]
    ) -> float:
        if self.rules.score is None:
            return sum(self.rules.rewards[name].pay * amount for name, amount in terms.items())
        if self.rules.score in self.rules.endings:
            return float(ending == self.rules.score)
        return _amount(self.rules.score, before, now)
