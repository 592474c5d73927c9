"""The replay of single steps, its shifted pictures and its spells of exploring, against plain arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from playloop.agents.off_policy.acting import Row
from playloop.agents.off_policy.transitions.buffer import Buffer
from playloop.agents.off_policy.transitions.shifts import shifted
from playloop.agents.spells import Spells
from playloop.models.timestep import Timestep
from playloop.models.widening import as_floats, from_floats
from playloop.plugins import Image, UserError
from playloop.plugins.contract import View


def tick(seen, after, rewards=0.0, start=False, terminated=False, ended=False, valid=True):
    """One step of as many games as `seen` has rows. The action is the number of the game."""
    games, actions = len(seen), {"act": np.arange(len(seen), dtype=np.int32)}
    start, terminated, ended, valid = (np.full(games, flag) for flag in (start, terminated, ended, valid))
    rewards = np.float32(np.broadcast_to(rewards, games)[:, None] * [1, -2])
    timestep = Timestep(View({"x": seen}), actions, start)
    memory = np.zeros((games, 0), np.float32)
    return Row(timestep, memory, actions, rewards, View({"x": after}), terminated, terminated | ended, valid)


def numbered(number, **facts):
    """A step of one game from view `number` to the next, which pays that number."""
    return tick(np.float32([[number]]), np.float32([[number + 1]]), number, **facts)


def test_a_return_stops_at_an_ending_a_time_limit_an_unreadable_step_a_restart_and_the_newest_step():
    facts = {3: {"terminated": True}, 5: {"ended": True}, 7: {"valid": False}, 9: {"start": True}}
    buffer = Buffer(numbered(0), 1, 20)
    for number in range(11):
        buffer.add(numbered(number, **facts.get(number, {})))
    batch = buffer.transitions(np.arange(10), n_step=3, discount=0.5)
    assert_array_equal(batch.timestep.view.observation["x"][:, 0], [0, 1, 2, 3, 4, 5, 6, 8, 9, 10])
    wanted = [0 + 1 / 2 + 2 / 4, 1 + 2 / 2 + 3 / 4, 2 + 3 / 2, 3, 4 + 5 / 2, 5, 6, 8, 9 + 10 / 2, 10]
    assert_allclose(batch.returns, np.outer(wanted, [1, -2]))
    assert_allclose(batch.discounts, [1 / 8, 0, 0, 0, 1 / 4, 1 / 2, 1 / 2, 1 / 2, 1 / 4, 1 / 2])
    assert_array_equal(batch.next_timestep.view.observation["x"][:, 0], [3, 4, 4, 4, 6, 6, 7, 9, 11, 11])


@pytest.mark.parametrize(("games", "size"), [(1, 7), (3, 40), (5, 3), (4, 1000)])
def test_games_that_share_a_ring_get_the_returns_that_a_list_of_each_game_gives(games, size):
    random, history = np.random.default_rng(games), []
    buffer = Buffer(numbered(0), games, size)
    for time in range(50):
        seen = np.float32(time * games + np.arange(games))[:, None]
        flags = random.random((4, games)) < [[0.05], [0.1], [0.1], [0.8]]
        history.append(tick(seen, -seen, random.normal(size=games), *flags))
        buffer.add(history[-1])
        if time == 30:  # Whatever is saved and restored must make no difference.
            state, buffer = buffer.state(), Buffer(numbered(0), games, size)
            assert buffer.restore(state)

    batch = buffer.transitions(np.arange(len(buffer)), n_step=4, discount=0.9)
    stored = [(time, game) for time, rows in enumerate(history) for game in np.flatnonzero(rows.valid)][
        -size:
    ]
    assert len(buffer) == len(stored)
    for index, (first, game) in enumerate(stored):
        last = first
        while last < min(first + 3, 49) and not history[last].ended[game] and history[last + 1].valid[game]:
            if history[last + 1].timestep.episode_start[game]:
                break
            last += 1
        wanted = sum(0.9 ** (time - first) * history[time].rewards[game] for time in range(first, last + 1))
        assert_allclose(batch.returns[index], wanted, atol=1e-5)
        assert batch.discounts[index] == pytest.approx(
            0.9 ** (last + 1 - first) * ~history[last].terminated[game]
        )
        assert batch.next_timestep.view.observation["x"][index] == -(last * games + game)
        assert batch.actions["act"][index] == batch.next_timestep.previous_actions["act"][index] == game


@pytest.mark.parametrize(("colours", "spacing"), [(1, 1), (3, 1), (1, 3)])
def test_each_frame_of_overlapping_stacks_is_stored_once_and_comes_back_whole(colours, spacing):
    frames = np.random.default_rng(0).integers(256, size=(2, 80, 40, 32, colours), dtype=np.uint8)
    frames[:, :, -1] = 0  # NumPy's own strings would drop zeros at the end.
    stacks = [
        np.concatenate([frames[:, time + back * spacing] for back in range(4)], -1) for time in range(61)
    ]
    buffer = Buffer(tick(stacks[0], stacks[0]), 2, 100)
    for time in range(60):
        buffer.add(tick(stacks[time], stacks[time + 1]))

    # Noise cannot be compressed. The 50 steps kept of each game show 51 stacks.
    state, distinct = buffer.state(), 2 * (51 + 3 * spacing) * colours
    assert distinct * 39 * 32 <= state["frame_bytes"].size <= distinct * 41 * 32
    columns = buffer._rows.timestep.view.observation["x"], buffer._rows.next_view.observation["x"]
    assert len({id(frame) for column in columns for frame in column.frames.flat}) == distinct

    smaller = Buffer(tick(stacks[0], stacks[0]), 5, 20)
    assert smaller.restore(state)
    batch = smaller.transitions(np.arange(18), n_step=2, discount=1)
    assert_array_equal(batch.timestep.view.observation["x"], np.concatenate(stacks[50:59]))
    assert_array_equal(batch.next_timestep.view.observation["x"], np.concatenate(stacks[52:61]))
    assert not Buffer(numbered(0), 2, 100).restore(state)


def test_a_replay_is_refused_by_how_its_frames_really_pack(monkeypatch):
    monkeypatch.setattr("playloop.plugins.capacity.free_memory", lambda: 10**8)
    noise = np.random.default_rng(0).integers(256, size=(9, 1, 64, 64, 1), dtype=np.uint8)
    plain, noisy = (Buffer(tick(noise[0], noise[0]), 1, 50_000) for _ in range(2))
    for time in range(8):
        plain.add(tick(0 * noise[time] + time, 0 * noise[time] + time + 1))
        noisy.add(tick(noise[time], noise[time + 1]))
    plain.require_room_to_fill()
    with pytest.raises(UserError, match="Lower --replay_size"):
        noisy.require_room_to_fill()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_shift_repeats_the_edge_or_leaves_a_known_background_in_place(dtype):
    pictures, offsets = np.zeros((2, 4, 5, 1), dtype), np.array([[1, -2], [0, 0]])
    pictures[:] = background = 10.0 * np.arange(5)[:, None]
    pictures[:, 1, 3] += 100
    assert_array_equal(shifted(pictures, offsets)[0, 2, :, 0], [20, 130, 40, 40, 40])
    moved = shifted(pictures, offsets, background)
    assert np.argwhere(moved != background).tolist() == [[0, 2, 1, 0], [1, 1, 3, 0]]
    assert (moved[0, 2, 1, 0], moved.dtype) == (110, dtype)


def test_a_picture_of_flags_is_shifted_over_its_background():
    pictures, background = np.array([1, 1, 0, 0], bool), np.array([1, 0.1, 0.1, 0.1])
    moved = shifted(pictures.reshape(1, 1, 4, 1), np.array([[0, 2]]), background.reshape(1, 4, 1))
    assert moved.dtype == bool and moved.ravel().tolist() == [True, False, False, True]


@pytest.mark.parametrize("scaling", ["unit", "signed", "log"])
def test_a_background_is_found_in_the_pictures_own_units(scaling):
    kind, picture = Image((1, 3, 1), high=200, scaling=scaling), np.uint8([[[0], [7], [200]]])
    assert_allclose(from_floats(kind, np.asarray(as_floats(kind, picture))), picture, atol=1e-3)


@pytest.mark.parametrize("longest", [1, 16])
def test_holding_random_actions_leaves_epsilon_their_share(longest):
    random, spells = np.random.default_rng(0), [Spells.ended((100, 2))]
    for _ in range(500):
        spells.append(spells[-1].next(0.2, longest, random))
    _, explores, draws = map(np.array, zip(*spells[1:], strict=True))
    assert explores.mean() == pytest.approx(0.2, abs=0.015)
    # The mean of min(n, longest), where n has the chance 6 / (pi n)².
    lengths = np.arange(1, 100_000)
    mean_length = np.sum(np.minimum(lengths, longest) * 6 / (np.pi * lengths) ** 2)
    assert (draws[1:] != draws[:-1]).mean() == pytest.approx(1 / mean_length, abs=0.015)
