"""Faults in a `JaxGame`'s functions that tracing them reveals, with nothing compiled."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from playloop.plugins import returns
from playloop.plugins.contract import HasLevels, JaxGame

_KEY = np.zeros(2, np.uint32)
_LEVEL_METHODS = ("generate_level", "mutate_level", "reset_to_level")
# A stray coin flip can come up the same several times, so cheap functions are traced often.
_MOST_TRACES, _TRACING_SECONDS = 14, 3.0


def faults(game: JaxGame) -> Iterator[str]:
    state = jax.eval_shape(game.reset, _KEY)
    if any(jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key) for leaf in jax.tree.leaves(state)):
        yield "The state holds a typed random key, which cannot be saved. Use the key that step is given."
        return
    actions = dict.fromkeys(game.spec.heads, np.int32(0))
    stepped, outcome = jax.eval_shape(
        lambda state: returns.with_outcome(game.step(_KEY, state, actions), "state"), state
    )
    yield from _changes("step", stepped, "reset", state)
    for name in sorted(outcome.metrics.keys() - set(game.spec.metrics)):
        yield f"The metric {name!r} would be dropped. Name it in the spec's metrics."
    for name in sorted(outcome.terms.keys() - game.spec.terms.keys()):
        yield f"The reward term {name!r} would be dropped. Name it in the spec's terms."
    states = {
        "restart": lambda state: game.restart(_KEY, state),
        "deal": lambda _: game.deal(_KEY, np.int32(0)),
    }
    if isinstance(game, HasLevels):
        level = jax.eval_shape(game.generate_level, _KEY)
        child = jax.eval_shape(game.mutate_level, _KEY, level)
        yield from _changes("mutate_level", child, "generate_level", level)
        states["reset_to_level"] = lambda _: game.reset_to_level(_KEY, game.generate_level(_KEY))
    elif (
        0 < len(missing := [name for name in _LEVEL_METHODS if not hasattr(game, name)]) < len(_LEVEL_METHODS)
    ):
        yield f"The game has levels, but no curriculum can use them without {' and '.join(missing)}."
    for name, function in states.items():
        yield from _changes(name, jax.eval_shape(function, state), "reset", state)

    for name, arguments in {"reset": (_KEY,), "step": (_KEY, state, actions)}.items():
        if not _is_pure(getattr(game, name), *arguments):
            yield (
                f"{name} differs from one call to the next, but is compiled only once. "
                "Draw random numbers from its key, and keep whatever changes in the state."
            )


def _changes(name: str, found: Any, first_name: str, first: Any) -> Iterator[str]:
    if jax.tree.structure(found) != jax.tree.structure(first):
        yield f"{name} and {first_name} give different structures. Return the same fields from both."
        return
    for (path, before), after in zip(jax.tree.leaves_with_path(first), jax.tree.leaves(found), strict=True):
        # The bridge casts to the first type, which would silently drop a fraction or a count.
        loses = after.dtype.kind not in {"b": "b", "i": "biu", "u": "biu"}.get(before.dtype.kind, "biufV")
        if before.shape != after.shape or loses:
            yield (
                f"{jax.tree_util.keystr(path) or 'The array'} is {before.dtype}{list(before.shape)} from {first_name} "
                f"but {after.dtype}{list(after.shape)} from {name}. Keep one shape and type."
            )


def _is_pure(function: Callable[..., Any], *arguments: Any) -> bool:
    """Whether every trace lowers to one program. Each gets a new lambda, or JAX would reuse the first."""
    programs, deadline = set(), time.monotonic() + _TRACING_SECONDS
    for count in range(_MOST_TRACES):
        if count < 2 or time.monotonic() < deadline:
            programs.add(jax.jit(lambda *given: function(*given)).lower(*arguments).as_text())
    return len(programs) == 1
