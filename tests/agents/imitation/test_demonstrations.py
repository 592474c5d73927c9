"""The stored format: what is played is what is read, by Playloop and by Minari."""

import json
from dataclasses import replace
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.agents.imitation.layout import episode_files
from playloop.demonstrating.recorder import Recorder
from playloop.plugins import Categorical, Continuous, GameSpec, Image, Layer, RewardTerm, UserError, View
from playloop.plugins.contract import Step

SPEC = GameSpec(
    {"screen/pixels": Image((64, 64, 3)), "room": Layer((), 5)},
    {
        "move": Categorical(3, masked=True, labels=("none", "left", "right")),
        "aim": Continuous((-1, 0), (1, 9)),
    },
    {"score": RewardTerm(), "bonus": RewardTerm(0.5)},
)
GAME = SimpleNamespace(spec=SPEC)
ORIGIN = {"game": "counting", "map_name": "counting", "backend": "sim"}


def view_at(time):
    observation = {"screen/pixels": np.full((1, 64, 64, 3), time, np.uint8), "room": np.uint8([time % 5])}
    return View(observation, {"move": np.array([[True, True, time % 2 == 0]])})


def play(recorder, steps, ends=True, unreadable=()):
    """Step t is taken on a picture of t's, and pays t."""
    for time in range(steps):
        actions = {"move": np.int32([time % 2]), "aim": np.float32([[0.5, time % 9]])}
        flags = np.array([[ends and time == steps - 1], [False], [time not in unreadable]])
        step = Step(view_at(0), view_at(time + 1), np.float32([[time, 2]]), np.float32([time]), *flags, None)
        recorder.add(0, view_at(time), actions, step)


def record(path, *lengths, player="scripted", seconds_per_step=0.0):
    with Recorder(path, GAME, ORIGIN, player, seconds_per_step) as recorder:
        for steps in lengths:
            play(recorder, steps)
    return path


def test_episodes_read_back_whole_or_in_pieces_and_can_be_added_to(tmp_path):
    record(tmp_path, 50, 1)
    demonstrations = Demonstrations(tmp_path, GAME)
    record(tmp_path, 21)
    assert demonstrations.refresh() == range(2, 3)
    assert [entry.steps for entry in demonstrations.entries] == [50, 1, 21]

    whole, times = demonstrations.read(0), np.arange(50)
    assert whole.views.observation["screen/pixels"][:, 9, 9, 1].tolist() == list(range(51))
    assert whole.views.masks["move"][:-1, 2].tolist() == (times % 2 == 0).tolist()
    assert whole.actions["aim"][:, 1].tolist() == (times % 9).tolist()
    assert whole.terms.tolist() == [[time, 2] for time in times]
    assert np.flatnonzero(whole.terminated).tolist() == [49] and not whole.truncated.any()
    firsts = [
        (piece.views.observation["screen/pixels"].min(), len(piece.score))
        for piece in demonstrations.pieces(30)
    ]
    assert firsts == [(0, 30), (30, 20), (0, 1), (0, 21)]


def test_a_restart_is_left_out_and_an_unfinished_episode_is_kept_as_cut(tmp_path):
    with Recorder(tmp_path, GAME, ORIGIN, "human") as recorder:
        play(recorder, 6, ends=False, unreadable={0, 1, 3})
    episode = Demonstrations(tmp_path, GAME).read(0)
    assert episode.views.observation["screen/pixels"][:, 0, 0, 0].tolist() == [2, 3, 4, 5, 6]
    assert episode.valid.tolist() == [True, False, True, True]
    assert episode.truncated.tolist() == [False, False, False, True]


def test_a_recording_that_is_damaged_anywhere_is_read_or_named(tmp_path):
    (file,) = episode_files(record(tmp_path, 5) / "data").values()
    whole, random, refused = file.read_bytes(), np.random.default_rng(0), 0
    for place in random.integers(len(whole), size=60):
        file.write_bytes(whole[:place] + random.bytes(4) + whole[place + 4 :])
        try:
            assert len(Demonstrations(tmp_path, GAME).read(0).score) == 5
        except UserError as error:
            assert file.name in str(error)
            refused += 1
    assert refused


def test_minari_loads_a_recording(tmp_path):
    minari = pytest.importorskip("minari")
    dataset = minari.MinariDataset(record(tmp_path, 30, 4) / "data")
    assert (dataset.total_episodes, dataset.total_steps) == (2, 34)
    episode = dataset[1]
    assert episode.rewards.tolist() == [1, 2, 3, 4]
    assert episode.actions["move"].tolist() == [0, 1, 0, 1]
    assert {name: array[-1, ...] for name, array in episode.observations.items()} in dataset.observation_space


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"observations": {"screen/pixels": Image((32, 32, 3))}},
            r"\[64, 64, 3\] in the recording and \[32, 32, 3\]",
        ),
        ({"observations": {"map": Layer((), 5)}}, "recording lacks the observation 'map'"),
        ({"heads": {"move": SPEC.heads["move"]}}, "game lacks the head 'aim'"),
        ({"heads": SPEC.heads | {"move": Categorical(3, True, labels=("none", "right", "left"))}}, "labels"),
        ({"terms": {"lives": RewardTerm()}}, "lacks the reward term 'lives'"),
    ],
)
def test_a_misfit_is_refused_with_what_differs(tmp_path, change, words):
    other = SimpleNamespace(spec=replace(SPEC, **change))
    with pytest.raises(UserError, match=words):
        Demonstrations(record(tmp_path, 2), other)
    with pytest.raises(UserError, match="does not fit"), Recorder(tmp_path, other, ORIGIN, "human"):
        pass


def test_a_later_format_and_damage_are_refused_by_name(tmp_path):
    data = record(tmp_path, 3, 3) / "data"
    with h5py.File(data / "episode_000000.hdf5", "r+") as file:
        file["actions/move"][1] = 7
    with pytest.raises(UserError, match=r"episode_000000.*'move' has values outside 0 to 2"):
        Demonstrations(tmp_path, GAME).read(0)
    (data / "episode_000001.hdf5").write_bytes((data / "episode_000001.hdf5").read_bytes()[:2000])
    with pytest.raises(UserError, match=r"episode_000001\.hdf5 is damaged"):
        Demonstrations(tmp_path, GAME)
    (data / "episode_000001.hdf5").unlink()
    assert len(Demonstrations(tmp_path, GAME)) == 1
    (data / "metadata.json").write_text(json.dumps({"playloop": {"format": 2}}))
    with pytest.raises(UserError, match="Upgrade Playloop"):
        Demonstrations(tmp_path, GAME)


def test_a_folder_that_is_in_use_is_left_alone(tmp_path):
    with (
        Recorder(tmp_path / "one", GAME, ORIGIN, "human"),
        pytest.raises(UserError, match="Another process"),
        Recorder(tmp_path / "one", GAME, ORIGIN, "human"),
    ):
        pass
    with pytest.raises(UserError, match="holds other files"), Recorder(tmp_path, GAME, ORIGIN, "human"):
        pass


@pytest.mark.parametrize(
    ("player", "pace", "delay"),
    [("human", 0.1, 1), ("human", 0.05, 3), ("human", 1, 0), ("human", 0, 0), ("scripted", 0.1, 0)],
)
def test_only_a_person_in_real_time_has_a_reaction_delay(tmp_path, player, pace, delay):
    record(tmp_path, 2, player=player, seconds_per_step=pace)
    assert Demonstrations(tmp_path, GAME).entries[0].delay(0.2) == delay
