"""Keep recorded play in a replay of its own, and mix it into batches. Axes: T steps, N samples."""

from collections.abc import Callable

import jax
import numpy as np

from playloop.agents.contract import Setup
from playloop.agents.imitation.demonstrations import Demonstrations, Episode
from playloop.agents.off_policy.acting import Row, blank_rows, ended_by
from playloop.agents.off_policy.dqn import DQNSettings
from playloop.agents.off_policy.transitions.buffer import Buffer, Transitions
from playloop.models.timestep import Timestep
from playloop.plugins.contract import Arrays
from playloop.plugins.errors import UserError
from playloop.plugins.specs import GameSpec

_PIECE = 512  # Steps read from the disk at once.


class Demonstrated:
    """The recording's steps, which the agent's own never push out."""

    def __init__(self, setup: Setup, settings: DQNSettings) -> None:
        assert settings.demonstrations
        self._settings, self._spec = settings, setup.policy.spec
        self._recording = Demonstrations(settings.demonstrations, setup.game)
        # The spare room is for the steps of a person who takes over.
        self._buffer = Buffer(blank_rows(setup.policy, 1), 1, self._recording.steps + settings.replay_size)
        self._prompted = {name: np.zeros(0, np.int32) for name in self._spec.heads}
        self._episodes_read = 0

    def read(self, measure: Callable[[Row], None] | None) -> None:
        """Take in the episodes that are new, and hand their rows to `measure`."""
        self._recording.refresh()
        for index in range(self._episodes_read, len(self._recording)):
            self._read_episode(index, measure)
        self._episodes_read = len(self._recording)
        if not len(self._buffer):
            raise UserError(f"{self._recording.path} holds no readable step. Record again.")

    def mixed_with(self, own: Transitions | None, weight: float, random: np.random.Generator) -> Transitions:
        """Fill a batch up with demonstrated steps, whose margin loss has this `weight`."""
        settings, own_count = self._settings, len(own.discounts) if own else 0
        indices = random.integers(len(self._buffer), size=settings.batch_size - own_count)
        batch = self._buffer.transitions(indices, settings.n_step, settings.discount)._replace(
            shown_actions={name: all_[indices - len(self._buffer)] for name, all_ in self._prompted.items()},
            shown_weights=np.full(len(indices), weight, np.float32),
        )
        return jax.tree.map(lambda *parts: np.concatenate(parts), batch, own) if own else batch

    def _read_episode(self, index: int, measure: Callable[[Row], None] | None) -> None:
        entry, previous, actions, valid = self._recording.entries[index], None, [], []
        for start in range(0, entry.steps, _PIECE):
            piece = self._recording.read(index, start, start + _PIECE)
            rows = _rows(self._spec, piece, previous)
            rows = ended_by(self._settings.terminal_terms, self._spec, rows, piece.terms)
            for time in range(len(rows.valid)):
                self._buffer.add(jax.tree.map(lambda array, time=time: array[time : time + 1], rows))
            if measure:
                measure(rows)
            previous = {name: array[-1] for name, array in rows.actions.items()}
            actions.append(rows.actions)
            valid.append(rows.valid)
        # Values are learnt from the action that was really taken. The action to imitate is the one that the
        # view prompted, which a person took a little later.
        is_valid = np.concatenate(valid)
        (times,) = np.nonzero(is_valid)
        later = np.minimum(times + entry.delay(self._settings.reaction_seconds), entry.steps - 1)
        later = np.where(is_valid[later], later, times)  # An invalid step's action may be a mere stand-in.
        for name, before in self._prompted.items():
            taken = np.concatenate([own[name] for own in actions])
            self._prompted[name] = np.concatenate([before, taken[later]])


def _rows(spec: GameSpec, piece: Episode, previous: Arrays | None) -> Row:
    """`[T]` rows. `previous` holds the actions before the piece, or is None if it starts its episode."""
    view, next_view = (
        jax.tree.map(lambda array, part=part: array[part], piece.views) for part in np.s_[:-1, 1:]
    )
    previous_actions = {
        name: np.insert(array[:-1], 0, previous[name] if previous else 0)
        for name, array in piece.actions.items()
    }
    steps = len(piece.valid)
    timestep = Timestep(view, previous_actions, (np.arange(steps) == 0) & (previous is None))
    rewards, ended = piece.terms @ spec.reward_matrix, piece.terminated | piece.truncated
    return Row(
        timestep,
        np.zeros((steps, 0)),
        piece.actions,
        rewards,
        next_view,
        piece.terminated,
        ended,
        piece.valid,
    )
