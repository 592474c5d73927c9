"""Vector environments, in each of their ways to restart a game."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from vector import envs
from vector.envs import Counting, act, games, play, times, variant

from playloop.plugins import RunError, UserError
from playloop.plugins.vector.native import Native

every_mode = pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.value)


def vector(game, mode=AutoresetMode.NEXT_STEP):
    return SyncVectorEnv([game] * 2, autoreset_mode=mode, copy=False)


@every_mode
@pytest.mark.parametrize("wrap", [lambda env: env, wrappers.vector.DictInfoToList])
def test_no_step_spans_two_episodes(mode, wrap):
    game = variant(info=lambda self: {"time": self.time, "is_success": self.time == 1})
    with games(wrap(vector(game, mode)), count=5) as batch:
        assert (batch.count, times(batch.start())) == (2, [0, 0])
        step = act(batch, 1, 2)
        assert (times(step.last_view), step.score.tolist()) == ([1, 1], [1, 2])
        assert step.terminated.tolist() == [False, True]
        summary = batch.summarise(dict(zip(batch.spec.metrics, step.metrics[1:].T, strict=True)))
        assert summary == {"is_success": 1, "time": 1}
        if mode == AutoresetMode.NEXT_STEP:
            step = act(batch, 1, 2)
            assert np.int8([step.valid, step.terminated, step.score]).tolist() == [[1, 0], [0, 0], [1, 0]]
        assert times(step.view)[1] == 0
        step = act(batch, 0, 1)
        assert (step.valid[1], times(step.view)[1]) == (True, 1)


@every_mode
@pytest.mark.parametrize(
    "game",
    [envs.MaskMethod, envs.MaskInObservation, envs.MaskInInfo, envs.MaskOnlyAtSteps, envs.MaskOnlyAtReset],
)
def test_masks_are_found_wherever_they_are_given(game, mode):
    with games(vector(game, mode)) as batch:
        assert not all(step.view.masks["action"].all() for step in play(batch, 20))


class Undeclared(gymnasium.vector.VectorEnv):
    """Restarts its games at once without saying so. Each episode is cut after two steps."""

    num_envs, single_observation_space, single_action_space = (
        2,
        Counting.observation_space,
        spaces.Discrete(3),
    )

    def __init__(self, key):
        self.key = key
        self.metadata = {}  # ale-py writes its own mode into the dict that the base class shares.

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros((2, 2)), {}

    def step(self, actions):
        self.time = (self.time + 1) % 2
        info = {} if self.time else {self.key: np.full((2, 2), 2)}
        return np.full((2, 2), self.time), np.ones(2), [False] * 2, [not self.time] * 2, info


def test_a_way_of_restarting_that_is_not_declared_is_recognised_or_refused():
    with games(Undeclared("final_observation")) as batch:
        steps = play(batch, 4)
    assert [(step.score[0], times(step.last_view)[0]) for step in steps] == [(1, 1), (1, 2)] * 2
    silent = Undeclared("other")
    with games(silent) as batch, pytest.raises(UserError, match="'autoreset_mode'] = 'SameStep'"):
        play(batch, 4)
    silent.metadata = {"autoreset_mode": "SameStep"}
    with games(silent) as batch, pytest.raises(UserError, match="without giving its last observation"):
        play(batch, 4)


def test_an_evaluation_that_would_never_end_is_refused(monkeypatch):
    monkeypatch.setattr("playloop.games.gym.game._LONGEST_EVALUATION", 5)
    with games(vector(Counting), evaluation=True) as batch:
        play(batch, 12)
    endless = vector(variant(step=lambda self, action: (self.show(), 0, False, False, {})))
    with games(endless, evaluation=True) as batch, pytest.raises(UserError, match="not ended in 5 steps"):
        play(batch, 12)


@every_mode
def test_nested_spaces_and_text(mode):
    def step(self, action):
        assert self.action_space.contains(action)
        return self.show(), 0, True, False, {}

    game = variant(
        observation_space=spaces.Tuple([spaces.Discrete(4), spaces.Dict(note=spaces.Text(9))]),
        action_space=spaces.Dict(aim=spaces.Box(2, 3, (2,)), rest=spaces.Tuple([spaces.MultiBinary(2)])),
        show=lambda self: (3, {"note": "hello"}),
        step=step,
    )
    with games(lambda: vector(game, mode)) as batch:
        seen = play(batch, 3)[-1].last_view.observation
    assert (seen["0"].tolist(), seen["1/note"].sum(1).tolist()) == ([3, 3], [1, 1])


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrappers.vector.NormalizeObservation(vector(Counting)),
        lambda: wrappers.vector.RecordEpisodeStatistics(wrappers.vector.NormalizeReward(vector(Counting))),
        lambda: vector(lambda: wrappers.NormalizeObservation(Counting())),
    ],
)
def test_running_statistics_are_refused_anywhere_in_the_stack(make):
    with pytest.raises(UserError, match=r"Normalize.*Drop the wrapper"):
        games(make())


@pytest.mark.parametrize("settings", [{"workers": "on"}, {"max_episode_steps": 5}])
def test_settings_that_it_would_ignore_are_refused(settings):
    with pytest.raises(UserError, match="keeps its own processes and time limits"):
        games(vector(Counting), **settings)


def test_a_failure_ends_the_run_with_the_games_own_lines():
    with games(vector(variant(pay=lambda self, action: 1 // (1 - int(action))))) as batch:
        batch.start()
        with pytest.raises(RunError, match=r"ZeroDivisionError.*test_native"):
            act(batch, 0, 1)


def test_a_registered_games_own_vector_environment_is_used_unless_it_must_draw():
    with games("CartPole-v1", 8, "auto", max_episode_steps=2) as batch:
        assert isinstance(batch.batch, Native)
        assert [step.truncated.all() for step in play(batch, 2)] == [False, True]
    with games("CartPole-v1", 8, pictures=True) as drawn:
        drawn.start()
        assert drawn.spec == batch.spec and drawn.draw(0).shape == (400, 600, 3)


@pytest.mark.slow
def test_an_asynchronous_vector_environment_gives_its_masks():
    env = gymnasium.vector.AsyncVectorEnv([envs.MaskMethod] * 2, context="spawn")
    with games(env) as batch:
        assert not all(step.view.masks["action"].all() for step in play(batch, 20))
    env.close()
