"""Terra as a Playloop game: episodes, the curriculum and reward shaping around the rules."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.terra import bits, curriculum, drawing, metrics, rules
from playloop.games.terra.centred import CentredObserver, gaps_to_work
from playloop.games.terra.curriculum import Standing
from playloop.games.terra.layers import MapObserver, terra_observation
from playloop.games.terra.library import Library, gather
from playloop.games.terra.machine import STRIDE, Machine
from playloop.games.terra.mutation import Job, mutate
from playloop.games.terra.planner import Planner
from playloop.games.terra.rules import Scoring, World
from playloop.games.terra.settings import TerraSettings
from playloop.games.terra.site import pack_maps
from playloop.plugins import Categorical, GameSpec, JaxGame, Launch, Outcome, RewardTerm, UserError
from playloop.plugins.contract import Array, Arrays

# A unit of soil still to be dug is one unit of work. These are the work left in one carried, or misplaced.
_CARRIED, _MISPLACED = 0.5, 0.9


class State(NamedTuple):
    """A world, and how far its episode and its curriculum have come."""

    world: World
    level: Array  # This episode's. The standing's level is that of the next.
    standing: Standing
    steps: Array
    strides: Array  # Moves commanded, where a wheeled turn is two.
    operations: Array  # DO commands.
    work: Array  # The two potentials that shaping pays for lowering.
    distance: Array
    least_work: Array
    idle_steps: Array  # Since the work left was last at its least.
    trail: Array = None  # [N, N] Where the machine has stood, if that is to be drawn.


class Terra(JaxGame):
    """An excavator that digs the maps of a library."""

    reset_ratio = 16

    def __init__(self, library: Library, settings: TerraSettings, evaluation: bool = False) -> None:
        self.settings, self.machine = settings, Machine(settings.vehicle, library.side)
        self._evaluation = evaluation
        self._climbs = settings.climb_levels and not evaluation
        self.has_curriculum = self._climbs and len(library.levels) > 1
        self._patience = None if evaluation else settings.patience
        self._keeps_trail = settings.progressive_gif and evaluation
        self._observer = (
            CentredObserver(self.machine)
            if settings.observation == "centred"
            else MapObserver(self.machine, settings)
        )
        self.spec = GameSpec(
            self._observer.specs,
            {"action": Categorical(len(self.machine.labels), masked=True, labels=self.machine.labels)},
            terms={"score": RewardTerm()}
            | dict.fromkeys(("completion", "progress", "approach"), RewardTerm(0.0)),
            metrics=metrics.METRICS,
        )
        self._titles = [level.title for level in library.levels]
        self._sites = pack_maps([one for maps in library.maps.values() for one in maps], self.machine)
        self._levels = _level_table(library, settings)

    def reset(self, key: Array) -> State:
        return self._begin(self._draw_job(key, jnp.int32(0) if self._climbs else None))

    def deal(self, key: Array, place: Array) -> State:
        """Evaluation takes the levels and their maps in turn, so that N games play N different maps."""
        if not self._evaluation:
            return self.reset(key)
        number, level = jnp.divmod(place, len(self._titles))
        return self._begin(self._job(key, level, number))

    def restart(self, key: Array, ended: State) -> State:
        if not self._climbs:
            return self.reset(key)
        job_key, level_key = jax.random.split(key)
        completed = rules.completed(ended.world)
        standing = curriculum.advance(level_key, ended.standing, completed, len(self._titles), self.settings)
        # Terra draws the next map before it updates the level, so a change shows one episode late.
        return self._begin(self._draw_job(job_key, ended.standing.level))._replace(standing=standing)

    def step(self, key: Array, state: State, actions: Arrays) -> tuple[State, Outcome]:
        machine, action = self.machine, actions["action"]
        level = _pick(self._levels, state.level)
        world, score = rules.act(machine, state.world, action, Scoring(level.dense, level.trench_penalty))
        work, distance = _work_left(world), self._distance_to_work(world)
        after = state._replace(
            world=world,
            steps=state.steps + 1,
            strides=state.strides + (machine.strides * (action == np.arange(len(machine.drives)))).sum(),
            operations=state.operations + (action == machine.do),
            work=work,
            distance=distance,
            least_work=jnp.minimum(work, state.least_work),
            idle_steps=jnp.where(work < state.least_work, 0, state.idle_steps + 1),
            trail=state.trail | rules.footprint(machine, world) if self._keeps_trail else None,
        )
        completed, timed_out = rules.completed(world), state.steps >= level.max_steps
        stalled = self._patience is not None and after.idle_steps >= self._patience
        return after, Outcome(
            score,
            terminated=completed if self.settings.bootstrap_timeouts else completed | timed_out,
            truncated=timed_out | stalled,
            terms={
                "completion": completed,
                # Under the root the last tiles pay most, and a large job pays only a little more in all.
                "progress": (jnp.sqrt(state.work) - jnp.sqrt(work)) / 10,
                "approach": (state.distance - distance) / machine.side,
            },
            metrics=metrics.measure(machine, world, after.strides, after.operations, state.level),
        )

    def observe(self, state: State) -> Arrays:
        return self._observer(state.world)

    def masks(self, state: State) -> Arrays:
        allowed = np.ones(len(self.machine.labels), bool)
        allowed[[self.machine.extend, self.machine.retract]] = not self.settings.mask_out_arm_extension
        if not self.settings.mask_illegal_actions:
            return {"action": allowed}
        return {"action": rules.legal_actions(self.machine, state.world, rules.look(state.world)) & allowed}

    def generate_level(self, key: Array) -> Job:
        return self._draw_job(key, None)

    def mutate_level(self, key: Array, level: Job) -> Job:
        return mutate(self.machine, key, level)

    def reset_to_level(self, key: Array, level: Job) -> State:
        return self._begin(level)

    def scripted(self, key: Array, state: State) -> Arrays:
        planner = Planner(self.machine, extends_arm=not self.settings.mask_out_arm_extension)
        return {"action": planner(key, state.world)}

    def summarise(self, episodes: Mapping[str, np.ndarray]) -> dict[str, float]:
        return metrics.summarise(episodes, self._titles)

    def draw(self, state: State) -> np.ndarray:
        dug, to_dig = (int(bits.unpack(board).sum()) for board in (state.world.dug, state.world.site.dig))
        caption = f"step {state.steps}   dug {dug}/{to_dig}   load {state.world.loaded}"
        layers = jax.device_get(self._layers(state.world))
        return drawing.draw_world(self.machine, state.world, layers, caption, state.trail)

    def describe(self, state: State) -> dict[str, Any]:
        world = state.world
        dug, undug = bits.unpack(world.dug), bits.unpack(world.site.dig & ~world.dug)
        return {
            **{name: int(getattr(world, name)) for name in ("x", "y", "base", "cabin", "arm", "loaded")},
            "tiles_dug": int(dug.sum()),
            "tiles_to_dig": int(undug.sum()),
            "misplaced_soil": int(world.misplaced),
        }

    @cached_property
    def _layers(self) -> Any:
        return jax.jit(partial(terra_observation, self.machine))

    def _draw_job(self, key: Array, level: Array | None) -> Job:
        """A random map of a level, or of a random level."""
        choice_key, spawn_key = jax.random.split(key)
        level_draw, map_draw = rules.random_numbers(choice_key, 2)
        level = level_draw % len(self._titles) if level is None else level
        return self._job(spawn_key, level, map_draw)

    def _job(self, key: Array, level: Array, number: Array) -> Job:
        row = _pick(self._levels, level)
        site = _pick(self._sites, row.first_map + number % row.map_count)
        return Job(site, rules.spawn(self.machine, key, site), level)

    def _begin(self, job: Job) -> State:
        world, zero = rules.begin(job.site, job.pose), jnp.int32(0)
        work, distance = _work_left(world), self._distance_to_work(world)
        standing = curriculum.first_standing()
        trail = rules.footprint(self.machine, world) if self._keeps_trail else None
        return State(world, job.level, standing, zero, zero, zero, work, distance, work, zero, trail)

    def _distance_to_work(self, world: World) -> Array:
        """Tiles to drive until the box around the unfinished work is within the arm's nearer ring."""
        distance = jnp.linalg.norm(gaps_to_work(world)[0]) - (self.machine.near + STRIDE)
        return jnp.where((rules.unfinished(world) != 0).any(), distance.clip(0), 0)


