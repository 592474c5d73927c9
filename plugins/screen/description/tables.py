"""Build the parts of a game's description from TOML values, led by the parts' own type annotations."""

import dataclasses
import os
import types
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Union, get_args, get_origin, get_type_hints

from playloop.plugins.errors import UserError, unknown
from playloop.plugins.screen.description.actions import (
    Action,
    Click,
    Hold,
    MacroStep,
    Tap,
    Type,
    Until,
    Wait,
    When,
)
from playloop.plugins.screen.description.checks import located
from playloop.plugins.screen.description.picture import Box, Point
from playloop.plugins.screen.reading.pixels import Color
from playloop.plugins.settings import Setting

# A macro step is a table with one of these keys, whose value is the step's first field.
_STEPS = {"tap": Tap, "hold": Hold, "type": Type, "click": Click, "wait": Wait, "until": Until}


def table(value: Any, place: str, known: Collection[str] | None = None) -> dict[str, Any]:
    """`value`, which must be a table with no keys but the `known` ones."""
    if not isinstance(value, dict):
        raise UserError(f"{place} must be a table, such as [{place}], not {value!r}.")
    for key in value:
        if known is not None and key not in known:
            with located(place):
                raise unknown("key", key, known)
    return value


@dataclasses.dataclass
class Builder:
    """Builds the parts of one game file."""

    folder: Path  # Paths in the file are relative to this.
    regions: Mapping[str, Box] = dataclasses.field(default_factory=dict)

    def part(self, kind: type, value: Any, place: str) -> Any:
        """A dataclass from a table of its fields."""
        fields = [field for field in dataclasses.fields(kind) if field.init]
        given = self.fields(kind, value, place, [field.name for field in fields])
        for field in fields:
            if field.name not in given and field.default is field.default_factory is dataclasses.MISSING:
                raise UserError(f"{place} needs a value for {field.name!r}.")
        with located(place):
            return kind(**given)

    def fields(self, kind: type, value: Any, place: str, names: Collection[str]) -> dict[str, Any]:
        """Those of a dataclass's fields called `names` that a table gives."""
        kinds = get_type_hints(kind)
        given = table(value, place, names)
        return {name: self.value(kinds[name], item, f"{place}.{name}") for name, item in given.items()}

    def value(self, kind: Any, value: Any, place: str) -> Any:
        container, parts = get_origin(kind), get_args(kind)
        if kind == MacroStep:
            return self._step(value, place)
        if container in (Union, types.UnionType):
            # TOML has no null, so "none" switches off whatever may be None.
            is_none = type(None) in parts and isinstance(value, str) and value.lower() == "none"
            return None if is_none else self.value(parts[0], value, place)
        if container is Mapping:
            items = table(value, place).items()
            return {name: self.value(parts[1], item, f"{place}.{name}") for name, item in items}
        if container is tuple:
            return self._list(parts[0], value, place)
        if kind in (Box, Point, Color):
            return self._numbers(kind, value, place)
        if kind is Action:
            return self.part(Action, value if isinstance(value, dict) else {"keys": value}, place)
        if dataclasses.is_dataclass(kind):
            return self.part(kind, value, place)  # type: ignore[arg-type]
        if kind is Path:
            # Backslashes too, so that a file written on Windows works elsewhere.
            text = self.value(str, value, place).replace("\\", "/").replace("\0", "")
            return self.folder / os.path.expanduser(text)
        if kind is str and isinstance(value, str):
            return value  # A setting would expand ~/, even in a title or in text to type.
        return Setting(None, "", kind=kind).read(value, place)

    def _list(self, kind: Any, value: Any, place: str) -> tuple[Any, ...]:
        """A list of one may be written without its brackets."""
        is_one = not isinstance(value, list) or (
            kind in (Point, Color) and bool(value) and isinstance(value[0], int | float)
        )
        if is_one:
            return (self.value(kind, value, place),)
        return tuple(
            self.value(kind, item, f"{place}, item {number}") for number, item in enumerate(value, 1)
        )

    def _numbers(self, kind: Any, value: Any, place: str) -> Any:
        if kind is Box and isinstance(value, str) and self.regions:
            if value not in self.regions:
                with located(place):
                    raise unknown("region", value, self.regions)
            return self.regions[value]
        if kind is Color and isinstance(value, str) and len(value) == 7 and value[0] == "#":
            try:
                return Color(*bytes.fromhex(value[1:]))
            except (ValueError, TypeError):
                pass
        if not isinstance(value, list) or len(value) != len(kind._fields):
            raise UserError(f"{place} must be [{', '.join(kind._fields)}], not {value!r}.")
        return kind(*(self.value(int, number, place) for number in value))

    def _step(self, value: Any, place: str) -> MacroStep:
        verbs = [key for key in value if key in _STEPS] if isinstance(value, dict) else []
        if len(verbs) != 1:
            raise UserError(
                f'{place} must be one step, such as {{ tap = "enter" }}, not {value!r}. '
                f"The steps are {', '.join(_STEPS)}."
            )
        kind = _STEPS[verbs[0]]
        first, *others = (field.name for field in dataclasses.fields(kind))
        given = table(value, place, [verbs[0], *others, "when"])
        own = {first if key in _STEPS else key: item for key, item in given.items() if key != "when"}
        step = self.part(kind, own, place)
        if "when" not in given:
            return step
        conditions = self._list(str, given["when"], f"{place}.when")
        with located(place):
            return When(conditions, step)
