"""Cut demonstrations into minibatches for cloning, with only a pool of them in memory at once.

Axes: N steps of a pool, T steps in a row, B sequences side by side.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.agents.imitation.echoes import find_echoes
from playloop.agents.imitation.settings import CloningSettings, is_pointer
from playloop.models.timestep import Timestep
from playloop.plugins.contract import Array, Arrays
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Image

POOL_BYTES = 2**28
_FEWEST_TO_HOLD_OUT_WHOLE = 5


class Span(NamedTuple):
    """Some steps of one episode."""

    episode: int
    start: int
    stop: int

    @property
    def steps(self) -> int:
        return self.stop - self.start


class Examples(NamedTuple):
    """Views, and the actions to learn for them."""

    timestep: Timestep
    actions: Arrays
    changed: Arrays  # For each head: whether its action differs from the one before.
    valid: Array


def split(lengths: Sequence[int], share: float) -> tuple[list[Span], list[Span]]:
    """What to learn from, and what to hold out: whole episodes, or the end of each if there are few."""
    count = len(lengths)
    if count >= _FEWEST_TO_HOLD_OUT_WHOLE:
        # They are spread evenly, since a person plays better as a recording goes on. Adding episodes must
        # not change which they are: a clone judged on episodes that it once learnt could never improve.
        first = min(int(0.5 / share), _FEWEST_TO_HOLD_OUT_WHOLE - 1)
        held = {first + round(place / share) for place in range(math.ceil(share * count))}
        cuts = [0 if index in held else steps for index, steps in enumerate(lengths)]
    else:
        cuts = [steps - math.ceil(share * steps) for steps in lengths]
    learnt = [Span(index, 0, cut) for index, cut in enumerate(cuts) if cut]
    if not learnt:
        raise UserError(f"{sum(lengths)} recorded steps are too few to learn from. Record more.")
    return learnt, [
        Span(index, cut, lengths[index]) for index, cut in enumerate(cuts) if cut < lengths[index]
    ]


class Minibatches:
    """The `[T, B]` minibatches of some spans. Their order follows from the seed and the epoch alone.

    Without memory, T is 1 and a pool's steps are shuffled. With memory, its episodes are laid end to end
    and cut into B lanes, so that each minibatch goes on where the one before stopped.
    """

    def __init__(
        self,
        demonstrations: Demonstrations,
        spans: Sequence[Span],
        settings: CloningSettings,
        shape: tuple[int, int],
        recurrent: bool,
        seed: int,
    ) -> None:
        self._demonstrations, self._settings = demonstrations, settings
        self._shape, self._recurrent, self._seed = shape, recurrent, seed
        self._pool_steps = max(POOL_BYTES // demonstrations.spec.view_bytes, math.prod(shape))
        # Short pieces mix many episodes into each pool, but memory needs them long.
        longest = max(16, self._pool_steps // (4 if recurrent else 128))
        self._pieces = [
            Span(episode, first, min(first + longest, stop))
            for episode, start, stop in spans
            for first in range(start, stop, longest)
        ]
        self.steps = sum(piece.steps for piece in self._pieces)
        self._loaded: tuple[list[Span], Examples] | None = None
        self._echoes: dict[tuple[str, str], np.ndarray] = {}

    def __len__(self) -> int:
        """About how many there are in an epoch."""
        return math.ceil(self.steps / math.prod(self._shape))

    def epoch(self, number: int, skip: int = 0) -> Iterator[Examples]:
        """Every step once, leaving out the first `skip` minibatches."""
        shuffled = np.random.default_rng([self._seed, number]).permutation(len(self._pieces))
        pools = math.ceil(self.steps / self._pool_steps)
        for place, members in enumerate(np.array_split(shuffled, min(pools, len(shuffled)))):
            random = np.random.default_rng([self._seed, number, place])
            pieces = [self._pieces[member] for member in members]
            rows = self._rows(pieces, random)
            others = random.integers(rows.max() + 1, size=rows.shape)
            for index in range(min(skip, len(rows)), len(rows)):
                yield self._gather(self._pool(sorted(pieces)), rows[index], others[index], is_first=not index)
            skip = max(0, skip - len(rows))

    def _rows(self, pieces: list[Span], random: np.random.Generator) -> np.ndarray:
        """`[minibatches, T, B]` places in the pool, which holds the pieces sorted. -1 is padding."""
        ends = dict(zip(sorted(pieces), np.cumsum([piece.steps for piece in sorted(pieces)]), strict=True))
        order = np.concatenate([np.arange(ends[piece] - piece.steps, ends[piece]) for piece in pieces])
        length, lanes = self._shape
        if not self._recurrent:
            order = random.permutation(order)
        order = np.pad(order, (0, -len(order) % (length * lanes)), constant_values=-1)
        # Each lane is one stretch of the order, so the padding is shared among all the minibatches.
        return order.reshape(lanes, -1, length).transpose(1, 2, 0)

    def _gather(self, pool: Examples, rows: np.ndarray, others: np.ndarray, is_first: bool) -> Examples:
        examples = jax.tree.map(lambda array: array[rows], pool)
        examples.valid[rows < 0] = False
        examples.timestep.episode_start[0] |= is_first and self._recurrent
        if self._settings.hide_previous_action:
            for name, actions in pool.actions.items():
                examples.timestep.previous_actions[name] = actions[others]
            self._move_echoes(examples, pool, rows, others)
        return examples

    def _move_echoes(self, examples: Examples, pool: Examples, rows: np.ndarray, others: np.ndarray) -> None:
        """Each picture takes the pixels that show the pointer, there and here, from another step's picture."""
        for (picture, head), echoes in self._echoes.items():
            before = pool.timestep.previous_actions[head]
            swapped = echoes[before[rows]] | echoes[before[others]]
            theirs = pool.timestep.view.observation[picture][others]
            examples.timestep.view.observation[picture][swapped] = theirs[swapped]

    def _find_echoes(self, pool: Examples) -> dict[tuple[str, str], np.ndarray]:
        """For each picture and pointer that has any."""
        spec, found = self._demonstrations.spec, {}
        for (picture, kind), (name, head) in itertools.product(spec.observations.items(), spec.heads.items()):
            if isinstance(kind, Image) and is_pointer(head):
                before, after = pool.timestep.previous_actions[name], pool.actions[name]
                moves = (before != after) & pool.valid
                pictures = pool.timestep.view.observation[picture][moves]
                echoes = find_echoes(pictures, before[moves], after[moves], head.size)
                if echoes.any():
                    found[picture, name] = echoes
        return found

    def _pool(self, pieces: list[Span]) -> Examples:
        """`[N]` examples. A recording that fits in one pool is read only once."""
        if self._loaded is None or self._loaded[0] != pieces:
            self._loaded, pool, filled = None, None, 0
            steps = sum(piece.steps for piece in pieces)
            for piece in pieces:
                examples = self._read(piece)
                pool = pool or jax.tree.map(
                    lambda part: np.empty((steps, *part.shape[1:]), part.dtype), examples
                )
                for whole, part in zip(jax.tree.leaves(pool), jax.tree.leaves(examples), strict=True):
                    whole[filled : filled + piece.steps] = part
                filled += piece.steps
            assert pool is not None
            self._loaded = pieces, pool
            self._echoes = self._find_echoes(pool) if self._settings.hide_previous_action else {}
        return self._loaded[1]

    def _read(self, piece: Span) -> Examples:
        """Each view is paired with the action that it prompted, which a person took a little later."""
        delay = self._demonstrations.entries[piece.episode].delay(self._settings.reaction_seconds)
        episode = self._demonstrations.read(piece.episode, piece.start, piece.stop + delay)
        times, last = np.arange(piece.steps), len(episode.valid) - 1
        later = np.minimum(times + delay, last)
        actions = {name: array[later] for name, array in episode.actions.items()}
        previous = {name: array[np.maximum(later - 1, 0)] for name, array in episode.actions.items()}
        changed = {
            name: (actions[name] != previous[name]).reshape(len(times), -1).any(-1) for name in actions
        }
        if self._settings.hide_previous_action:  # A picture shows the last action taken, whatever the delay.
            previous = {name: array[np.maximum(times - 1, 0)] for name, array in episode.actions.items()}
        view = jax.tree.map(lambda array: array[: piece.steps], episode.views)
        valid = episode.valid[times] & episode.valid[later] & (times + delay <= last)
        return Examples(Timestep(view, previous, times == 0), actions, changed, valid)
