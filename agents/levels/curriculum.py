"""Choose each cycle's levels, and score them when it ends.

A cycle puts each game on one level for `outer_rollout_steps` rollouts. Its levels are new, replayed
from the buffer, or (ACCEL, Parker-Holder et al. 2022) children of those just replayed. A mixed cycle
replays in some of the games, and gives the others new levels.
"""

import logging
from typing import Any

import jax
import numpy as np

from playloop.agents.contract import Report
from playloop.agents.levels import scores
from playloop.agents.levels.buffer import LevelBuffer
from playloop.agents.levels.settings import CurriculumSettings
from playloop.plugins.capacity import require_memory
from playloop.plugins.contract import Draws, Game, HasLevels, Level
from playloop.plugins.errors import UserError
from playloop.plugins.jax.batch import game_keys

_KINDS = ("new", "replay", "mutate")
_PICTURES = 4
_COLLAPSED_SHARE = 1 / 8  # Of the replaying games: fewer effective levels than this earn a warning.


def check_curriculum(game: Game, settings: CurriculumSettings, n_envs: int, cycles: float) -> None:
    if not isinstance(game, HasLevels):
        raise UserError(
            "A level curriculum needs a game that offers levels, and this one does not. "
            "Leave out --curriculum and the settings of level replay."
        )
    level = jax.tree.leaves(jax.eval_shape(game.generate_level, game_keys(0, 1)[0]))
    level_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in level)
    require_memory(
        (level_bytes + 48) * (settings.level_buffer_capacity + 4 * n_envs),
        f"A buffer of {settings.level_buffer_capacity:,} levels",
        "Lower --level_buffer_capacity.",
    )
    needed = settings.minimum_fill_ratio * settings.level_buffer_capacity
    if not settings.exploratory_grad_updates and (cycles - 1) * n_envs < needed:
        logging.getLogger(__name__).warning(
            f"Warning: this curriculum learns only from replays, which begin once the buffer holds "
            f"{needed:,.0f} levels, and the budget ends before that. "
            "Raise the budget, or lower --level_buffer_capacity or --minimum_fill_ratio."
        )


