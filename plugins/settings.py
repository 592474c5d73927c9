"""Declare a setting once, as a typed dataclass field, and read it from a flag or a file.

    @dataclass(frozen=True)
    class MazeSettings:
        walls: int = setting(25, "Walls in a generated maze.", at_least=0, aliases=("n_walls",))

Types: bool, int, float, str, a Literal of strings, `tuple[X, ...]` (typed as `a,b`), `dict[str, X]`
(typed as `a=1,b=2`), and any of them `| None` (typed as `none`). Checks that span several settings
go in `__post_init__` and raise `UserError`.
"""

import dataclasses
import functools
import math
import os
import re
import reprlib
import tomllib
import types
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from playloop.plugins.errors import UserError, nearest

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
_TRUTHS |= {"false": False, "no": False, "off": False, "0": False}
_LARGEST_INTEGER = 2**62
_LARGEST_TEXT_FILE = 2**20
_DEEPEST_TOML = 32
_LONG_DOTTED_NAME = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{_DEEPEST_TOML}}}")
# A string that is never closed runs to the end, so that no part of the text is searched twice.
_TOML_STRINGS = (
    r'"""(?:\\.|(?!""").)*+"*',
    r"'''(?:(?!''').)*+'*",
    r'"(?:\\.|[^"\n])*+"?',
    r"'[^'\n]*+'?",
)
_TOML_STRING_OR_COMMENT = re.compile("|".join([*_TOML_STRINGS, r"#[^\n]*"]), re.DOTALL)
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 120


@dataclasses.dataclass(frozen=True)
class Setting:
    """A declared setting."""

    default: Any
    help: str
    aliases: tuple[str, ...] = ()
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    # Settings in one group are ways to say the same thing, so only one of them may be given.
    group: str | None = None
    # True where a run cannot continue with another value.
    fixed: bool = False
    # False for what concerns one command only, and so is not taken from a run that continues.
    remembered: bool = True
    # True for what takes the place of a map, and so is not taken from a run when --map_name is given.
    replaces_map: bool = False
    # When it has any effect: "other" (is on), "other=a,b" or "other!=a,b".
    # Join conditions with a space where all must hold, and with | where one must.
    needs: str = ""
    choices: tuple[str, ...] = ()  # What a `str` may be, where that is too much to write as a Literal.
    synonyms: Mapping[str, str] = dataclasses.field(default_factory=dict)  # Other words for its values.
    variable: str = ""  # An environment variable that gives it where no flag or file does.
    secret: bool = False  # True for what no message or help text may repeat.
    is_path: bool = False  # It is made absolute, so that a run means the same from any folder.
    # For a setting that is newer than some runs: the value that stands for what those runs did.
    formerly: Any = dataclasses.field(default_factory=lambda: dataclasses.MISSING)
    name: str = ""
    kind: Any = None

    @property
    def is_optional(self) -> bool:
        return type(None) in get_args(self.kind)

    @property
    def holds_text(self) -> bool:
        """Whether a value can hold any text, and not just numbers, switches and listed words."""
        return _holds_text(self.kind) and not self.choices

    def unmet_need(self, values: Mapping[str, Any]) -> str | None:
        """The first of `needs` that `values` leave unmet, in words."""
        for need in self.needs.split():
            # An alternative may name a setting that the chosen agent lacks.
            possible = [option for option in need.split("|") if re.split("!?=", option)[0] in values]
            unmet = [_unmet(alternative, values) for alternative in possible or need.split("|")]
            if all(unmet):
                return " or ".join(map(str, unmet))
        return None

    def read(self, value: Any, origin: str) -> Any:
        """`value`, as typed or as a file held it, in this setting's type. `origin` starts any error."""
        try:
            return self._convert(self.synonyms.get(str(value).lower(), value), self.kind)
        except ValueError as error:
            found = "" if self.secret else f", not {_BRIEF.repr(value)}"
            raise UserError(f"{origin} {error}{found}.") from None

    def _convert(self, value: Any, kind: Any) -> Any:
        container, parts = get_origin(kind), get_args(kind)
        if container in (Union, types.UnionType):
            is_none = value is None or (isinstance(value, str) and value.lower() == "none")
            return None if is_none else self._convert(value, parts[0])
        if container is Literal or self.choices:
            return _choice(value, self.choices or parts)
        if container is tuple:
            return tuple(self._convert(item, parts[0]) for item in _items(value))
        if container is dict:
            # In a table, true, false and None are words, as they are in name=value on the command line.
            return {
                key: self._convert(str(item) if isinstance(item, bool | None) else item, parts[1])
                for key, item in _table(value).items()
            }
        if kind is bool:
            if not is_truth(str(value)):
                raise ValueError("must be true or false")
            return _TRUTHS[str(value).lower()]
        if kind is str:
            text = _text(value)
            return str(Path(text).absolute()) if self.is_path and text else text
        return self._bounded(_number(value, kind))

    def _bounded(self, number: float) -> float:
        if self.at_least is not None and number < self.at_least:
            raise ValueError(f"must be at least {self.at_least:,}")
        if self.above is not None and number <= self.above:
            raise ValueError(f"must be above {self.above:,}")
        if self.at_most is not None and number > self.at_most:
            raise ValueError(f"must be at most {self.at_most:,}")
        return number


