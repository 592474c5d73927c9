"""From what a person did during one step to the choices that would have done the same."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from playloop.plugins.contract import Arrays
from playloop.plugins.screen.description.actions import Action, Buttons, Pointer
from playloop.plugins.screen.description.picture import Point


class Input(NamedTuple):
    """A person's keys and mouse during one step."""

    held: frozenset[str] = frozenset()  # Down at its end.
    pressed: frozenset[str] = frozenset()  # Went down during it, however briefly.
    pointer: Point = Point(0, 0)  # Within the window: where it last clicked, or else where it ended.
    moved: Point = Point(0, 0)
    scrolled: int = 0

    @property
    def keys(self) -> frozenset[str]:
        return self.held | self.pressed


class Fit(NamedTuple):
    """The choices nearest to some input."""

    choices: Arrays  # A head that no choice of fits is left out.
    unexplained: frozenset[str]  # Keys that were down, and that none of those choices holds.


def fit(heads: Mapping[str, Buttons | Pointer], done: Input) -> Fit:
    """For each head, the choice that holds the most of the keys that were down, and no others."""
    choices, explained = {}, set[str]()
    for name, head in heads.items():
        choice = head.choice_at(done.pointer) if isinstance(head, Pointer) else _button(head, done)
        if choice is not None:
            choices[name] = choice
            explained |= _keys(head.action(choice))
    return Fit(choices, done.keys - explained)


def _button(head: Buttons, done: Input) -> int | None:
    actions = list(head.actions.values())
    possible = [choice for choice, action in enumerate(actions) if _keys(action) <= done.keys]
    moves, points = any(action.move for action in actions), any(action.point for action in actions)

    def cost(choice: int) -> tuple[float, ...]:
        action, distance = actions[choice], 0.0
        if action.point:
            distance = math.dist(action.point, done.pointer)
        elif moves:
            distance = math.dist(action.move or (0, 0), done.moved)
        elif points and any(done.moved):
            distance = math.inf
        # Of two choices with the same key, a fresh press is the one that clicks, and a held key the other.
        wrongly_fresh = len(set(action.click) ^ (_keys(action) & done.pressed))
        is_stale = not (_keys(action) & done.pressed)
        return -len(_keys(action)), abs(action.scroll - done.scrolled), distance, is_stale, wrongly_fresh

    return min(possible, key=cost, default=None)


def _keys(action: Action) -> set[str]:
    return {*action.keys, *action.click}