class Curriculum:
    """Holds the level buffer, and the levels of the cycle that is being played."""

    def __init__(self, game: Game, settings: CurriculumSettings, n_envs: int) -> None:
        assert isinstance(game, HasLevels)
        self._game, self._settings, self._n_envs = game, settings, n_envs
        self._generate = jax.jit(jax.vmap(game.generate_level))
        self._mutate = jax.jit(jax.vmap(game.mutate_level))
        self._first_state = jax.jit(game.reset_to_level)
        shapes, self._layout = jax.tree.flatten(jax.eval_shape(self._generate, game_keys(0, n_envs)))
        self.buffer = LevelBuffer(settings, shapes)
        self._cycles = np.zeros(len(_KINDS), np.int64)
        self._kind = "new"
        self._rollouts_left = 0
        self._leaves = [np.zeros(shape.shape, shape.dtype) for shape in shapes]
        self._slots = np.zeros(n_envs, np.int64)
        self._tally = scores.empty_tally(n_envs)

    @property
    def within_cycle(self) -> bool:
        return self._rollouts_left > 0

    @property
    def levels(self) -> Level:
        """This cycle's levels, one for each game."""
        return self._layout.unflatten(self._leaves)

    @property
    def learns(self) -> bool:
        return self._kind == "replay" or self._settings.exploratory_grad_updates

    @property
    def _replayed(self) -> int:
        """How many of this cycle's games replay a level. They come first."""
        if self._kind != "replay":
            return 0
        share = self._settings.replay_prob if self._settings.mixed_cycles else 1
        return round(share * self._n_envs)

    def begin_cycle(self, random: np.random.Generator) -> None:
        settings, buffer = self._settings, self.buffer
        keys = game_keys(int(random.integers(2**62)), self._n_envs)
        if settings.use_accel and self._kind == "replay":
            self._kind, levels = "mutate", self._mutate(keys, self.levels)
        else:
            replays = buffer.is_ready if settings.mixed_cycles else buffer.should_replay(random)
            self._kind = "replay" if replays else "new"
            levels = self._generate(keys) if self._replayed < self._n_envs else self.levels
        self._leaves = [np.array(leaf) for leaf in jax.tree.leaves(levels)]
        if count := self._replayed:
            self._slots[:count] = buffer.draw(count, random)
            for leaf, drawn in zip(self._leaves, buffer.levels(self._slots[:count]), strict=True):
                leaf[:count] = drawn
        self._tally = scores.empty_tally(self._n_envs)
        self._rollouts_left = self._settings.outer_rollout_steps

    def observe(
        self, report: Report, rewards: np.ndarray, values: np.ndarray, advantages: np.ndarray
    ) -> None:
        """Count a rollout's `[T, B, channels]` numbers, and add to its report what became of the cycle."""
        ended = report.outcomes.terminated | report.outcomes.truncated
        self._tally = scores.add_rollout(
            self._tally, rewards.sum(-1), values.sum(-1), advantages.sum(-1), ended
        )
        self._rollouts_left -= 1
        report.ends_update = not self.within_cycle
        if self.within_cycle:
            return
        if self._replayed and self.buffer.effective_count < _COLLAPSED_SHARE * min(
            self._replayed, self.buffer.size
        ):
            report.warnings.append(
                "Replay has collapsed onto a few levels, so most games repeat each other "
                "(see levels/effective_count). Raise --temperature, --topk_k or --staleness_coeff."
            )
        self._score_levels()
        report.scalars |= self._statistics()
        if not self._tally.episodes.any():
            steps = len(ended) * self._settings.outer_rollout_steps
            report.warnings.append(
                f"No episode ended within a cycle of {steps:,} steps, so no level could be scored. "
                "Raise --outer_rollout_steps or --num_steps."
            )

    def _score_levels(self) -> None:
        tally, buffer, count = self._tally, self.buffer, self._replayed
        slots, results = self._slots[:count], tally.results
        best = scores.best_returns(
            tally, np.append(buffer.max_returns[slots], np.zeros(self._n_envs - count))
        )
        if self._settings.score_function == "learnability":
            usual_variance = scores.variance_across_levels(results)
            buffer.add_results(slots, results[:count])
            results[:count] = buffer.results[slots]
            found = scores.learnability(results, usual_variance)
        elif self._settings.score_function == "MaxMC":
            found = scores.max_monte_carlo(tally, best)
        else:
            found = scores.positive_value_loss(tally)
        buffer.update(slots, found[:count], best[:count])
        entered = buffer.insert([leaf[count:] for leaf in self._leaves], found[count:], best[count:])
        buffer.results[entered[entered >= 0]] = results[count:][entered >= 0]
        self._cycles[_KINDS.index(self._kind)] += 1

    def _statistics(self) -> dict[str, float]:
        buffer = self.buffer
        statistics: dict[str, Any] = {
            f"{kind}_cycles": count for kind, count in zip(_KINDS, self._cycles, strict=True)
        }
        statistics |= {"size": buffer.size, "scored_share": np.mean(self._tally.episodes > 0)}
        # A replayed level in which no episode ended holds minus infinity.
        (scored,) = np.nonzero(np.isfinite(buffer.scores))
        if len(scored):
            held = buffer.scores[scored]
            statistics |= {
                "mean_score": held.mean(),
                "max_score": held.max(),
                "weighted_score": held @ buffer.weights()[scored],
                "effective_count": buffer.effective_count,
                "mean_age": np.mean(buffer.clock - buffer.timestamps[scored]),
            }
        return {f"levels/{name}": float(value) for name, value in statistics.items()}

    def pictures(self) -> dict[str, list[np.ndarray]]:
        """The first frames of the levels that score highest."""
        if not isinstance(self._game, Draws) or not self.buffer.size:
            return {}
        key, frames = game_keys(0, 1)[0], []
        for slot in np.argsort(-self.buffer.scores[: self.buffer.size])[:_PICTURES]:
            state = self._first_state(key, self._layout.unflatten(self.buffer.levels(slot)))
            frames.append(self._game.draw(jax.device_get(state)))
        return {"levels/top": frames}

    def state(self) -> dict[str, np.ndarray]:
        cycle = {f"cycle.level.{index}": leaf for index, leaf in enumerate(self._leaves)}
        return (
            self.buffer.state()
            | cycle
            | {
                "cycles": self._cycles,
                "cycle.kind": np.array(self._kind),
                "cycle.rollouts_left": np.array(self._rollouts_left),
                "cycle.slots": self._slots.copy(),
                "cycle.tally": np.array(self._tally),
            }
        )

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Take up a saved buffer, and its cycle too if that was of as many games."""
        if not state:
            return
        if not self.buffer.fits(state):
            raise UserError(
                "The run's buffer holds levels of another size or kind than the game now makes. "
                "Continue with the game's earlier settings, or start a new run with --init_from."
            )
        self.buffer.restore(state)
        self._cycles = state["cycles"]
        if len(state["cycle.slots"]) == self._n_envs:
            self._kind, self._rollouts_left = str(state["cycle.kind"]), int(state["cycle.rollouts_left"])
            sums = state["cycle.tally"]  # Version 0.1.0 kept none of the last two.
            self._slots = state["cycle.slots"].copy()
            self._tally = scores.Tally(*sums, *scores.empty_tally(self._n_envs)[len(sums) :])
            self._leaves = [state[f"cycle.level.{index}"] for index in range(len(self._leaves))]
