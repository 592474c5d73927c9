"""Build a batch of a Gymnasium game: through its own vector environment, in this process, or in workers."""

import contextlib
import dataclasses
import functools
import random
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from playloop.games.gym import origins, shipping, suites
from playloop.games.gym.origins import Origin
from playloop.games.gym.settings import GymSettings
from playloop.games.gym.survey import Survey, closing, survey
from playloop.plugins import Launch, RunError, UserError
from playloop.plugins.capacity import usable_cores
from playloop.plugins.conversion import Translation
from playloop.plugins.errors import own_trail
from playloop.plugins.process import Recipe
from playloop.plugins.process.solo import game_seed
from playloop.plugins.vector.batch import Batch, Reader
from playloop.plugins.vector.copies import Copies, layers
from playloop.plugins.vector.games import VectorGames
from playloop.plugins.vector.native import Native
from playloop.plugins.vector.workers import Workers

_LONGEST_EVALUATION = 100_000  # Steps, for a game with no time limit and an agent that walks in circles.
_HEAVY_STEP_SECONDS = 0.02
_LEAST_USEFUL = 16


@dataclasses.dataclass(frozen=True)
class Maker:
    """Makes the environments of one launch, in the trainer's process or in a worker's."""

    origin: Origin
    settings: GymSettings
    seed: int
    evaluation: bool
    pictures: bool
    lends: bool = False  # Whether the user's own environment is played, instead of copies of it.

    @property
    def is_atari(self) -> bool:
        spec = self.origin.spec
        return self.settings.spaces_version > 1 and bool(
            spec and suites.is_atari(spec, self.settings.options)
        )

    @property
    def _longest_episode(self) -> int:
        """Evaluation must end even if the game has no time limit. 0 is no limit."""
        spec = self.origin.spec
        has_limit = self.settings.max_episode_steps or self.is_atari or (spec and spec.max_episode_steps)
        return _LONGEST_EVALUATION if self.evaluation and not has_limit else 0

    def one(self, pictures: bool = False) -> Any:
        """One environment. That of a factory may turn out to be a vector environment."""
        env = self._lent() if self.lends else self.origin.make(self.settings.options, pictures)
        if self.settings.max_episode_steps:
            origins.limit_steps(env, self.settings.max_episode_steps)
        return env

    def vector(self, count: int) -> Any:
        """The registered game's own vector environment."""
        spec, limit = self.origin.spec, self.settings.max_episode_steps

        def create(**options: Any) -> Any:
            if self.is_atari:
                return suites.make_atari(spec, count, options, limit, self.pictures)
            return gymnasium.make_vec(
                spec, count, **options, **({"max_episode_steps": limit} if limit else {})
            )

        return self.origin.calling(create, self.settings.options)

    def release(self, env: Any) -> None:
        """The user's own environment is theirs to close."""
        if env is self.origin.instance:
            self.origin.is_lent = False
        else:
            env.close()

    def native(self, make: Callable[[], Any], places: range, reader: Reader, launches: int = 0) -> Batch:
        # Halved, since a vector environment adds each game's place to it.
        seed = game_seed(self.seed, self.evaluation, places.start, launches) // 2
        return Native(make, self.release, len(places), seed, reader, self._longest_episode)

    def copies(self, places: range, reader: Reader, earlier_launches: int = 0) -> Batch:
        def make(place: int, launches: int) -> tuple[Any, int]:
            seed = game_seed(self.seed, self.evaluation, place, launches + earlier_launches)
            # Training shows only its first game.
            env = self.one(self.pictures and (self.evaluation or place == 0))
            _seed_strays(env, seed)
            return env, seed

        limit = self.settings.max_episode_steps or self._longest_episode
        return Copies(make, self.release, places, reader, limit)

    def _lent(self) -> Any:
        if self.origin.is_lent:
            raise UserError(
                f"{self.origin.name} is in play and cannot be copied. Give a function that makes it."
            )
        self.origin.is_lent = True
        return self.origin.instance


