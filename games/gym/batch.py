"""A batch of Gymnasium games. In the trainer's own process, their arrays are converted once for all."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from playloop.games.gym.spaces import Actions, Part
from playloop.plugins import GameSpec, Launch, UserError, View
from playloop.plugins.contract import Arrays, Step
from playloop.plugins.process import ProcessGames, Recipe
from playloop.plugins.process.hosts import GameFailed


class GymGames(ProcessGames):
    def __init__(
        self,
        spec: GameSpec,
        parts: Sequence[Part],
        actions: Actions,
        recipe: Recipe,
        launch: Launch,
        inline: bool,
    ) -> None:
        super().__init__(spec, recipe, launch, inline)
        self._parts, self._actions = parts, actions
        self.conversions = {part.name: part.conversion for part in parts}
        self.first_actions = actions.firsts

    def step(self, actions: Arrays) -> Step:
        # A view and an outcome for each game would take as long as CartPole's step does.
        if self.inline and all(slot.playing_since is not None for slot in self._slots):
            return self._step_inline(actions)
        return super().step(actions)

    def _step_inline(self, actions: Arrays) -> Step:
        count, masked = self.count, self._actions.masked
        raw = [np.zeros((count, *part.conversion.shape), part.conversion.dtype) for part in self._parts]
        store = _storing(self._parts, raw)
        masks = {name: np.ones((count, head.size), bool) for name, head in self.spec.masked_heads.items()}
        scores, (terminated, truncated, failed) = [0.0] * count, np.zeros((3, count), bool)
        restarted = []
        for index, (slot, action) in enumerate(zip(self._slots, self._actions.batch(actions), strict=True)):
            game = slot.host.game  # type: ignore[attr-defined]
            try:
                observation, reward, ended, cut, info = game.env.step(action)
                store(index, observation)
                if masked:
                    _put(masks, index, self._actions.masks(info))
                scores[index] = float(reward)
                if ended or cut:
                    slot.view, slot.failures = game.reset(), 0
                    (terminated if ended else truncated)[index] = True
                    restarted.append(slot)
            except UserError:
                raise
            except Exception as error:
                self._restart(slot, GameFailed.by_exception(error))
                scores[index], truncated[index], failed[index], slot.in_episode = 0.0, True, True, False
                restarted.append(slot)

        converted = {part.name: part.convert(batch) for part, batch in zip(self._parts, raw, strict=True)}
        view = last_view = View(converted, masks)
        if restarted:
            self._tend()
            view = View(*({name: array.copy() for name, array in arrays.items()} for arrays in last_view))
            for slot in restarted:
                _put(view.observation, slot.index, slot.view.observation)
                _put(view.masks, slot.index, slot.view.masks)
        score, metrics = np.array(scores, np.float32), np.empty((count, 0), np.float32)
        return Step(view, last_view, score[:, None], score, terminated, truncated, ~failed, metrics)


def _storing(parts: Sequence[Part], raw: Sequence[np.ndarray]) -> Callable[[int, Any], None]:
    """A function that copies one game's observation into its row of each part's batch."""
    if not parts[0].path:
        return raw[0].__setitem__

    def store(index: int, observation: Any) -> None:
        for part, batch in zip(parts, raw, strict=True):
            batch[index] = part.find(observation)

    return store


def _put(batches: Arrays, index: int, rows: Mapping[str, np.ndarray]) -> None:
    for name, row in rows.items():
        batches[name][index] = row
