"""Turn what a user typed, as flags or in a file, into values of named settings."""

import contextlib
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_origin

from playloop.plugins.errors import UserError, nearest
from playloop.plugins.settings import Setting, declared, is_truth, read_toml

_FLAG = re.compile(r"--?[A-Za-z]")  # So that -1 is a value.


class Given(NamedTuple):
    """One thing that the user typed."""

    spelling: str  # In lower case, with underscores.
    value: Any
    origin: str  # How messages refer to it: "--lr", or "run.toml: lr".
    bare: bool = False  # A flag with no value after it.

    @property
    def is_from_file(self) -> bool:
        return ": " in self.origin


class SettingError(UserError):
    """A refusal that knows which settings it concerns, so that it can name the file that gave them."""

    def __init__(self, message: str, *settings: Setting) -> None:
        super().__init__(message)
        self.settings = settings


@contextlib.contextmanager
def concerning(*settings: Setting) -> Iterator[None]:
    """A refusal within this is about these settings."""
    try:
        yield
    except UserError as error:
        raise SettingError(str(error), *settings) from error.__cause__


def normalize(spelling: str) -> str:
    return spelling.lstrip("-").replace("-", "_").lower()


def as_typed(value: Any) -> str:
    """A value as it would be typed."""
    if isinstance(value, dict):
        value = tuple(f"{key}={item}" for key, item in value.items())
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def from_arguments(
    arguments: list[str], operand: str | None = None, switches: Container[str] = (), several: bool = False
) -> list[Given]:
    """Reads `--name value`, `--name=value` and a bare `--name`, with one dash or two.

    One word that belongs to no flag gives the setting `operand`, also after one of the `switches`.
    With `several`, all such words give it, as a list.
    """
    given: list[Given] = []
    waiting, operands = list(arguments), []
    while waiting:
        word = waiting.pop(0)
        if several and not _FLAG.match(word):
            operands.append(word)
            continue
        if not several and any(item.spelling == operand for item in given):
            operand = None
        if operand and not _FLAG.match(word):
            word = f"--{operand}={word}"
        if not _FLAG.match(word):
            raise UserError(
                f"Unexpected {word!r}. Write settings as --name value, such as --game FILE or --model_name RUN, "
                "and quote a value with spaces."
            )
        flag, equals, value = word.partition("=")
        has_value = bool(waiting) and not _FLAG.match(waiting[0])
        if has_value and operand and normalize(flag) in switches:
            has_value = is_truth(waiting[0])
        if equals:
            given.append(Given(normalize(flag), value, flag))
        elif has_value:
            given.append(Given(normalize(flag), waiting.pop(0), flag))
        else:
            given.append(Given(normalize(flag), True, flag, bare=True))
    if operand and operands and any(item.spelling == operand for item in given):
        raise UserError(f"{operands[0]!r} and --{operand} set the same thing. Give only one.")
    return [*given, Given(str(operand), operands, f"--{operand}")] if operands else given


def from_file(path: Path) -> list[Given]:
    given = from_table(read_toml(path), path)
    for item in given:
        if item.spelling == "config":
            raise UserError(f"{item.origin} names another file. Copy that file's settings here instead.")
    return given


def from_table(table: Mapping[str, Any], path: Path) -> list[Given]:
    """The lines of one table of a file, where TOML takes `Seed` and `seed` for different keys."""
    given: dict[str, Given] = {}
    for item in from_values(table, f"{path}: "):
        if (earlier := given.setdefault(item.spelling, item)) is not item:
            raise UserError(f"{earlier.origin} and {item.origin} set the same thing. Give only one.")
    return list(given.values())


def from_values(values: Mapping[str, Any], prefix: str = "") -> list[Given]:
    """Messages refer to each by its name after `prefix`."""
    return [Given(normalize(str(name)), value, f"{prefix}{name}") for name, value in values.items()]


class Catalogue:
    """The settings that apply, under all their spellings."""

    def __init__(self, sections: Iterable[type], aliases: Mapping[str, str] | None = None) -> None:
        self.settings: dict[str, Setting] = {}
        for section in sections:
            for name, setting in declared(section).items():
                if name in self.settings:
                    raise UserError(
                        f"{section.__name__} declares {name!r}, which is taken. Rename that setting."
                    )
                self.settings[name] = setting
        self.spellings = {
            normalize(spelling): name
            for name, setting in self.settings.items()
            for spelling in (name, *setting.aliases)
        }
        for spelling, target in (aliases or {}).items():
            if target.partition(".")[0] in self.settings:
                self.spellings[normalize(spelling)] = target

    def __contains__(self, given: Given) -> bool:
        return given.spelling in self.spellings or self._negated(given) is not None

    def read(self, typed: Iterable[Given]) -> dict[str, Any]:
        """Typed values by setting name. Passes over whatever is not in the catalogue."""
        values: dict[str, Any] = {}
        origins: dict[str, Given] = {}
        for given in typed:
            if given not in self:
                continue
            negated = self._negated(given)
            name, _, key = (negated or self.spellings[given.spelling]).partition(".")
            setting = self.settings[name]
            if given.bare and setting.kind is not bool and "on" not in getattr(setting.kind, "__args__", ()):
                raise UserError(f"{given.origin} needs a value. {setting.help}")
            value = setting.read({key: given.value} if key else given.value, given.origin)
            if get_origin(setting.kind) is dict:
                value = values.get(name, {}) | value
            else:
                value, earlier = (
                    not value if negated else value,
                    origins.setdefault(setting.group or name, given),
                )
                agrees = name in values and values[name] == value
                if earlier.spelling != given.spelling and not agrees:
                    raise UserError(f"{earlier.origin} and {given.origin} set the same thing. Give only one.")
            values[name] = value
        return values

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: setting.default for name, setting in self.settings.items()}

    def merge(self, *layers: Mapping[str, Any]) -> dict[str, Any]:
        """Later layers win. Tables merge by key, and a setting displaces the others of its group."""
        merged: dict[str, Any] = {}
        for layer in layers:
            groups = {self.settings[name].group for name in layer} - {None}
            for name in merged:
                setting = self.settings[name]
                if setting.group in groups:
                    merged[name] = None if setting.is_optional else setting.default
            for name, value in layer.items():
                merged[name] = merged.get(name, {}) | value if isinstance(value, dict) else value
        return merged

    def suggest(self, given: Given) -> str | None:
        return nearest(given.spelling, (spelling for spelling in self.spellings if len(spelling) > 2))

    def _negated(self, given: Given) -> str | None:
        """The switch that --noNAME or --no-NAME turns off."""
        if given.spelling in self.spellings or not given.spelling.startswith("no"):
            return None
        name = self.spellings.get(given.spelling[2:].lstrip("_"))
        return name if name in self.settings and self.settings[name].kind is bool else None
