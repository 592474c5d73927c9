"""Atari, MiniGrid, Box2D and MuJoCo, by their plain ids."""

import sys

import gymnasium
import numpy as np
import pytest
from vector.envs import games, play

from playloop.plugins import Continuous, Image, Layer, UserError


def test_atari_is_preprocessed_and_learns_from_the_sign_of_its_score():
    pytest.importorskip("ale_py")
    with games("ALE/SpaceInvaders-v5", 1, "auto", pictures=True, max_episode_steps=200) as batch:
        steps = play(batch, 210)
        assert batch.inline and batch.draw(0).shape == (210, 160, 3)
    assert batch.spec.observations == {"observation": Image((84, 84, 4), grid="observation")}
    scores = np.array([step.score[0] for step in steps])
    rewards = np.array([step.terms[0] @ batch.spec.reward_matrix for step in steps])[:, 0]
    assert scores.max() >= 5 and rewards.tolist() == np.sign(scores).tolist()
    (ending,) = (step for step in steps if step.truncated[0])
    assert not np.array_equal(
        ending.view.observation["observation"], ending.last_view.observation["observation"]
    )
    earlier, later = (step.view.observation["observation"] for step in steps[50:52])
    np.testing.assert_array_equal(earlier[..., 1:], later[..., :-1])


@pytest.mark.parametrize(("env_id", "lives"), [("BreakoutNoFrameskip-v4", 5), ("PongNoFrameskip-v4", 0)])
def test_an_atari_game_reports_each_lost_life_once(env_id, lives):
    pytest.importorskip("ale_py")
    with games(env_id, 1, "auto") as batch:
        batch.start()
        steps = [batch.step({"action": np.array([1])}) for _ in range(1000)]  # Serves, and never moves.
    losses = np.cumsum([step.terms[0, list(batch.spec.terms).index("lost_life")] for step in steps])
    endings = np.flatnonzero([step.terminated[0] for step in steps])
    assert len(endings) and losses[endings].tolist() == [lives * (game + 1) for game in range(len(endings))]


@pytest.mark.parametrize(("env_id", "sticky"), [("ALE/Pong-v5", 0.25), ("PongNoFrameskip-v4", 0)])
def test_an_atari_id_keeps_its_sticky_actions(env_id, sticky, monkeypatch):
    pytest.importorskip("ale_py")

    def refuse(**arguments):
        raise UserError(f"{arguments['repeat_action_probability']:g} {arguments['frameskip']}")

    monkeypatch.setattr("ale_py.vector_env.AtariVectorEnv", refuse)
    with pytest.raises(UserError, match=f"^{sticky} 4$"):
        games(env_id)


def test_minigrids_planes_are_classes_and_its_mission_is_read_if_it_varies():
    minigrid = pytest.importorskip("minigrid")
    with games("MiniGrid-DoorKey-5x5-v0") as batch:
        seen = batch.start().observation
    assert batch.spec.observations == {
        "direction": Layer((), 4),
        "image/object": Layer((7, 7), 11, grid="image"),
        "image/colour": Layer((7, 7), 6, grid="image"),
        "image/state": Layer((7, 7), 4, grid="image"),
    }
    walls = seen["image/object"] == 2
    assert walls.any() and (seen["image/colour"][walls] == 5).all()  # Walls are grey.
    with games("MiniGrid-Fetch-5x5-N2-v0", 4) as batch:
        assert len({mission.tobytes() for mission in batch.start().observation["mission"]}) > 1
    with games(lambda: minigrid.wrappers.RGBImgObsWrapper(gymnasium.make("MiniGrid-Empty-5x5-v0"))) as batch:
        assert isinstance(batch.spec.observations["image"], Image)


@pytest.mark.parametrize(
    ("package", "env_id", "size"),
    [
        ("Box2D", "LunarLanderContinuous-v3", 2),
        pytest.param("mujoco", "HalfCheetah-v5", 6, marks=pytest.mark.slow),
    ],
)
def test_the_physics_suites_play(package, env_id, size):
    pytest.importorskip(package)
    with games(env_id) as batch:
        assert batch.spec.heads == {"action": Continuous((-1,) * size, (1,) * size)}
        assert all(step.valid.all() and step.score.any() for step in play(batch, 5))


@pytest.mark.parametrize(
    ("package", "env_id", "extra"),
    [
        ("ale_py", "ALE/Absent-v5", "atari"),
        ("minigrid", "MiniGrid-Absent-v0", "minigrid"),
        ("mujoco", "Ant-v5", "mujoco"),
    ],
)
def test_a_missing_suite_names_its_extra(package, env_id, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UserError, match=rf"pip install '\.\[{extra}\]'"):
        games(env_id)
