"""Choose each cycle's levels, and score them when it ends.

A cycle puts each game on one level for `outer_rollout_steps` rollouts. Its levels are new, replayed
from the buffer, or (ACCEL, Parker-Holder et al. 2022) children of those just replayed.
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


def check_curriculum(game: Game, settings: CurriculumSettings, n_envs: int, cycles: float) -> None:
    if not isinstance(game, HasLevels):
        raise UserError(
            "A level curriculum needs a game that offers levels, and this one does not. "
            "Leave out --curriculum and the settings of level replay."
        )
    level = jax.tree.leaves(jax.eval_shape(game.generate_level, game_keys(0, 1)[0]))
    level_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in level)
    require_memory(
        (level_bytes + 24) * (settings.level_buffer_capacity + 4 * n_envs),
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

    def begin_cycle(self, random: np.random.Generator) -> None:
        keys = game_keys(int(random.integers(2**62)), self._n_envs)
        if self._settings.use_accel and self._kind == "replay":
            self._kind, levels = "mutate", self._mutate(keys, self.levels)
        elif self.buffer.should_replay(random):
            self._slots = self.buffer.draw(self._n_envs, random)
            self._kind, levels = "replay", self.buffer.levels(self._slots)
        else:
            self._kind, levels = "new", self._generate(keys)
        self._leaves = [np.asarray(leaf) for leaf in jax.tree.leaves(levels)]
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
        self._score_levels()
        report.scalars |= self._statistics()
        if not self._tally.episodes.any():
            steps = len(ended) * self._settings.outer_rollout_steps
            report.warnings.append(
                f"No episode ended within a cycle of {steps:,} steps, so no level could be scored. "
                "Raise --outer_rollout_steps or --num_steps."
            )

    def _score_levels(self) -> None:
        tally, replayed = self._tally, self._kind == "replay"
        best = scores.best_returns(tally, self.buffer.max_returns[self._slots] if replayed else -np.inf)
        by_returns = self._settings.score_function == "MaxMC"
        regrets = scores.max_monte_carlo(tally, best) if by_returns else scores.positive_value_loss(tally)
        if replayed:
            self.buffer.update(self._slots, regrets, best)
        else:
            self.buffer.insert(self._leaves, regrets, best)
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
                "cycle.slots": self._slots,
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
            self._slots, self._tally = state["cycle.slots"], scores.Tally(*state["cycle.tally"])
            self._leaves = [state[f"cycle.level.{index}"] for index in range(len(self._leaves))]
