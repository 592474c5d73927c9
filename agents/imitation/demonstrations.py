"""Read demonstrations as a game's views, actions and reward terms, a piece at a time.

Only arrays and JSON are read, so a recording can run no code.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from playloop.agents.imitation import layout
from playloop.agents.imitation.episodes import Episode, Rows
from playloop.agents.imitation.foreign import ForeignDataset
from playloop.plugins.contract import Game, View
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Continuous, GameSpec, Layer


class Entry(NamedTuple):
    """Where an episode is, and what is known of it without reading it."""

    file: Path
    group: str
    steps: int
    player: str  # "human", "scripted", "random" or "network", or "" in a dataset from elsewhere.
    seconds_per_step: float  # 0 if the game waited for the player.

    def delay(self, reaction_seconds: float) -> int:
        """How many steps the player's actions lag behind the views that prompted them.

        A step's action is what the player had done by that step's end, which already allows one step for reacting.
        """
        reacts = self.player == "human" and self.seconds_per_step > 0
        return max(0, round(reaction_seconds / self.seconds_per_step) - 1) if reacts else 0


class Demonstrations:
    """The episodes at `path`, which is refused unless it fits the game.

        for episode in Demonstrations(settings.demonstrations, setup.game).pieces(1024):
            rewards = episode.terms @ setup.policy.spec.reward_matrix

    Without `needs_rewards`, a reward term that the game has gained since the recording reads as 0.
    """

    def __init__(self, path: str | Path, game: Game, needs_rewards: bool = True) -> None:
        self.path, self.spec = Path(path), game.spec
        self.entries: list[Entry] = []
        self._folder = layout.data_folder(self.path)
        metadata = layout.read_metadata(self.path)
        ours = metadata.get("playloop")
        self._foreign = None if ours else ForeignDataset(self.path, metadata, game)
        self._terms = ours["terms"] if ours else ForeignDataset.terms
        found = (
            self._foreign.differences
            if self._foreign
            else layout.differences(metadata["playloop"]["specs"], self.spec)
        )
        lacking = [name for name in self.spec.terms if needs_rewards and name not in self._terms]
        found += [f"the recording lacks the reward term {name!r}" for name in lacking]
        layout.refuse_misfit(self.path, found)
        if not self.refresh():
            raise UserError(f"{self.path} holds no episode yet. Add some with `playloop demonstrate`.")

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def steps(self) -> int:
        return sum(entry.steps for entry in self.entries)

    def refresh(self) -> range:
        """Take in the episodes that have been added, as by a person who took over. Returns their indices."""
        before, known = len(self), {entry.file for entry in self.entries}
        if self._foreign and not before:
            with _opened(file := self._folder / layout.INDEX) as root:
                names = (f"episode_{number}" for number in range(len(root)))
                lengths = {name: len(root[name]["rewards"]) for name in names}
            self.entries = [Entry(file, name, steps, "", 0.0) for name, steps in lengths.items() if steps]
        for file in () if self._foreign else layout.episode_files(self._folder).values():
            if file not in known:
                with _opened(file) as root:
                    player, pace = str(root.attrs["player"]), float(root.attrs["seconds_per_step"])
                    self.entries.append(Entry(file, "/", len(root["rewards"]), player, pace))
        return range(before, len(self))

    def pieces(self, longest: int) -> Iterator[Episode]:
        """Every episode in order, in pieces of at most `longest` steps."""
        for index, entry in enumerate(self.entries):
            for start in range(0, entry.steps, longest):
                yield self.read(index, start, start + longest)

    def read(self, index: int, start: int = 0, stop: int | None = None) -> Episode:
        """The steps of one episode from `start` up to `stop`, or to its end."""
        entry = self.entries[index]
        stop = entry.steps if stop is None else min(stop, entry.steps)
        with _opened(entry.file) as root:
            rows = Rows(root[entry.group], start, stop)
            episode = self._foreign.read(rows) if self._foreign else self._read_own(rows)
            _check_values(self.spec, episode)
        if stop == entry.steps:
            episode.truncated[-1] = not episode.terminated[-1]
        return episode

    def _read_own(self, rows: Rows) -> Episode:
        spec, key = self.spec, layout.key
        observation = {
            name: rows.of_views(key(layout.OBSERVATIONS, name), kind.shape, kind.dtype)
            for name, kind in spec.observations.items()
        }
        masks = {
            name: rows.of_views(key(layout.MASKS, name), (head.size,), "bool")
            for name, head in spec.masked_heads.items()
        }
        actions = {
            name: rows.of_steps(key(layout.ACTIONS, name), head.shape_of_action, head.dtype)
            for name, head in spec.heads.items()
        }
        score, *flags = (
            rows.of_steps(place, (), "float32" if name == "score" else "bool")
            for name, place in layout.PER_STEP.items()
        )
        terms = [
            rows.of_steps(key(layout.TERMS, name), (), "float32") if name in self._terms else 0 * score
            for name in spec.terms
        ]
        return Episode(View(observation, masks), actions, np.stack(terms, -1), score, *flags)


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(file, "r", locking=False) as root:
            yield root
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise UserError(f"{file} is damaged ({error}). Restore it from a copy, or delete it.") from None


def _check_values(spec: GameSpec, episode: Episode) -> None:
    def require_below(name: str, array: np.ndarray, size: int) -> None:
        if array.min() < 0 or array.max() >= size:
            raise ValueError(f"{name!r} has values outside 0 to {size - 1}")

    for name, kind in spec.observations.items():
        if isinstance(kind, Layer):
            require_below(name, episode.views.observation[name], kind.classes)
    for name, head in spec.heads.items():
        if not isinstance(head, Continuous):
            require_below(name, episode.actions[name], head.size)
    numbers = [*episode.views.observation.items(), *episode.actions.items(), ("rewards", episode.terms)]
    for name, array in numbers:
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name!r} has values that are not finite")
