"""What the stream shows at one time, as JSON values and arrays. Outlets draw it and know no game."""

from typing import TypedDict

import numpy as np

TRACE_LENGTH = 64  # Pictures whose rewards and values are charted.


class Seen(TypedDict):
    """One observation."""

    name: str
    values: np.ndarray
    classes: int  # How many class ids there are, or 0 for quantities.
    high: float


class Choice(TypedDict):
    """One action head. A is its number of actions."""

    name: str
    labels: list[str]
    cells: list[int] | None  # Rows and columns, where the actions lie on a grid.
    chosen: int
    used: bool  # False where no other head's choice uses this one.
    legal: np.ndarray  # [A]
    scores: np.ndarray | None  # [A] Probabilities or Q-values. None without a network.
    are_q_values: bool


class Channel(TypedDict):
    """One reward channel over the latest pictures, oldest first."""

    name: str
    rewards: list[float]
    values: list[float]  # Empty without a network.


class Play(TypedDict):
    frame: np.ndarray | None
    caption: str
    seen: list[Seen]
    choices: list[Choice]
    keys: dict[str, bool]  # Whether each key of a screen game is down.
    channels: list[Channel]


class Figure(TypedDict):
    label: str
    value: str
    note: str


class Scene(TypedDict):
    title: str
    player: str
    backend: str
    state: str  # Such as Training, Starting or Ended.
    is_moving: bool
    figures: list[Figure]
    curve: list[tuple[int, float]]  # Steps and mean score.
    play: Play | None  # None until the game has started.


def compact(number: float) -> str:
    """A number in about five characters."""
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(number) < 1e13:
            return f"{number / size:.{0 if abs(number) >= 100 * size else 1}f}{letter}"
    if not abs(number) < 1e13:
        return f"{number:.0e}"
    decimals = 0 if number == round(number) or abs(number) >= 100 else 1 if abs(number) >= 10 else 2
    return f"{number:z,.{decimals}f}"
