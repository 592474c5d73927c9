"""Name the method of a game that returns the wrong kind of thing, before that fails somewhere else."""

from collections.abc import Mapping
from typing import Any

from playloop.plugins.contract import Outcome
from playloop.plugins.errors import UserError


def one(method: str, returned: Any, kind: type) -> Any:
    if not isinstance(returned, kind):
        wanted = "dict by name" if kind is Mapping else kind.__name__
        raise UserError(f"The game's {method} must return a {wanted}, not {_kinds(returned)}.")
    return returned


def with_outcome(returned: Any, first: str) -> tuple[Any, Outcome]:
    """What one game's `step` returned."""
    if not (isinstance(returned, tuple | list) and len(returned) == 2 and isinstance(returned[1], Outcome)):
        raise UserError(f"The game's step must return ({first}, Outcome), not {_kinds(returned)}.")
    return returned[0], returned[1]


def _kinds(value: Any) -> str:
    if type(value) is tuple:
        return f"({', '.join(map(_kinds, value))})"
    return "array" if hasattr(value, "shape") else type(value).__name__
