"""The level buffer of prioritised level replay (Jiang et al. 2021). It lives on the host, once for all replicas."""

import hashlib
from collections.abc import Sequence

import numpy as np

from playloop.agents.levels.settings import CurriculumSettings

Levels = Sequence[np.ndarray]  # The leaves of a batch of levels, each with the batch as its first axis.

_KEPT_RESULTS = 0.8


def rank_weights(scores: np.ndarray, temperature: float) -> np.ndarray:
    """Proportional to rank^(-1 / temperature). Ties go to the earlier slot."""
    weights = np.empty(len(scores))
    weights[np.argsort(-scores, kind="stable")] = np.arange(1.0, len(scores) + 1) ** (-1 / temperature)
    return weights / weights.sum()


def topk_weights(scores: np.ndarray, k: int) -> np.ndarray:
    """A softmax of the best k scores. If none of them has a score, they share equally."""
    best = np.argsort(-scores, kind="stable")[:k]
    weights = np.zeros(len(scores))
    weights[best] = np.exp(scores[best] - scores[best[0]]) if np.isfinite(scores[best[0]]) else 1.0
    return weights / weights.sum()


def staleness_weights(ages: np.ndarray) -> np.ndarray:
    return ages / ages.sum() if ages.any() else np.full(len(ages), 1 / len(ages))


class LevelBuffer:
    """Levels with their scores. `clock` counts draws and attempted inserts, and dates each slot."""

    def __init__(self, settings: CurriculumSettings, example: Levels) -> None:
        """`example` is any batch of levels, or of their shapes and dtypes."""
        self._settings = settings
        self.capacity = capacity = settings.level_buffer_capacity
        self.size = self.clock = 0
        self.scores = np.full(capacity, -np.inf, np.float32)
        self.max_returns = np.full(capacity, -np.inf, np.float32)
        self.results = np.zeros((capacity, 3))  # As `Tally.results`, over the latest visits.
        self.timestamps = np.zeros(capacity, np.int64)
        self._hashes = np.zeros(capacity, np.uint64)
        self._leaves = [np.zeros((capacity, *leaf.shape[1:]), leaf.dtype) for leaf in example]

    def levels(self, slots: np.ndarray) -> Levels:
        return [leaf[slots] for leaf in self._leaves]

    def score_weights(self) -> np.ndarray:
        settings, scores = self._settings, self.scores[: self.size]
        if settings.prioritization == "topk":
            return topk_weights(scores, settings.topk_k)
        return rank_weights(scores, settings.temperature)

    def weights(self, score_weights: np.ndarray | None = None) -> np.ndarray:
        """The chance of replay of each filled slot."""
        if not self.size:
            return np.zeros(0)
        by_score = self.score_weights() if score_weights is None else score_weights
        share = self._settings.staleness_coeff
        return (1 - share) * by_score + share * staleness_weights(self.clock - self.timestamps[: self.size])

    @property
    def effective_count(self) -> float:
        """How many equally likely levels would make two draws coincide as often as they do now."""
        return float(1 / np.sum(self.weights() ** 2))

    @property
    def is_ready(self) -> bool:
        """Whether it holds enough levels for replay to begin."""
        return self.size > 0 and self.size / self.capacity >= self._settings.minimum_fill_ratio

    def should_replay(self, random: np.random.Generator) -> bool:
        return self.is_ready and random.random() < self._settings.replay_prob

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Slots to replay, one at a time, since each draw makes its slot fresh."""
        by_score, slots = self.score_weights(), np.empty(count, np.int64)
        for index in range(count):
            slots[index] = random.choice(self.size, p=self.weights(by_score))
            self.mark_drawn(slots[index])
        return slots

    def mark_drawn(self, slot: int) -> None:
        self.clock += 1
        self.timestamps[slot] = self.clock

    def update(self, slots: np.ndarray, scores: np.ndarray, max_returns: np.ndarray) -> None:
        """Rescore replayed levels. A slot that was drawn twice keeps its last result."""
        for slot, score, max_return in zip(slots, scores, max_returns, strict=True):
            self.scores[slot], self.max_returns[slot] = score, max_return

    def add_results(self, slots: np.ndarray, results: np.ndarray) -> None:
        """Count replayed levels' episodes. Their earlier ones were played by an older policy, and fade."""
        self.results[slots] *= _KEPT_RESULTS
        np.add.at(self.results, slots, results)

    def insert(self, levels: Levels, scores: np.ndarray, max_returns: np.ndarray) -> np.ndarray:
        """Offer levels in order. Returns each one's slot, or -1 where it was refused."""
        slots = np.full(len(scores), -1)
        for index, score in enumerate(scores):
            level = [leaf[index] for leaf in levels]
            digest = _hash(level)
            slot = self._slot_for(digest, score)
            self.clock += 1
            if slot is None:
                continue
            for stored, leaf in zip(self._leaves, level, strict=True):
                stored[slot] = leaf
            self.scores[slot], self.max_returns[slot] = score, max_returns[index]
            self._hashes[slot], self.timestamps[slot] = digest, self.clock
            self.size = max(self.size, slot + 1)
            slots[index] = slot
        return slots

    def _slot_for(self, digest: np.uint64, score: float) -> int | None:
        if self._settings.buffer_duplicate_check:
            (same,) = np.nonzero(self._hashes[: self.size] == digest)
            if len(same):
                return int(same[0])
        slot = self.size if self.size < self.capacity else int(np.argmin(self.weights()))
        return slot if self.scores[slot] < score else None

    def state(self) -> dict[str, np.ndarray]:
        filled = {name: array[: self.size] for name, array in self._arrays().items()}
        return filled | {"clock": np.array(self.clock)}

    def fits(self, state: dict[str, np.ndarray]) -> bool:
        """Whether saved levels have the shapes and dtypes of this buffer's."""
        ours, theirs = (
            {name: (leaf.shape[1:], leaf.dtype) for name, leaf in arrays.items() if name.startswith("level.")}
            for arrays in (self._arrays(), state)
        )
        return ours == theirs

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.size, self.clock = len(state["scores"]), int(state["clock"])
        for name, array in self._arrays().items():
            array[: self.size] = state.get(name, 0)  # Version 0.1.0 kept no results.

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {"scores": self.scores, "max_returns": self.max_returns}
        arrays |= {"timestamps": self.timestamps, "hashes": self._hashes, "results": self.results}
        return arrays | {f"level.{index}": leaf for index, leaf in enumerate(self._leaves)}


def _hash(level: Levels) -> np.uint64:
    digest = hashlib.sha256()
    for leaf in level:
        digest.update(leaf.tobytes())
    return np.frombuffer(digest.digest(), "<u8")[0]