def build(game: str | Origin, launch: Launch) -> VectorGames:
    origin = origins.find(game) if isinstance(game, str) else game
    settings, placing, count = launch.settings, launch.backend_settings, launch.n_envs
    maker = Maker(origin, settings, launch.seed, launch.evaluation, launch.pictures)
    if origin.instance is not None and settings.gym_options:
        raise UserError(f"{origin.name} is made already, so --gym_options would be ignored. Leave it out.")
    is_native = maker.is_atari or _has_own_vector(maker, placing.needs_workers)
    try:
        found = _survey(maker, is_native, placing.needs_workers)
    except UserError:
        if maker.is_atari or not is_native:
            raise
        is_native, found = (
            False,
            _survey(maker, False, placing.needs_workers),
        )  # Its single game may take more options.
    size = None if is_native else found.vector_size or (None if found.can_be_copied else 1)
    lends = origin.instance is not None and bool(size or (count == 1 and not launch.evaluation))
    maker = dataclasses.replace(maker, lends=lends)
    reader, places = (
        Reader(found.translation, found.mask_place, settings.spaces_version > 1),
        range(size or count),
    )

    if found.vector_size and not is_native:
        if placing.needs_workers or settings.max_episode_steps:
            raise UserError(
                f"{origin.name} is a vector environment, which keeps its own processes and time limits. "
                "Leave out --workers, its timeouts and --max_episode_steps, or give a function that makes one game."
            )
        batch = maker.native(maker.one, places, reader)
    elif workers := _workers(maker, found, launch, is_native):
        batch = workers
    elif is_native:
        batch = maker.native(functools.partial(maker.vector, count), places, reader)
    else:
        batch = maker.copies(places, reader)

    spec = dataclasses.replace(found.spec, terms=suites.ATARI_TERMS) if maker.is_atari else found.spec
    if maker.is_atari:
        spec = dataclasses.replace(spec, steps_per_second=15)
    notices = list(found.notices)
    if size and not found.vector_size:
        notices.append(
            f"{origin.name} cannot be copied, so one game is played. A function that makes it is faster."
        )
    games = VectorGames(spec, found.translation, batch, settings.spaces_version > 1, notices)
    is_heavy = maker.is_atari or (found.step_seconds > _HEAVY_STEP_SECONDS and not found.vector_size)
    games.most_useful = size or (max(_LEAST_USEFUL, 2 * usable_cores()) if is_heavy else None)
    return games


def build_share(places: range, launches: int, game: Any, settings: Any, reading: Any, **maker: Any) -> Batch:
    """In a worker: its share of the batch, from what `_workers` sent."""
    made = Maker(shipping.unpack(game), GymSettings(**settings), **maker)
    reader = Reader(
        Translation.from_json(reading["translation"]), reading["mask_place"], made.settings.spaces_version > 1
    )
    if made.is_atari:
        return made.native(functools.partial(made.vector, len(places)), places, reader, launches)
    return made.copies(places, reader, launches)


def _has_own_vector(maker: Maker, needs_workers: bool) -> bool:
    """It draws all its games or none, so single games serve better where pictures are wanted."""
    spec = maker.origin.spec
    if not (spec and spec.vector_entry_point) or spec.additional_wrappers:
        return False
    is_wanted = not (needs_workers or maker.pictures or suites.is_atari(spec, {}))
    return spec.entry_point is None or (is_wanted and maker.settings.spaces_version > 1)


def _survey(maker: Maker, is_native: bool, is_fragile: bool) -> Survey:
    """Makes the game once here, since only an instance knows its spaces."""
    origin, key = maker.origin, repr((maker.settings, is_native, is_fragile))
    if key not in origin.surveys:
        try:
            env = origin.instance
            if env is None:
                env = maker.vector(1) if is_native else maker.one()
                origin.adopt_if_held(env)
            is_given = env is origin.instance
            with contextlib.nullcontext() if is_given else closing(env):
                origin.surveys[key] = survey(env, maker.settings.spaces_version, is_given, is_fragile)
        except UserError:
            raise
        except Exception as error:
            raise RunError(f"{origin.name} failed: {own_trail(_from_the_game_on(error))}") from None
    return origin.surveys[key]


def _from_the_game_on(error: Exception) -> Exception:
    """Without the calls that led to the game, which would crowd its own out of the message."""
    calls = error.__traceback__
    while calls and calls.tb_next and calls.tb_frame.f_globals.get("__name__", "").startswith("playloop."):
        calls = calls.tb_next
    return error.with_traceback(calls)


def _workers(maker: Maker, found: Survey, launch: Launch, is_native: bool) -> Workers | None:
    placing = launch.backend_settings
    count = placing.worker_count(launch.n_envs, 0 if is_native else found.step_seconds, found.waits)
    if not count:
        return None
    try:
        game = shipping.pack(maker.origin, from_script=placing.needs_workers)
    except UserError:
        if placing.needs_workers:
            raise
        return None
    options = {name: getattr(maker, name) for name in ("seed", "evaluation", "pictures")}
    options |= {"game": game, "settings": dataclasses.asdict(maker.settings)}
    options["reading"] = {"translation": found.translation.to_json(), "mask_place": found.mask_place}
    return Workers(Recipe(f"{__name__}:build_share", options), launch.n_envs, count, placing)


def _seed_strays(env: Any, seed: int) -> None:
    """A game may ignore the seed of `reset`, so seed the generators that it could draw from instead.

    Otherwise a run could not be repeated, and copies of one game would all play the same episodes.
    """
    random.seed(seed)
    np.random.seed(seed)
    _ = env.unwrapped.np_random  # Asking makes one, unless the game has put a kind of its own there.
    for layer in layers(env):
        for place, value in enumerate(vars(layer).values()):
            if isinstance(value, np.random.Generator):
                value.bit_generator.state = type(value.bit_generator)([seed, place]).state
            elif isinstance(value, np.random.RandomState | random.Random):
                value.seed(seed + place)
