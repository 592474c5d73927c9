"""What can be done to a game: the agent's action heads, and the steps of a macro."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from playloop.plugins.contract import Array
from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.checks import within
from playloop.plugins.screen.description.keys import MOUSE_BUTTONS, check_typable, key_name
from playloop.plugins.screen.description.picture import Box, Point
from playloop.plugins.specs import Categorical, Continuous

_LONGEST_WAIT = 600


@dataclass(frozen=True)
class Action:
    """Keys and mouse buttons stay down until a later action drops them. The rest happens once."""

    keys: tuple[str, ...] = ()
    point: Point | None = None  # Put the pointer here.
    move: Point | None = None  # Move it by this many rows and columns.
    scroll: int = 0  # Notches of the wheel, upwards.
    click: tuple[str, ...] = ()  # Press these afresh, even if the last action held them.

    def __post_init__(self) -> None:
        for name in ("keys", "click"):
            object.__setattr__(self, name, tuple(map(key_name, getattr(self, name))))
        within(self, -100, 100, "scroll")


def together(actions: Iterable[Action]) -> Action:
    """One choice from each head, as one action."""
    actions = list(actions)
    moves = [action.move for action in actions if action.move]
    return Action(
        keys=tuple(key for action in actions for key in action.keys),
        point=next((action.point for action in actions if action.point), None),
        move=Point(*map(sum, zip(*moves, strict=True))) if moves else None,
        scroll=sum(action.scroll for action in actions),
        click=tuple(key for action in actions for key in action.click),
    )


@dataclass(frozen=True)
class Buttons:
    """A head that chooses one of these named actions. They are numbered in this order."""

    actions: Mapping[str, Action]

    def __post_init__(self) -> None:
        if len(self.actions) < 2:
            raise UserError("A head needs at least two actions. Add one that holds nothing: none = [].")

    @property
    def size(self) -> int:
        return len(self.actions)

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(key for action in self.actions.values() for key in (*action.keys, *action.click))

    def head(self, channel: str, seen: Box | None = None) -> Categorical:
        return Categorical(self.size, channel=channel, labels=tuple(self.actions))

    def random_choice(self, random: np.random.Generator) -> int:
        return int(random.integers(self.size))

    def action(self, choice: Array) -> Action:
        return list(self.actions.values())[int(choice)]


@dataclass(frozen=True)
class Pointer:
    """A head that puts the pointer at the centre of one cell of a grid laid over `box`.

    Without `rows` and `columns` it is a continuous head, whose choice is any row and column of the box.
    """

    box: Box
    rows: int | None = None
    columns: int | None = None
    click: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if (self.rows is None) != (self.columns is None):
            raise UserError("Give both rows and columns, or neither for a pointer that can go to any pixel.")
        within(self, 1, 128, "rows", "columns")
        Action(click=self.click)  # Checks the buttons' names.

    @property
    def cells(self) -> tuple[int, int] | None:
        return (self.rows, self.columns) if self.rows and self.columns else None

    @property
    def size(self) -> int:
        return self.head("reward").size

    @property
    def keys(self) -> tuple[str, ...]:
        return Action(click=self.click).click

    def head(self, channel: str, seen: Box | None = None) -> Categorical | Continuous:
        """`seen` is the part of the window that the network's picture covers, if that is known."""
        top, left, bottom, right = self.box
        if not self.cells:
            return Continuous((top, left), (bottom - 1, right - 1), channel, labels=("row", "column"))
        area = self.box.share_of(seen) if seen else None
        return Categorical(math.prod(self.cells), channel=channel, cells=self.cells, area=area)

    def random_choice(self, random: np.random.Generator) -> Array:
        return self.choice_at(Point(*random.integers(self.box[:2], self.box[2:]).tolist()))

    def choice_at(self, point: Point) -> Array:
        """The choice nearest to a point, which may lie outside the box."""
        box = self.box
        row, column = (
            min(max(point.row, box.top), box.bottom - 1),
            min(max(point.column, box.left), box.right - 1),
        )
        if not self.cells:
            return np.array([row, column], np.float32)
        rows, columns = self.cells
        return (row - box.top) * rows // box.height * columns + (column - box.left) * columns // box.width

    def action(self, choice: Array) -> Action:
        if not self.cells:
            return Action(point=Point(*(round(float(place)) for place in choice)), click=self.click)
        rows, columns = self.cells
        row, column = divmod(int(choice), columns)
        centre = Point(
            self.box.top + (2 * row + 1) * self.box.height // (2 * rows),
            self.box.left + (2 * column + 1) * self.box.width // (2 * columns),
        )
        return Action(point=centre, click=self.click)


@dataclass(frozen=True)
class Hold:
    """Hold these keys together, then let go."""

    keys: tuple[str, ...]
    seconds: float

    def __post_init__(self) -> None:
        Action(self.keys)
        within(self, 0, _LONGEST_WAIT, "seconds")


@dataclass(frozen=True)
class Tap:
    """Press a key and let it go."""

    key: str

    def __post_init__(self) -> None:
        key_name(self.key)


@dataclass(frozen=True)
class Type:
    """Type some text, a character at a time."""

    text: str

    def __post_init__(self) -> None:
        check_typable(self.text)


@dataclass(frozen=True)
class Click:
    """Click at a point of the window."""

    point: Point
    button: str = "mouse_left"

    def __post_init__(self) -> None:
        if key_name(self.button) not in MOUSE_BUTTONS:
            raise UserError(f"button must be one of {', '.join(MOUSE_BUTTONS)}, not {self.button!r}.")


@dataclass(frozen=True)
class Wait:
    """Let some game time pass."""

    seconds: float

    def __post_init__(self) -> None:
        within(self, 0, _LONGEST_WAIT, "seconds")


@dataclass(frozen=True)
class Until:
    """Wait until these conditions hold, but no longer than `seconds`."""

    when: tuple[str, ...]
    seconds: float = 10.0

    def __post_init__(self) -> None:
        within(self, 0, _LONGEST_WAIT, "seconds")


@dataclass(frozen=True)
class When:
    """Take `step` only if the window shows all of these conditions or endings at that moment."""

    conditions: tuple[str, ...]
    step: "MacroStep"

    def __post_init__(self) -> None:
        if not self.conditions:
            raise UserError("when needs at least one condition.")


MacroStep = Hold | Tap | Type | Click | Wait | Until | When
Macro = tuple[MacroStep, ...]


def all_steps(macro: Macro) -> Iterator[MacroStep]:
    """A macro's steps, with those that a `When` holds."""
    for step in macro:
        yield step
        if isinstance(step, When):
            yield from all_steps((step.step,))
