"""Faults that playing a game at random reveals. Axes: B games."""

import contextlib
import copy
import json
from collections.abc import Iterator

import jax
import numpy as np

from playloop.models.timestep import first_timestep
from playloop.play.players import random_player
from playloop.plugins import returns
from playloop.plugins.contract import Arrays, HostGames, Step, View
from playloop.plugins.jax.batch import JaxGames
from playloop.plugins.process.bridge import ProcessGames, as_given, has_restarted
from playloop.plugins.specs import Continuous, Layer
from playloop.plugins.vector.games import VectorGames
from playloop.system.environment import say

Layout = dict[str, tuple[tuple[int, ...], str]]  # The shape of one game's share, and the dtype, by name.
_STEPS_BETWEEN_LOOKS = 20


def faults(games: HostGames, steps: int, seed: int) -> Iterator[str]:
    """Stops at the first step that shows any."""
    player, picture_sizes = random_player(games.spec, seed), set[tuple[int, ...]]()
    with contextlib.closing(games):
        view, ended = returns.one("start", games.start(), View), False
        found = list(_of_view(games, view))
        for time in range(steps):
            if not found and time % _STEPS_BETWEEN_LOOKS == 0:
                found = list(_of_jax_views(games, view)) or list(_of_abilities(games, view, picture_sizes))
            if found:
                break
            kept = copy.deepcopy(view)
            step = returns.one("step", games.step(player(first_timestep(games.spec, view))), Step)
            found = list(_of_step(games, step)) or list(_of_solo_games(games, step))
            ended = ended or bool(np.any(step.terminated) or np.any(step.truncated))
            if not _same(kept, view).all():
                found.append("step wrote into arrays that it had already returned. Return new ones.")
            view = step.view
    if not (found or ended):
        say(
            f"No episode ended in {steps:,} steps, so restarts went unchecked. If they are long, raise --n_steps."
        )
    yield from found


def _of_step(games: HostGames, step: Step) -> Iterator[str]:
    spec = games.spec
    layout: Layout = dict.fromkeys(("terminated", "truncated", "valid"), ((), "bool")) | {
        "terms": ((len(spec.terms),), "float32"),
        "score": ((), "float32"),
        "metrics": ((len(spec.metrics),), "float32"),
    }
    fields = {name: getattr(step, name) for name in layout}
    misfits = [*_misfits("field", fields, layout, games.count), *_of_view(games, step.view)]
    if misfits := misfits or list(_of_view(games, step.last_view)):
        yield from misfits
        return
    if not (np.isfinite(step.terms).all() and np.isfinite(step.score).all()):
        yield "A score or a reward term is not finite."
    if (step.terminated & step.truncated).any():
        yield "A step is both terminated and truncated. Call an ending by the rules terminated alone."
    if (step.valid & ~step.terminated & ~step.truncated & ~_same(step.view, step.last_view)).any():
        yield "view differs from last_view in a game that did not end. They differ only after a restart."


def _of_view(games: HostGames, view: View) -> Iterator[str]:
    kinds, count = games.spec.observations, games.count
    observations: Layout = {name: (kind.shape, kind.dtype) for name, kind in kinds.items()}
    masks: Layout = {name: ((head.size,), "bool") for name, head in games.spec.masked_heads.items()}
    misfits = [
        *_misfits("observation", view.observation, observations, count),
        *_misfits("mask", view.masks, masks, count),
    ]
    yield from misfits
    for name, kind in ({} if misfits else kinds).items():
        array = view.observation[name]
        if not np.isfinite(array).all():
            yield f"The observation {name!r} is not finite."
        elif isinstance(kind, Layer):
            if array.min() < 0 or array.max() >= kind.classes:
                yield f"The observation {name!r} holds classes outside 0 to {kind.classes - 1}."
        elif kind.scaling == "log" and array.min() < 0:
            yield f"The observation {name!r} is negative, which scaling='log' cannot take."


def _misfits(role: str, arrays: Arrays, layout: Layout, count: int) -> Iterator[str]:
    if set(arrays) != set(layout):
        yield f"The game gives the {role}s {sorted(arrays)} but declares {sorted(layout)}."
        return
    for name, (shape, dtype) in layout.items():
        array, wanted = arrays[name], f"{np.dtype(dtype)}{[count, *shape]}"
        found = f"{array.dtype}{list(array.shape)}" if isinstance(array, np.ndarray) else type(array).__name__
        if found != wanted:
            yield f"The {role} {name!r} must be an array of {wanted}, not {found}."


def _of_solo_games(games: HostGames, step: Step) -> Iterator[str]:
    """What the process bridge covers up, so that training can go on."""
    copy_restarted = isinstance(games, VectorGames) and games.batch.has_restarted
    if copy_restarted or (isinstance(games, ProcessGames) and has_restarted(games)):
        yield "A game broke down and was started again. The warning above gives the cause."
    if not isinstance(games, ProcessGames):
        return
    played = as_given(games)
    views, outcomes, _ = zip(*played, strict=True)
    for role, declared in (("terms", games.spec.terms), ("metrics", games.spec.metrics)):
        given = {name for outcome in outcomes for name in getattr(outcome, role)}
        for name in sorted(given - set(declared)):
            yield f"{name!r} would be dropped, since the spec's {role} do not declare it."
    observations = {
        name: np.array([view.observation[name] for view in views]) for name in games.spec.observations
    }
    yield from _of_narrowing(games, observations, step.last_view)


def _of_jax_views(games: HostGames, view: View) -> Iterator[str]:
    if isinstance(games, JaxGames):
        yield from _of_narrowing(games, jax.device_get(jax.vmap(games.game.observe)(games.state.games)), view)


def _of_narrowing(games: HostGames, observations: Arrays, view: View) -> Iterator[str]:
    """The bridges cast observations to their declared types without a word."""
    for name, given in observations.items():
        kept, kind = view.observation.get(name), games.spec.observations.get(name)
        if kept is None or kind is None or kept.dtype.kind == "f":
            continue
        # A quantity may lose a fraction that is small beside its scale.
        slack = 0 if isinstance(kind, Layer) else min(kind.high / 50, 1)
        if abs(kept - given.astype(float)).max() > slack:
            yield f"The observation {name!r} has values that its {kept.dtype} cannot hold. Declare a wider dtype."


def _of_abilities(games: HostGames, view: View, picture_sizes: set[tuple[int, ...]]) -> Iterator[str]:
    if (picture := games.draw(0)) is not None:
        picture_sizes.add(picture.shape)
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or len(picture_sizes) > 1:
            yield "draw must always give uint8 [height, width, 3] of one size."
    try:
        json.dumps(games.describe(0))
    except TypeError as error:
        yield f"describe must give JSON values: {error}."
    for name, choices in (games.scripted() or {}).items():
        if isinstance(head := games.spec.heads[name], Continuous):
            low, high = head.bounds
            if choices.shape != (games.count, head.size) or not ((low <= choices) & (choices <= high)).all():
                yield f"The scripted player must give {head.size} numbers within the bounds of {name!r}."
            continue
        legal = view.masks.get(name, np.ones((games.count, head.size), bool))
        chosen = np.arange(legal.shape[1]) == choices[:, None]
        if not (chosen & (legal | ~legal.any(1, keepdims=True))).any(1).all():
            yield f"The scripted player makes an illegal choice for {name!r}."


def _same(first: View, second: View) -> np.ndarray:
    """`[B]`."""
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    return np.all([(one == other).reshape(len(one), -1).all(1) for one, other in pairs], axis=0)
