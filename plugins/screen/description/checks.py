"""Checks shared by the parts of a game's description."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from playloop.plugins.errors import UserError


def within(part: object, low: float, high: float, *names: str) -> None:
    """Each named field of `part` must lie between `low` and `high`, or be None."""
    for name in names:
        value = getattr(part, name)
        if value is not None and not low <= value <= high:
            allowed = f"from {low:g} to {high:g}" if math.isfinite(high) else f"at least {low:g}"
            raise UserError(f"{name} must be {allowed}, not {value}.")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Start the message of any `UserError` with where the mistake is."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
