"""What settling a command needs to know of the run or the weights that it starts from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Protocol

Purpose = Literal["play", "continue", "start"]  # The last is for --init_from.


class Source(Protocol):
    """A run's folder, or one checkpoint file. `runs/lookup.py` finds them."""

    @property
    def name(self) -> str: ...

    @property
    def path(self) -> Path: ...

    @property
    def settings(self) -> dict[str, Any]: ...

    @property
    def purpose(self) -> Purpose: ...

    def weights(self, which: str = "latest", evaluation_index: int | None = None) -> Any:
        """The `Checkpoint` that holds them."""

    def variant_for(self, typed: Mapping[str, Any]) -> "Source":
        """Among shipped weights for one map, those whose settings agree with the most of those typed."""
