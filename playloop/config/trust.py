"""A stored run may name a game file, a module, a network or an agent. Such code runs only if the user named it too."""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from playloop.plugins import registry
from playloop.plugins.cache import cache_folder
from playloop.plugins.errors import UserError


def approve(typed: Mapping[str, Any]) -> dict[str, str]:
    """Note the code that the user named, so that their own runs open without naming it again.

    Returns those settings as a run stores them, meaning the same from any folder.
    """
    references = dict(code(typed))
    for reference in references.values():
        with contextlib.suppress(OSError):
            _mark(reference).parent.mkdir(parents=True, exist_ok=True)
            _mark(reference).touch()
    return references


def require(saved: Mapping[str, Any]) -> None:
    for name, reference in code(saved):
        if not _mark(reference).exists():
            raise UserError(
                f"This run's {name} is {saved[name]}, which would run code. If you trust it, give it as --{name}."
            )


def code(values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The settings that name code, with any path made absolute."""
    if registry.names_code(game := str(values.get("game"))):
        yield "game", registry.canonical(game)
    for name in ("network", "agent_mode"):
        if ":" in (reference := str(values.get(name))):
            yield name, registry.absolute(reference)


def _mark(reference: str) -> Path:
    return cache_folder() / "trusted" / hashlib.sha256(reference.encode(errors="replace")).hexdigest()
