"""Conditions and amounts: phrases about readings, in a fixed grammar. They are never evaluated as code.

Conditions: `lives == 0`, with any of == != < <= > >=; `score rose`; `lives fell`; `score unchanged`;
`bar unreadable`; `bar readable`. Any of them may end in `for 2`, to hold on that many readings in a row.
Amounts: `rise of score`, `fall of lives`, `change of score`, `value of speed`.
"""

import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence

from playloop.plugins.errors import UserError, unknown

Readings = Mapping[str, float | None]

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_CHANGES = {"rose": operator.gt, "fell": operator.lt, "unchanged": operator.eq}
_AMOUNTS: dict[str, Callable[[float, float], float]] = {
    "rise": lambda before, now: max(now - before, 0),
    "fall": lambda before, now: max(before - now, 0),
    "change": lambda before, now: now - before,
    "value": lambda before, now: now,
}
_DIGITS = r"\d+(_\d+)*"
_NUMBER = rf"[-+]?({_DIGITS}(\.{_DIGITS})?|\.{_DIGITS})([eE][-+]?\d{{1,2}})?"
_CONDITION = re.compile(
    rf"\s*(?P<reader>[\w-]+)(\s*(?P<sign>{'|'.join(_COMPARISONS)})\s*(?P<number>{_NUMBER})"
    r"|\s+(?P<word>(?ai:rose|fell|unchanged|readable|unreadable)))(\s+(?ai:for)\s+(?P<times>[1-9]\d{0,5}))?\s*"
)
_AMOUNT = re.compile(rf"\s*(?P<kind>(?ai:{'|'.join(_AMOUNTS)}))\s+(?ai:of)\s+(?P<reader>[\w-]+)\s*")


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
        check_reader(parts["reader"], readers)


def check_amount(phrase: str, readers: Collection[str]) -> None:
    parts = _AMOUNT.fullmatch(phrase)
    if not parts:
        raise UserError(
            f"Cannot understand the amount {phrase!r}. Write 'rise of', 'fall of', 'change of' "
            "or 'value of', then a reader's name."
        )
    check_reader(parts["reader"], readers)


def check_reader(name: str, readers: Collection[str]) -> None:
    if not readers:
        raise UserError(f"There is no reader {name!r}. Add a [readers.{name}] table.")
    if name not in readers:
        raise unknown("reader", name, readers)


def amount_of(phrase: str, before: Readings, now: Readings) -> float:
    parts = _AMOUNT.fullmatch(phrase)
    assert parts
    old, new = before.get(parts["reader"]), now[parts["reader"]]
    return 0.0 if old is None or new is None else _AMOUNTS[parts["kind"].lower()](old, new)


def _test(phrase: str, before: Readings, now: Readings) -> tuple[bool, int]:
    """Whether one reading meets a condition, and how many in a row must."""
    parts = _CONDITION.fullmatch(phrase)
    assert parts
    old, new, word = before.get(parts["reader"]), now[parts["reader"]], (parts["word"] or "").lower()
    if word in ("readable", "unreadable"):
        met = (new is None) == (word == "unreadable")
    elif new is None:
        met = False
    elif word:
        met = old is not None and _CHANGES[word](new, old)
    else:
        met = _COMPARISONS[parts["sign"]](new, float(parts["number"]))
    return met, int(parts["times"] or 1)


def needs_history(phrase: str) -> bool:
    """Whether a condition is about several readings: a rise, a fall, or some in a row."""
    parts = _CONDITION.fullmatch(phrase)
    assert parts
    return (parts["word"] or "").lower() in _CHANGES or int(parts["times"] or 1) > 1


def met_once(phrases: Sequence[str], readings: Readings) -> bool:
    """Whether one reading alone meets all the conditions, however many in a row they ask for."""
    return all(_test(phrase, {}, readings)[0] for phrase in phrases)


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
