"""Names for the functions that a program passes in place of a `module:name`, since settings are text."""

import contextlib
import hashlib
import inspect
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from playloop.plugins.errors import UserError

_IN_MEMORY = "@python"  # Takes the module's place, for a function that no other process can import.
_PASSED: dict[str, Callable[..., Any]] = {}
_NAMED_AT: dict[str, float] = {}  # When each name of a passed game came to mean the object that it means now.


def name_function(function: Callable[..., Any]) -> str:
    """The reference that a run stores. `registry.load` gives this very function for it, until the process ends."""
    if module := importable_module(function):
        # A module beside the user's script can be imported only from there, so its file is stored instead.
        file = os.path.realpath(str(sys.modules[module].__file__))
        is_one_file = "." not in module and Path(file).name == f"{module}.py"
        reference = f"{file if is_one_file else module}:{function.__name__}"
    else:
        # The digest keeps another script's function of the same name from being taken for this one.
        inner, source = getattr(function, "func", function), ""
        with contextlib.suppress(OSError, TypeError):
            source = inspect.getsource(inner)
        name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        reference = f"{_IN_MEMORY}:{name}-{hashlib.sha256(source.encode()).hexdigest()[:8]}"
        while _PASSED.get(reference, function) != function:
            reference += "+"
    _PASSED[reference] = function
    return reference


def find_function(reference: str) -> Callable[..., Any] | None:
    """None if the reference is one to import."""
    if reference.startswith(f"{_IN_MEMORY}:") and reference not in _PASSED:
        name = reference.partition(":")[2].rpartition("-")[0]
        raise UserError(
            f"This run's network is the function {name}, which a program passed in and the run does not hold. "
            "Pass it again as network=, or put it in a file and give --network FILE.py:NAME."
        )
    return _PASSED.get(reference)


def note_new_game(name: str) -> None:
    _NAMED_AT[name] = time.time()


def require_same_game(name: str, run: Path) -> None:
    """Many objects get one name, such as that of their class. One passed after a run was saved is not its game."""
    if name in _NAMED_AT and _NAMED_AT[name] > run.stat().st_mtime:
        raise UserError(
            f"The game of {run.name} was passed from Python, and another of the same name has been passed since. "
            "Give the one that you mean as game=."
        )


def importable_module(thing: Any) -> str | None:
    """The module in which another process would find this class or function, if there is one."""
    if not (inspect.isclass(thing) or inspect.isfunction(thing)) or thing.__module__ == "__main__":
        return None
    module = sys.modules.get(thing.__module__)
    if getattr(module, thing.__qualname__, None) is not thing or not (
        file := getattr(module, "__file__", None)
    ):
        return None
    # The name of a file that was loaded by its path does not lead to it.
    parts, names = Path(file).with_suffix("").parts, tuple(thing.__module__.split("."))
    parts = parts[:-1] if parts[-1] == "__init__" else parts
    root, folders = Path(*parts[: -len(names)]).resolve(), {Path(folder).resolve() for folder in sys.path}
    return thing.__module__ if parts[-len(names) :] == names and root in folders else None
