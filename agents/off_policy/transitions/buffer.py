"""A ring of the latest valid steps of all games, held on the host.

Axes: B games, N samples, C reward channels.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

from playloop.agents.off_policy.acting import Row
from playloop.agents.off_policy.transitions.packing import LARGE, FrameTable, PackedColumn, frames_in, packer
from playloop.models.timestep import Timestep
from playloop.plugins.capacity import require_memory
from playloop.plugins.contract import Array, Arrays

_STEPS_COMPARED = 32  # A frame is stored once if it recurs within this many steps of its game.
_NO_ROW = -1


class Transitions(NamedTuple):
    """N steps, each with what followed for up to n steps of its episode."""

    timestep: Timestep
    actions: Arrays
    returns: Array  # [N, C] The discounted sum of those steps' rewards.
    discounts: Array  # [N] What is left of the discount after them, or 0 if the episode terminated.
    next_timestep: Timestep  # What the last of them led to.
    shown_actions: Arrays  # In a demonstrated step, the actions to imitate.
    shown_weights: Array  # [N] How much that counts. It is 0 for the agent's own steps.


class Buffer:
    """The row with serial number k lies at place k % size, and records how far on its episode's next row lies.

    So any number of games share one ring, and a saved one fits a run with other games or another size.
    `blank` is a batch of rows of the right shapes.
    """

    def __init__(self, blank: Row, games: int, size: int) -> None:
        self.size, self._count = size, 0
        leaves, self._structure = jax.tree.flatten(jax.tree.map(lambda leaf: leaf[0], blank))
        self._layout = [(leaf.shape, leaf.dtype.name) for leaf in leaves]
        large = [leaf for leaf in leaves if leaf.nbytes >= LARGE]
        references = sum(map(frames_in, large))
        self._row_bytes = sum(leaf.nbytes for leaf in leaves if leaf.nbytes < LARGE) + 8 * references + 8
        self._require_memory(self._row_bytes * size)
        pack = packer(_STEPS_COMPARED * games * references // 2)
        self._columns: list[Any] = [
            PackedColumn(leaf, size, pack)
            if leaf.nbytes >= LARGE
            else np.zeros((size, *leaf.shape), leaf.dtype)
            for leaf in leaves
        ]
        self._rows: Row = self._structure.unflatten(self._columns)
        self._gaps = np.zeros(size, np.int64)  # 0 where no row follows.
        self._latest = np.full(
            games, _NO_ROW
        )  # The serial number of each game's row that the next may follow.

    def __len__(self) -> int:
        return min(self._count, self.size)

    def add(self, rows: Row) -> None:
        """Store one step of `[B]` games. An invalid step is left out, and no return reaches across it."""
        (games,) = np.nonzero(rows.valid)
        serials, earlier = self._count + np.arange(len(games)), self._latest[games]
        self._count += len(games)
        places = serials % self.size
        for column, leaf in zip(self._columns, self._structure.flatten_up_to(rows), strict=True):
            column[places] = leaf[games]
        self._gaps[places] = 0
        follows = (earlier >= self._count - len(self)) & ~rows.timestep.episode_start[games]
        self._gaps[earlier[follows] % self.size] = (serials - earlier)[follows]
        self._latest[:] = _NO_ROW
        self._latest[games] = np.where(rows.ended[games], _NO_ROW, serials)

    def sample(self, count: int, random: np.random.Generator, n_step: int, discount: float) -> Transitions:
        return self.transitions(random.integers(len(self), size=count), n_step, discount)

    def transitions(self, indices: np.ndarray, n_step: int, discount: float) -> Transitions:
        """From the rows at `[N]` indices, where 0 is the oldest."""
        rows = self._rows
        first = last = self._places(indices)
        returns, discounts = rows.rewards[first], np.full(len(first), discount, np.float32)
        for _ in range(n_step - 1):
            goes_on = self._gaps[last] > 0
            last = (last + self._gaps[last]) % self.size
            returns += (goes_on * discounts)[:, None] * rows.rewards[last]
            discounts[goes_on] *= discount
        timestep, actions = jax.tree.map(lambda column: column[first], (rows.timestep, rows.actions))
        view, last_actions = jax.tree.map(lambda column: column[last], (rows.next_view, rows.actions))
        following = Timestep(view, last_actions, np.zeros(len(last), bool))
        discounts[rows.terminated[last]] = 0
        return Transitions(
            timestep, actions, returns, discounts, following, actions, np.zeros_like(discounts)
        )

    def require_room_to_fill(self) -> None:
        """Refuse a size that will not fit in memory, judging by how well the frames so far have packed."""
        table = FrameTable()
        self._arrays(table)
        self._require_memory((self._row_bytes + table.nbytes / len(self)) * (self.size - len(self)))

    def state(self) -> dict[str, np.ndarray]:
        arrays = self._arrays(table := FrameTable())
        latest = np.maximum(self._latest - (self._count - len(self)), _NO_ROW)
        return arrays | table.arrays() | {"latest": latest, "layout": self._described_layout()}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        """Take as many of the newest saved rows as there is room for, if their arrays are like this game's."""
        if not np.array_equal(state.get("layout", ()), self._described_layout()):
            return False
        dropped = max(0, len(state["gaps"]) - self.size)
        self._count, frames = len(state["gaps"]) - dropped, FrameTable.frames(state)
        self._gaps[: self._count] = state["gaps"][dropped:]
        for index, column in enumerate(self._columns):
            if isinstance(column, PackedColumn):
                column.frames[: self._count] = frames[state[str(index)][dropped:]]
            else:
                column[: self._count] = state[str(index)][dropped:]
        if state["latest"].shape == self._latest.shape:
            self._latest = np.maximum(state["latest"] - dropped, _NO_ROW)
        return True

    def _places(self, indices: np.ndarray) -> np.ndarray:
        return (self._count - len(self) + indices) % self.size

    def _arrays(self, table: FrameTable) -> dict[str, np.ndarray]:
        """Every row, oldest first, with frames by their number in `table`."""
        places = self._places(np.arange(len(self)))
        return {"gaps": self._gaps[places]} | {
            str(index): table.number(column.frames[places])
            if isinstance(column, PackedColumn)
            else column[places]
            for index, column in enumerate(self._columns)
        }

    def _described_layout(self) -> np.ndarray:
        return np.frombuffer(repr(self._layout).encode(), np.uint8)

    def _require_memory(self, size: float) -> None:
        # Saving makes a copy.
        require_memory(2 * size, f"A replay of {self.size:,} steps", "Lower --replay_size.")