def setting(default: Any, help: str, **rules: Any) -> Any:
    """A dataclass field with one sentence of help. `rules` are the further fields of `Setting`."""
    metadata = {"setting": Setting(default, help, **rules)}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def declared(settings_class: type) -> dict[str, Setting]:
    """The settings of a dataclass, by name. A plain field counts as a setting without help."""
    return dict(_declared(settings_class))


@functools.cache
def _declared(settings_class: type) -> dict[str, Setting]:
    kinds = get_type_hints(settings_class)
    return {
        field.name: dataclasses.replace(
            field.metadata.get("setting") or Setting(field.default, ""),
            name=field.name,
            kind=kinds[field.name],
        )
        for field in dataclasses.fields(settings_class)
    }


def read_text(path: Path) -> str:
    """A small UTF-8 file, with or without a byte-order mark, and with any line endings."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_TEXT_FILE + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > _LARGEST_TEXT_FILE:
        raise UserError(f"{path} is over 1 MB, too large to be the file meant. Check the path.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    too_deep = UserError(
        f"{path} nests names or lists over {_DEEPEST_TOML} deep. Write it with fewer levels."
    )
    # The parser would take minutes over a long enough dotted name, so those are looked for first.
    if _LONG_DOTTED_NAME.search(_TOML_STRING_OR_COMMENT.sub("x", text)):
        raise too_deep
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Write name = value, with text in quotes "
            "(single ones for a path with backslashes), and true and false in lower case."
        ) from None
    if _is_deeper(document, _DEEPEST_TOML):
        raise too_deep
    return document


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(each, levels - 1) for each in inner)


def _holds_text(kind: Any) -> bool:
    return kind is str or any(map(_holds_text, get_args(kind)))


def is_truth(word: str) -> bool:
    """Whether a switch would take this as its value."""
    return word.lower() in _TRUTHS


def _unmet(condition: str, values: Mapping[str, Any]) -> str | None:
    name, sign, listed = [*re.split("(!?=)", condition), "", ""][:3]
    value, options = values.get(name), listed.split(",")
    if sign == "=" and listed == "None":
        return None if value is None else f"no --{name}"
    if sign == "=":
        listing = " or ".join(options) if len(options) <= 6 else f"such as {', '.join(options[:6])}"
        return None if str(value) in options else f"--{name} {listing}"
    if sign == "!=":
        return f"a --{name} other than {value}" if str(value) in options else None
    return f"--{name}" if value in (None, False, "none") else None


def _choice(value: Any, options: tuple[str, ...]) -> str:
    # "on" and "off" are also written as booleans, by TOML and by a bare flag.
    text = {True: "on", False: "off"}[value] if isinstance(value, bool) else str(value)
    for option in options:
        if option.lower().replace("-", "_") == text.lower().replace("-", "_"):
            return option
    suggestion = nearest(text, options)
    hint = f" (did you mean {suggestion}?)" if suggestion else ""
    raise ValueError(f"must be one of {', '.join(options)}{hint}")


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | os.PathLike):
        raise ValueError("must be text")
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    # No path can hold the first. The rest stand for bytes that are no text in this locale.
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("must be text without NUL or bytes of another encoding")
    # A shell leaves the ~ of --flag=~/path alone, as does a settings file.
    return os.path.expanduser(text) if re.match(r"~[/\\]", text) else text


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [
            item.strip()
            for item in value.strip().removeprefix("[").removesuffix("]").split(",")
            if item.strip()
        ]
    return list(value) if isinstance(value, list | tuple) else [value]


def _table(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    pairs = [str(item).partition("=") for item in _items(value)]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError("must be pairs such as name=0.5,other=1")
    return {key.strip(): item.strip() for key, _, item in pairs}


def _number(value: Any, kind: type) -> Any:
    """Accepts `1e6` and `1_000_000` as whole numbers too."""
    wanted = "must be a whole number" if kind is int else "must be a finite number"
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        raise ValueError(wanted) from None
    if not number.is_finite() or not math.isfinite(number):
        raise ValueError(wanted)
    if kind is not int:
        return float(number)
    if abs(number) > _LARGEST_INTEGER:
        raise ValueError(f"must be within {_LARGEST_INTEGER:.0e} of zero")
    if number != number.to_integral_value():
        raise ValueError(wanted)
    return int(number)
