"""Read a sweep's [search] table as Optuna's distributions, and list their values."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias, get_origin

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from playloop.config.flags import Catalogue, Given, as_typed, normalize
from playloop.plugins.errors import UserError, unknown
from playloop.plugins.settings import Setting

Distribution: TypeAlias = CategoricalDistribution | FloatDistribution | IntDistribution
# Both go by a setting's name, or by NAME.KEY for one entry of a table.
Space = dict[str, Distribution]
Point = dict[str, Any]

_RANGE_KEYS = {"low": "low", "high": "high", "min": "low", "max": "high", "step": "step", "log": "log"}
_FORMS = "a list such as [0.1, 0.2], or a range such as { low = 0.1, high = 0.2 }"
_MOST_DIMENSIONS, _MOST_CHOICES, _MOST_STEPS = 100, 1000, 100_000
_FARTHEST_END = 1e15  # Optuna draws floats, which beyond this no longer tell whole numbers apart.


@dataclass(frozen=True)
class Entry:
    """One line of [search]."""

    given: Given
    key: str = ""  # For one entry of a table of settings.

    @classmethod
    def of(cls, written: str, value: Any, origin: str) -> "Entry":
        spelling, _, key = written.partition(".")
        return cls(Given(normalize(spelling), value, origin), key)


def read_space(entries: Sequence[Entry], catalogue: Catalogue) -> Space:
    space: Space = {}
    for entry in entries:
        for name, distribution in _dimensions(entry, catalogue):
            if name in space:
                raise UserError(f"{entry.given.origin} searches {name} a second time. Give it once.")
            if len(space) == _MOST_DIMENSIONS:
                raise UserError(
                    f"{entry.given.origin} is past the {_MOST_DIMENSIONS} settings that a sweep can search."
                )
            space[name] = distribution
    return space


def values(distribution: Distribution) -> Sequence[Any] | None:
    """Every value, or None for a range without steps."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices
    if isinstance(distribution, IntDistribution):
        return range(distribution.low, distribution.high + 1, distribution.step)
    if distribution.step is None:
        return None
    low, high, step = (Decimal(str(x)) for x in (distribution.low, distribution.high, distribution.step))
    return [float(low + index * step) for index in range(int((high - low) / step) + 1)]


def size(space: Space) -> float:
    """How many different points there are, which may be infinite."""
    counts = [math.inf if found is None else len(found) for found in map(values, space.values())]
    # A product of whole numbers can be too large to multiply by a float.
    return math.inf if math.inf in counts else math.prod(counts)


def grid(axes: Mapping[str, Any]) -> Iterator[Point]:
    """Every combination. The last axis changes fastest."""
    return (dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values()))


def extremes(space: Space) -> dict[str, Sequence[Any]]:
    """Every choice, and both ends of every range."""
    return {
        name: kind.choices if isinstance(kind, CategoricalDistribution) else (kind.low, kind.high)
        for name, kind in space.items()
    }


def _dimensions(entry: Entry, catalogue: Catalogue) -> Iterator[tuple[str, Distribution]]:
    spelling, written, origin, _ = entry.given
    if spelling not in catalogue.spellings:
        raise unknown("setting in [search]", spelling, catalogue.settings)
    name, _, key = catalogue.spellings[spelling].partition(".")
    setting, key = catalogue.settings[name], key or entry.key
    is_table = get_origin(setting.kind) is dict
    if key and not is_table:
        raise UserError(f"{origin}: {name} is no table, so it has no entry {key!r}. Search {name} itself.")
    if is_table and not key and isinstance(written, dict) and written:
        for inner, value in written.items():
            yield from _dimensions(Entry(Given(name, value, f"{origin}.{inner}"), inner), catalogue)
        return

    def read(value: Any) -> Any:
        return setting.read({key: value}, origin)[key] if key else setting.read(value, origin)

    if isinstance(written, list) and written:
        distribution: Distribution = _choices([read(value) for value in written], origin)
    elif isinstance(written, dict):
        distribution = _range(written, read, origin)
    else:
        raise UserError(f"{origin} must be {_FORMS}. A single value belongs under [settings].")
    yield f"{name}.{key}" if key else name, distribution


def _choices(options: list[Any], origin: str) -> CategoricalDistribution:
    if len(options) > _MOST_CHOICES:
        raise UserError(f"{origin} lists over {_MOST_CHOICES:,} values. List fewer, or give a range.")
    # Optuna stores only scalars, so the rest are kept as the text of their flag.
    choices = [option if isinstance(option, int | float | str) else as_typed(option) for option in options]
    if repeated := [choice for index, choice in enumerate(choices) if choice in choices[:index]]:
        raise UserError(f"{origin} holds {repeated[0]!r} twice. Give each value once.")
    return CategoricalDistribution(choices)


def _range(written: Mapping[str, Any], read: Callable[[Any], Any], origin: str) -> Distribution:
    parts = {_RANGE_KEYS.get(key.lower(), key): value for key, value in written.items()}
    if len(parts) < len(written) or not {"low", "high"} <= parts.keys() <= set(_RANGE_KEYS.values()):
        raise UserError(
            f"{origin} has {', '.join(written) or 'nothing'}. It must be {_FORMS}, which may add step or log."
        )
    low, high = read(parts["low"]), read(parts["high"])
    if {type(low), type(high)} not in ({int}, {float}):
        raise UserError(f"{origin} is no number, so it can have no range. List its values.")
    if low >= high:
        raise UserError(f"{origin} must have its low below its high, not {low} and {high}.")
    if max(-low, high) > _FARTHEST_END:
        raise UserError(f"{origin} must have its low and high within {_FARTHEST_END:.0e} of zero. Narrow it.")
    log = Setting(False, "", kind=bool).read(parts.get("log", False), f"{origin}.log")
    step = Setting(None, "", above=0, kind=type(low) | None).read(parts.get("step"), f"{origin}.step")
    if log and (step or low <= 0):
        raise UserError(f"{origin} has log = true, so it needs a low above 0 and no step.")
    if step and (high - low) / step > _MOST_STEPS:
        raise UserError(f"{origin} has over {_MOST_STEPS:,} steps. Raise its step, or leave it out.")
    with warnings.catch_warnings(action="ignore"):  # Optuna lowers such a high, which is refused below.
        kind = IntDistribution if isinstance(low, int) else FloatDistribution
        found = kind(low, high, log, step or (1 if isinstance(low, int) else None))
    if found.high != high:
        raise UserError(
            f"{origin}: steps of {step} from {low} pass over {high}. Change its step or its high."
        )
    return found
