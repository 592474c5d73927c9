"""What can be done to a game: the agent's action heads, and the steps of a macro."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.checks import within
from playloop.plugins.screen.description.keys import MOUSE_BUTTONS, check_typable, key_name
from playloop.plugins.screen.description.picture import Box, Point
from playloop.plugins.specs import Categorical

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

    def action(self, choice: int) -> Action:
        return list(self.actions.values())[choice]


@dataclass(frozen=True)
class Pointer:
    """A head that puts the pointer at the centre of one cell of a grid laid over `box`."""

    box: Box
    rows: int
    columns: int
    click: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        within(self, 1, 128, "rows", "columns")
        self.action(0)  # Checks the buttons' names.

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def keys(self) -> tuple[str, ...]:
        return self.action(0).click

    def head(self, channel: str, seen: Box | None = None) -> Categorical:
        """`seen` is the part of the window that the network's picture covers, if that is known."""
        area = self.box.share_of(seen) if seen else None
        return Categorical(self.size, channel=channel, cells=(self.rows, self.columns), area=area)

    def action(self, choice: int) -> Action:
        row, column = divmod(choice, self.columns)
        centre = Point(
            self.box.top + (2 * row + 1) * self.box.height // (2 * self.rows),
            self.box.left + (2 * column + 1) * self.box.width // (2 * self.columns),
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
    key: str

    def __post_init__(self) -> None:
        key_name(self.key)


@dataclass(frozen=True)
class Type:
    text: str

    def __post_init__(self) -> None:
        check_typable(self.text)


@dataclass(frozen=True)
class Click:
    point: Point
    button: str = "mouse_left"

    def __post_init__(self) -> None:
        if key_name(self.button) not in MOUSE_BUTTONS:
            raise UserError(f"button must be one of {', '.join(MOUSE_BUTTONS)}, not {self.button!r}.")


@dataclass(frozen=True)
class Wait:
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
