"""Between pysc2's observations and calls, and the specs that the simulator shares."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from playloop.games.starcraft import tables
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.specs import call_arguments, game_spec
from playloop.plugins import View


class Translator:
    """Converts one minigame's observations to arrays, and the heads' choices to calls."""

    def __init__(self, minigame: Minigame, settings: StarCraftSettings) -> None:
        self._settings, self._spec = settings, game_spec(minigame, settings)
        # The game may offer more, but the heads do not hold their arguments and no agent has tried them.
        self._known = _mask([tables.FUNCTIONS[name].id for name in minigame.functions])

    def view(self, seen: Mapping[str, Any]) -> View:
        observation = {"player": np.asarray(seen["player"])} if self._settings.player_vector else {}
        for grid, names in self._settings.layers.items():
            for name in names:
                kind, (scale, scalar) = self._spec.observations[f"{grid}/{name}"], tables.LAYERS[grid][name]
                values = layer(seen, grid, name)
                # A newer game has classes beyond pysc2's tables, and nothing bounds a quantity.
                values = np.where((values >= 0) & (values < scale), values, scale - 1 if scalar else 0)
                observation[f"{grid}/{name}"] = values.astype(kind.dtype).reshape(kind.shape)
        return View(observation, {"function": self._known & _mask(seen["available_actions"])})

    def call(self, actions: Mapping[str, int], view: View) -> tuple[int, list[list[int]]]:
        """A function's id and arguments. As in the simulator, an unavailable one does nothing."""
        is_available = view.masks["function"][actions["function"]]
        function = tables.FUNCTIONS[tables.FUNCTION_NAMES[actions["function"]] if is_available else "no_op"]
        arguments = call_arguments(
            {name: np.int32(choice) for name, choice in actions.items()}, self._settings
        )
        return function.id, [np.ravel(arguments[name]).tolist() for name in function.arguments]


def layer(seen: Mapping[str, Any], grid: str, name: str) -> np.ndarray:
    """`[row, column]`."""
    return np.asarray(seen[f"feature_{grid}"])[list(tables.LAYERS[grid]).index(name)]


def _mask(function_ids: Any) -> np.ndarray:
    mask = np.zeros(tables.FUNCTION_COUNT, bool)
    mask[function_ids] = True
    return mask
