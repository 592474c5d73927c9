"""What the stream shows at one time, as JSON values and arrays. Outlets draw it and know no game."""

from typing import Literal, TypedDict

import numpy as np

# The states that say that the run is no longer playing. The first two are final.
ENDED, CRASHED, NOT_RESPONDING = "Ended", "Crashed", "Not responding"


class Observation(TypedDict):
    """One of the arrays that the player observes."""

    name: str
    values: np.ndarray
    classes: int  # How many class ids there are, or 0 for quantities.
    high: float


class _Head(TypedDict):
    """What every kind of action head has."""

    name: str
    labels: list[str]
    used: bool  # False if the head counts only for some choices of another head, and none was made.
    earned: float | None  # Its channel's reward in this episode. None if all heads share one channel.


class DiscreteHead(_Head):
    """A head that chooses one of A actions."""

    kind: Literal["discrete"]
    cells: list[int] | None  # Rows and columns, if the actions lie on a grid.
    chosen: int
    legal: np.ndarray  # [A]
    scores: np.ndarray | None  # [A] Probabilities or Q-values. None without a network.
    are_q_values: bool


class ContinuousHead(_Head):
    """A head that gives D numbers. Each array is `[D]`, in the game's units."""

    kind: Literal["continuous"]
    action: np.ndarray
    low: np.ndarray  # The ends of the scale to draw. They are finite, even if the head's bounds are not.
    high: np.ndarray
    mean: np.ndarray | None  # None without a network.
    deviation: np.ndarray | None


Head = DiscreteHead | ContinuousHead


class Channel(TypedDict):
    """One reward channel in the current episode, whose steps are grouped into equal bins."""

    name: str
    heads: list[str]  # The heads that learn from it.
    earned: float
    earned_before: float | None  # In the previous episode.
    terms: dict[str, float]  # How much of `earned` each reward term paid.
    rewards: list[float]  # The sum in each bin.
    values: list[tuple[int, float]]  # The network's value in each bin that has one. Empty without a network.


class Play(TypedDict):
    """The watched game at one step."""

    frame: np.ndarray | None
    score: float
    steps: int
    observations: list[Observation]
    heads: list[Head]
    keys: dict[str, bool]  # Whether each of the game's keys is held.
    channels: list[Channel]


class Figure(TypedDict):
    """One headline number."""

    label: str
    value: str
    note: str


CurvePoint = tuple[int, float, int]  # The run's steps, a mean score, and how many episodes it is the mean of.


class Scene(TypedDict):
    """Everything that the page and the video show."""

    title: str
    player: str
    backend: str
    state: str  # Such as Training, Starting or Ended.
    is_moving: bool
    figures: list[Figure]
    curve: list[CurvePoint]
    play: Play | None  # None until the game has started.


def halted(scene: Scene, state: str) -> Scene:
    """The same scene, for a run that is no longer playing."""
    return {**scene, "state": state, "is_moving": False}


def is_final(scene: Scene) -> bool:
    return scene["state"] in (ENDED, CRASHED)


def label_of(head: Head, index: int) -> str:
    """The name of one of a head's actions or numbers."""
    if head["kind"] == "discrete" and head["cells"]:
        row, column = divmod(index, head["cells"][1])
        return f"x {column}, y {row}"
    return head["labels"][index] if index < len(head["labels"]) else str(index)


def key_label(key: str) -> str:
    return "SPACE" if key == " " else key.upper().replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def compact(number: float) -> str:
    """A number in about five characters."""
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(number) < 1e13:
            return f"{number / size:.{0 if abs(number) >= 100 * size else 1}f}{letter}"
    if not abs(number) < 1e13:
        return f"{number:.0e}"
    decimals = 0 if number == round(number) or abs(number) >= 100 else 1 if abs(number) >= 10 else 2
    return f"{number:z,.{decimals}f}"
