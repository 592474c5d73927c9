"""A stored run may name a game file or a network factory. Such code runs only if the user named it too."""

import contextlib
import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from playloop.cache import cache_folder
from playloop.plugins import registry
from playloop.plugins.errors import UserError


def approve(typed: Mapping[str, Any]) -> None:
    """Note the code that the user named, so that their own runs open without naming it again."""
    for _, reference in _code(typed):
        with contextlib.suppress(OSError):
            _mark(reference).parent.mkdir(parents=True, exist_ok=True)
            _mark(reference).touch()


def require(saved: Mapping[str, Any]) -> None:
    for name, reference in _code(saved):
        if not _mark(reference).exists():
            raise UserError(
                f"This run's {name} is {saved[name]}, which would run code. If you trust it, give it as --{name}."
            )


def _code(values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    game, network = str(values.get("game")), str(values.get("network"))
    if registry.is_file(game):
        yield "game", registry.canonical(game)
    if ":" in network:
        source, _, factory = network.rpartition(":")
        yield "network", f"{registry.canonical(source)}:{factory}"


def _mark(reference: str) -> Path:
    return cache_folder() / "trusted" / hashlib.sha256(reference.encode(errors="replace")).hexdigest()
