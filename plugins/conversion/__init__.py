"""How the arrays of a game from elsewhere become Playloop's, and Playloop's choices become its actions.

This is said once, for the bridge, for exports and for `predict`. It is plain data that a checkpoint can
store, so using it needs neither the game nor Gymnasium.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from playloop.plugins.conversion.actions import ActionArray, ActionGroup, Actions, actions_from_json
from playloop.plugins.conversion.observations import Conversion, Path
from playloop.plugins.specs import Continuous, GameSpec


class Translation(NamedTuple):
    """Everything that lies between a game's own spaces and its spec."""

    conversions: Mapping[str, Conversion]  # By observation of the spec.
    actions: Actions
    mask_path: Path | None = None  # Where the observation holds the action mask, if it does.

    @classmethod
    def of(cls, game: Any) -> "Translation":
        return game.translation if isinstance(game, Converts) else cls.plain(game.spec)

    @classmethod
    def plain(cls, spec: GameSpec) -> "Translation":
        """For a game written for Playloop: the spaces that it has as a Gymnasium environment."""
        conversions = {
            name: Conversion(tuple(kind.shape), kind.dtype, (name,))
            for name, kind in spec.observations.items()
        }
        if len(spec.heads) == 1 or not any(isinstance(head, Continuous) for head in spec.heads.values()):
            return cls(conversions, ActionArray.plain(spec.heads))
        return cls(
            conversions,
            ActionGroup(tuple(ActionArray.plain({name: head}) for name, head in spec.heads.items())),
        )

    @property
    def sources(self) -> dict[Path, Conversion]:
        """One conversion for each of the game's own arrays, of which several observations may be made."""
        return {conversion.path: conversion for conversion in self.conversions.values()}

    def observe(self, spec: GameSpec, batches: Mapping[Path, np.ndarray]) -> dict[str, np.ndarray]:
        """The spec's observations, from a batch of each source."""
        observation = {}
        for name, conversion in self.conversions.items():
            kind = spec.observations[name]
            converted = conversion.apply(batches[conversion.path], kind.shape)
            observation[name] = np.ascontiguousarray(converted, kind.dtype)
        return observation

    def to_json(self) -> dict[str, Any]:
        return {
            "observations": {name: conversion.to_json() for name, conversion in self.conversions.items()},
            "actions": self.actions.to_json(),
            "mask_path": self.mask_path,
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Translation":
        conversions = {name: Conversion.from_json(each) for name, each in saved["observations"].items()}
        mask_path = saved["mask_path"] and tuple(saved["mask_path"])
        return cls(conversions, actions_from_json(saved["actions"]), mask_path)


@runtime_checkable
class Converts(Protocol):
    """A game that people also run without Playloop, so that a trained policy must take its own arrays."""

    translation: Translation
