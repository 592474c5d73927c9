"""What must hold after any actions on any map."""

from functools import cache

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from terra.helpers import pit_map, quick_jit, site_of, world_on

from playloop.games.terra import bits, rules
from playloop.games.terra.generators import GENERATORS, generate
from playloop.games.terra.layers import terra_observation
from playloop.games.terra.machine import Machine
from playloop.games.terra.site import Map

# 50 tiles fill no whole word, which the recordings never try.
MACHINES = {"tracked": Machine("tracked", 64), "wheeled": Machine("wheeled", 50)}
STEPS = 120


@cache
def stepper(vehicle):
    """From a world: its legal actions, its layers, and the world after each action."""
    machine = MACHINES[vehicle]

    def step(world):
        actions = np.arange(len(machine.labels))
        after, _ = jax.vmap(lambda action: rules.act(machine, world, action, rules.Scoring(True, False)))(
            actions
        )
        return (
            rules.legal_actions(machine, world, rules.look(world)),
            terra_observation(machine, world),
            after,
        )

    compiled = quick_jit(step)
    return lambda world: jax.device_get(compiled(world))


def pick(worlds, action):
    return jax.tree.map(lambda leaf: leaf[action], worlds)


def play(vehicle, folder, seed):
    """Each step of random play, which starts beside the work and favours DO so that soil really moves."""
    machine, random = MACHINES[vehicle], np.random.default_rng(seed)
    (one,) = generate(folder, 1, machine.side, seed)
    x, y = random.choice(np.argwhere(one.target < 0))
    reach = machine.length // 2
    x, y = np.clip([x, y], reach, machine.side - reach - 1)
    one.occupancy[x - reach : x + reach + 1, y - reach : y + reach + 1] = False
    world = world_on(one, machine, (x, y, seed % 4))
    for _ in range(STEPS):
        legal, layers, after = stepper(vehicle)(world)
        yield one, world, legal, layers, after
        world = pick(after, machine.do if random.random() < 0.3 else random.integers(len(legal)))


def on_any_map(test):
    maps = given(folder=st.sampled_from(sorted(GENERATORS)), seed=st.integers(0, 2**31))
    limits = settings(max_examples=6, deadline=None, database=None)
    return pytest.mark.parametrize("vehicle", MACHINES)(limits(maps(test)))


@on_any_map
def test_soil_is_conserved_and_its_tallies_agree(vehicle, folder, seed):
    for one, world, _, layers, _ in play(vehicle, folder, seed):
        ground = layers["dig_map"].astype(int)
        assert ground.sum() + world.loaded == 0
        assert world.soil.sum(dtype=int) == 0
        assert world.misplaced == ground.clip(0)[one.target <= 0].sum()
        assert (bits.unpack(world.dug) == (world.soil < 0)).all()
        assert (bits.unpack(world.heaps) == (world.soil > 0)).all()
        assert not (world.soil > 0)[one.occupancy | ~one.dumpability].any()


@on_any_map
def test_the_machine_never_overlaps_an_obstacle_a_hole_or_a_heap(vehicle, folder, seed):
    machine = MACHINES[vehicle]
    for one, _, _, _, after in play(vehicle, folder, seed):
        for x, y, base, soil in zip(after.x, after.y, after.base, after.soil, strict=True):
            rows, columns = machine.half_sizes(base)
            under = np.s_[max(x - rows, 0) : x + rows + 1, max(y - columns, 0) : y + columns + 1]
            assert soil[under].size == machine.length * machine.width
            assert not soil[under].any() and not one.occupancy[under].any()


@on_any_map
def test_an_action_is_masked_exactly_when_it_changes_nothing(vehicle, folder, seed):
    for _, world, legal, _, after in play(vehicle, folder, seed):
        pairs = zip(jax.tree.leaves(world), jax.tree.leaves(after), strict=True)
        changed = [(old != new).reshape(len(legal), -1).any(1) for old, new in pairs]
        assert (np.any(changed, 0) == legal).all()


@pytest.mark.parametrize(("height", "load", "left"), [(14, 126, 0), (15, 9, 14), (30, 9, 29), (127, 9, 126)])
def test_heaps_too_large_for_the_bucket_lose_no_soil(height, load, left):
    machine, step = MACHINES["tracked"], stepper("tracked")
    soil = np.zeros((64, 64), np.int8)
    soil[9:12, 17:20] = height  # Upstream's int8 would take 9 x 30 units for 14.
    world = pick(step(world_on(pit_map(), machine, (10, 10, 0), soil))[2], machine.do)
    assert world.loaded == load
    for action in (machine.cabin_clockwise, machine.do):
        world = pick(step(world)[2], action)
    assert (world.soil[9:12, 17:20] == left).all()
    assert (world.loaded, world.soil.sum(dtype=int)) == (0, 9 * height)


@pytest.mark.parametrize(("side", "length", "width"), [(32, 5, 3), (64, 9, 5), (128, 19, 11)])
def test_cones_share_no_tile_with_each_other_or_the_machine(side, length, width):
    machine = Machine("tracked", side)
    assert (machine.length, machine.width) == (length, width)
    shapes = np.concatenate([machine.cones.windows, machine.footprints.windows[:1]])
    assert bits.unpack(shapes).sum(0).max() == 1
    assert machine.cone_offsets.shape[1] <= rules.BUCKET


def test_spawning_reaches_every_free_pose_and_no_other():
    machine, one = Machine("tracked", 32), pit_map(32, slice(3, 5), slice(3, 5))
    one.occupancy[:] = True  # A fence, which leaves Terra's own rule no first row or column to measure.
    one.occupancy[10:15, 20:24] = False
    spawn = quick_jit(jax.vmap(lambda key, site: rules.spawn(machine, key, site), (0, None)))
    keys = np.arange(200, dtype=np.uint32).reshape(100, 2)
    poses = {tuple(pose) for pose in np.asarray(spawn(keys, site_of(one, machine))).tolist()}
    assert poses == {(12, y, base) for y in (21, 22) for base in (1, 3)}

    padded = Map(
        one.target,
        np.pad(np.zeros((12, 20), bool), ((0, 20), (0, 12)), constant_values=True),
        one.dumpability,
    )
    poses = np.asarray(spawn(keys, site_of(padded, machine)))
    assert (poses.min(0).tolist(), poses.max(0).tolist()) == ([2, 2, 0], [9, 17, 3])
