"""The watched game's current episode, in bounded memory however long it lasts. Axes: K terms, C channels."""

import numpy as np

from playloop.plugins.specs import GameSpec
from playloop.stream.scene import Channel

_MOST_BINS = 128


class EpisodeTrace:
    """Its score, rewards and values. Steps are grouped into bins, which double in width whenever they run out."""

    def __init__(self, spec: GameSpec, previous: "EpisodeTrace | None" = None) -> None:
        self.steps, self.score = 0, 0.0
        self._spec, self._reward_matrix = spec, spec.reward_matrix
        self._earned_before = previous.earned if previous and previous.steps else {}
        self._terms = np.zeros(len(spec.terms))  # Unweighted sums.
        self._rewards, self._bin_steps = np.zeros((_MOST_BINS, len(spec.channels))), 1
        self._values: dict[int, np.ndarray] = {}  # By bin.

    def add(self, score: float, terms: np.ndarray) -> None:
        """One step, with its `[K]` unweighted reward terms."""
        if self.steps == _MOST_BINS * self._bin_steps:
            pairs = self._rewards[::2] + self._rewards[1::2]
            self._rewards = np.concatenate([pairs, np.zeros_like(pairs)])
            self._values = {index // 2: values for index, values in self._values.items()}
            self._bin_steps *= 2
        self._rewards[self.steps // self._bin_steps] += terms @ self._reward_matrix
        self._terms += terms
        self.steps, self.score = self.steps + 1, self.score + score

    def note_values(self, step: int, values: np.ndarray) -> None:
        """The network's `[C]` values before that step. Only the steps that are shown have any."""
        self._values[step // self._bin_steps] = values

    @property
    def earned(self) -> dict[str, float]:
        """Each channel's reward so far."""
        return dict(zip(self._spec.channels, _finite(self._terms @ self._reward_matrix), strict=True))

    @property
    def channels(self) -> list[Channel]:
        return [self._channel(name, index) for index, name in enumerate(self._spec.channels)]

    def _channel(self, name: str, index: int) -> Channel:
        spec, bins = self._spec, -(-self.steps // self._bin_steps)
        paid = _finite(self._terms * self._reward_matrix[:, index])
        values = _finite(np.array([each[index] for each in self._values.values()]))
        return Channel(
            name=name,
            heads=[head for head in spec.heads if spec.heads[head].channel == name],
            earned=self.earned[name],
            earned_before=self._earned_before.get(name),
            terms={term: amount for term, amount in zip(spec.terms, paid, strict=True) if amount},
            rewards=_finite(self._rewards[:bins, index]),
            values=list(zip(self._values, values, strict=True)),
        )


def _finite(numbers: np.ndarray) -> list[float]:
    return np.nan_to_num(numbers, posinf=0, neginf=0).tolist()