def build(launch: Launch) -> Terra:
    settings = launch.settings
    library = gather(launch.map_name, settings, launch.evaluation, settings.held_out_maps)
    for level in library.levels:
        if level.trench_penalty and not len(library.maps[level.folder][0].axes):
            raise UserError(
                f"The level {level.folder} has no trench metadata to measure :penalty from. Add it, or drop that."
            )
    return Terra(library, settings, launch.evaluation)


class _LevelRow(NamedTuple):
    """One level's maps and rules, as arrays that JAX can index."""

    first_map: Array
    map_count: Array
    dense: Array
    trench_penalty: Array
    max_steps: Array


def _level_table(library: Library, settings: TerraSettings) -> _LevelRow:
    counts = [len(maps) for maps in library.maps.values()]
    firsts = dict(zip(library.maps, np.cumsum([0, *counts[:-1]]), strict=True))
    rows = []
    for folder, dense, penalty, max_steps in library.levels:
        maps = library.maps[folder]
        has_axes = len(maps[0].axes) > 0
        rows.append(
            (
                firsts[folder],
                len(maps),
                settings.rewards_type == "dense" if dense is None else dense,
                settings.apply_trench_rewards and has_axes if penalty is None else penalty,
                max_steps or settings.max_steps_in_episode,
            )
        )
    return _LevelRow(*map(np.array, zip(*rows, strict=True)))


def _pick(table: Any, index: Array) -> Any:
    return jax.tree.map(lambda column: jnp.asarray(column)[index], table)


def _work_left(world: World) -> Array:
    undug = bits.count(world.site.dig & ~world.dug) - world.loaded * ~world.lifted
    return undug + _CARRIED * world.loaded + _MISPLACED * world.misplaced
