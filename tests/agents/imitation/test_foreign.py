"""Datasets that Minari itself wrote."""

import dataclasses
import json

import numpy as np
import pytest

from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.config.commands import COMMANDS
from playloop.config.flags import from_values
from playloop.config.resolution import resolve
from playloop.games.gym.suites import ATARI_TERMS
from playloop.plugins import UserError

minari = pytest.importorskip("minari")
gymnasium = pytest.importorskip("gymnasium")
spaces = gymnasium.spaces
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Mixed(gymnasium.Env):
    observation_space = spaces.Dict(
        picture=spaces.Box(0, 255, (32, 32, 3), np.uint8),
        pair=spaces.Tuple([spaces.Discrete(9, start=1), spaces.Box(-4, 4, (2,))]),
    )
    action_space = spaces.Tuple([spaces.MultiDiscrete([3, 2], start=[1, 0]), spaces.Box(-2, 2, (1,))])

    def reset(self, seed=None, options=None):
        self.time = 0
        return self.seen(), {}

    def step(self, action):
        self.time += 1
        return self.seen(), float(self.time), self.time == 4, False, {}

    def seen(self):
        picture = np.full((32, 32, 3), 50 * self.time, np.uint8)
        return {"picture": picture, "pair": (self.time + 1, np.float32([self.time, -1]))}


gymnasium.register("MixedForMinari-v0", f"{__name__}:Mixed")


def game_of(env_id):
    given = from_values({"game": f"gym:{env_id}"}, "--")
    return resolve(COMMANDS["check"], given).build_game(1, evaluation=False)


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(gymnasium.make("MixedForMinari-v0"))
    env.reset()
    for time in range(4):
        env.step((np.array([1 + time % 3, time % 2]), np.float32([time / 2])))
    env.create_dataset("mixed-v0")
    return tmp_path / "mixed-v0"


def test_a_dataset_reads_as_live_play_does(dataset):
    game = game_of("MixedForMinari-v0")
    episode = Demonstrations(dataset, game).read(0)
    assert [array.ravel().tolist() for array in episode.actions.values()] == [
        [0, 1, 2, 0],
        [0, 1, 0, 1],
        [0, 0.5, 1, 1.5],
    ]
    assert episode.terms.ravel().tolist() == [1, 2, 3, 4] and episode.terminated[-1]
    try:
        game.start()
        for time in range(4):
            live = game.step({name: array[time][None] for name, array in episode.actions.items()}).last_view
            for name, array in live.observation.items():
                jpeg = 2 if array.ndim == 4 else 0
                np.testing.assert_allclose(episode.views.observation[name][time + 1], array[0], atol=jpeg)
    finally:
        game.close()


def test_another_games_dataset_is_refused(dataset):
    with pytest.raises(UserError, match="does not fit this game: the dataset lacks the observation"):
        Demonstrations(dataset, game_of("CartPole-v1"))


def test_the_environment_that_a_dataset_names_is_never_built(dataset, tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    file = dataset / "data" / "metadata.json"
    metadata = {name: value for name, value in json.loads(file.read_text()).items() if "space" not in name}
    env_spec = json.loads(metadata["env_spec"]) if "env_spec" in metadata else {"id": "Trap-v0"}
    file.write_text(json.dumps(metadata | {"env_spec": json.dumps(env_spec | {"entry_point": "trap:Env"})}))
    assert len(Demonstrations(dataset, game_of("MixedForMinari-v0")).read(0).score) == 4


def test_a_dataset_gives_the_reward_terms_of_atari(dataset):
    game = game_of("MixedForMinari-v0")
    game.spec = dataclasses.replace(game.spec, terms=ATARI_TERMS)
    assert Demonstrations(dataset, game).read(0).terms.T.tolist() == [
        [1, 2, 3, 4],
        [1, 1, 1, 1],
        [0, 0, 0, 0],
    ]
