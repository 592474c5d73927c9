"""Playloop teaches agents to play games. The names here are its Python API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playloop.api import (
        build_agent,
        build_game,
        check,
        count_parameters,
        default_config,
        evaluate,
        load,
        train,
    )
    from playloop.training.callbacks import Callback
    from playloop.training.state import Training

__version__ = "0.2.0"
__all__ = [
    "Callback",
    "Training",
    "build_agent",
    "build_game",
    "check",
    "count_parameters",
    "default_config",
    "evaluate",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that a game's worker or plugin imports none of the application."""
    if name not in __all__:
        raise AttributeError(f"module 'playloop' has no attribute {name!r}")
    return getattr(importlib.import_module("playloop.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
