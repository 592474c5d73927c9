"""Environments as people write them, stepped one after another."""

import random
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from vector import envs
from vector.envs import Counting, act, games, play, registered, showing, times, variant

from playloop.plugins import RunError, UserError


class MaskInAttribute(envs.Masked):
    def show(self):
        self.action_masks = self.legal()
        return super().show()


MASKED = [envs.MaskMethod, envs.MaskInObservation, envs.MaskInInfo, envs.MaskOnlyAtSteps]
MASKED += [envs.MaskOnlyAtReset, MaskInAttribute]


def test_endings_keep_the_last_observation_even_in_an_array_that_all_copies_reuse():
    shared = np.zeros(2)

    def show(self):
        shared[:] = self.time, self.secret
        return shared

    with games(variant(show=show), 3) as batch:
        first = batch.start()
        step = act(batch, 0, 1, 2)
        assert (times(first), times(step.last_view), times(step.view)) == ([0, 0, 0], [1, 1, 1], [1, 1, 0])
        assert len(set(first.observation["observation"][:, 1])) == 3
        assert (step.score.tolist(), step.terminated.tolist()) == ([0, 1, 2], [False, False, True])
        act(batch, 0, 0, 0)
        step = act(batch, 0, 2, 0)  # The second wins on the very step of its time limit.
        assert np.int8([step.terminated, step.truncated]).tolist() == [[0, 1, 0], [1, 0, 0]]


def test_a_failing_game_loses_its_episode_until_it_has_failed_three_times(said):
    with games(variant(pay=lambda self, action: 1 / (1 - action))) as batch:
        batch.start()
        step = act(batch, 0, 1)
        assert (times(step.view), step.score.tolist()) == ([1, 0], [1, 0])
        assert np.int8([step.truncated, step.valid]).tolist() == [[0, 1], [1, 0]]
        assert "Restarting game 1" in said.text
        assert act(batch, 0, 2).valid.all()  # A finished episode clears the count.
        act(batch, 0, 1), act(batch, 0, 1)
        with pytest.raises(RunError, match=r"(?s)Game 1 broke down 3 times.*ZeroDivisionError"):
            act(batch, 0, 1)


@pytest.mark.parametrize("game", MASKED)
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: wrappers.TimeLimit(gymnasium.Wrapper(env), 9)])
def test_masks_are_found_wherever_they_are_given(game, wrap):
    with games(lambda: wrap(game())) as batch:
        steps = play(batch, 20)
    assert all(step.valid.all() for step in steps)
    assert not all(step.view.masks["action"].all() for step in steps)


@pytest.mark.parametrize("last", [None, [np.nan, np.inf], []])
def test_a_terminal_state_needs_neither_an_observation_nor_a_mask(last):
    def step(self, action):
        self.time += 1
        return last if self.time == 2 else self.show(), 1, self.time == 2, False, {}

    with games(variant(step=step, action_masks=lambda self: np.eye(3)[:2][self.time])) as batch:
        ending = play(batch, 2)[-1]
    assert ending.valid.all() and ending.terminated.all() and times(ending.last_view) == [0, 0]


def test_a_mask_that_is_rarely_given_is_found_or_else_refused(monkeypatch):
    def info(self):
        return {"action_mask": [1, 1, 0]} if self.time == self.length - 1 else {}

    def last_mask(length):
        with games(
            lambda: variant(info=info, step=lambda self, action: Counting.step(self, 0))(length)
        ) as batch:
            return play(batch, length - 1)[-1].view.masks["action"].tolist()

    monkeypatch.setattr("playloop.games.gym.survey._MASK_SECONDS", 600)
    assert last_mask(50) == [[True, True, False]] * 2
    with pytest.raises(UserError, match="from reset on"):
        last_mask(400)


@pytest.mark.parametrize("reward", [np.array([1.0]), np.array([[1]]), np.float16(1), np.bool_(True), [1], 1])
def test_a_reward_may_be_any_one_number(reward):
    with games(variant(pay=lambda self, action: reward)) as batch:
        assert play(batch, 1)[0].score.tolist() == [1, 1]


@pytest.mark.parametrize("value", [[1, 2], (1.0, 2.0), np.float64([1, 2]), np.int8([[1, 2]])])
def test_an_observation_may_be_any_sequence_of_numbers(value):
    with games(showing(Counting.observation_space, value)) as batch:
        seen = batch.start().observation["observation"]
    np.testing.assert_array_equal(seen, np.float32([[1, 2]] * 2), strict=True)


@pytest.mark.parametrize(
    ("game", "words"),
    [
        (showing(spaces.Box(0, 1, (2, 3)), np.zeros((3, 2))), r"shape \(3, 2\).*shape \(2, 3\)"),
        (showing(spaces.Box(0, 1, (3,)), 0.5), r"shape \(\).*shape \(3,\)"),
        (showing(spaces.Box(0, 1, (3,)), None), "should be numbers"),
        (showing(spaces.Dict(goal=spaces.Discrete(2)), {"gaol": 1}), "no part 'goal'"),
        (showing(spaces.Box(0, 255, (30, 30), np.uint8), np.full((30, 30), 0.5)), "holds 0.5"),
        (showing(spaces.Sequence(spaces.Discrete(2)), (0,)), "Sequence space"),
        (variant(action_space=spaces.Text(3)), "'action' is a Text space"),
        (showing(spaces.Discrete(2**40), 0), "too many to learn"),
        (variant(action_space=spaces.Dict({(0, 1): spaces.Discrete(2)})), r"the key \(0, 1\)"),
        (variant(action_space=3), "action_space must be one of gymnasium.spaces"),
        (variant(pay=lambda self, action: [1, 2]), "reward must be one number"),
        (variant(pay=lambda self, action: None), "reward must be one number"),
        (variant(action_masks=lambda self: [1, 0]), "2 entries for 3 choices"),
        (variant(action_masks=lambda self: [0, -np.inf, 0]), "mask holds -inf"),
        (variant(reset=lambda self: np.zeros(2)), "old Gym API: its reset takes no seed"),
        (lambda: gymnasium.Wrapper(variant(reset=lambda self, seed: 0)()), "its reset takes no options"),
        (variant(reset=lambda self, **options: np.zeros(2)), "old Gym API: its reset returns no info"),
        (variant(step=lambda self, action: (np.zeros(2), 0, False, {})), "old Gym API: its step returns 4"),
        (lambda: None, "gives a NoneType, which is no Gymnasium environment"),
        (lambda size: None, "needs arguments"),
        (
            lambda: wrappers.TimeLimit(wrappers.NormalizeObservation(Counting()), 5),
            "NormalizeObservation.*Drop",
        ),
        (lambda: wrappers.NormalizeReward(Counting()), "NormalizeReward.*Drop"),
    ],
)
def test_a_mistake_is_named_before_the_game_starts(game, words):
    with pytest.raises(UserError, match=words):
        games(game)


def test_frozen_statistics_are_no_mistake():
    def frozen():
        env = wrappers.NormalizeObservation(Counting())
        env.update_running_mean, env.obs_rms.mean = False, np.float32([-5, 0])
        return env

    with games(frozen) as batch:
        assert times(batch.start()) == [5, 5]


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"show": lambda self: np.float32([0, np.inf if self.time else 0])}, r"game 0 .* inf at \[1\]"),
        ({"pay": lambda self, action: float("nan")}, "reward nan"),
    ],
)
def test_a_value_that_is_not_finite_is_named(members, words):
    with games(variant(**members)) as batch, pytest.raises(RunError, match=words):
        play(batch, 1)


def test_classes_outside_the_space_are_mentioned_once(said):
    with games(showing(spaces.Discrete(3), 3)) as batch:
        play(batch, 3)
    assert said.text.count("outside its space") == 1


def test_numbers_in_the_last_info_become_metrics_however_late_they_show():
    def info(self):
        if self.time == 1:
            return {"is_success": np.True_, "time": np.array([1]), "text": "won", "board": np.zeros(3)}
        return {"time": self.time, "costs": {"fuel": np.float32(0.5)}, "odd": False} if self.time == 3 else {}

    with games(variant(info=info)) as batch:
        batch.start()
        steps = [act(batch, 2, 0), act(batch, 2, 0), act(batch, 2, 0)]
        ended = np.concatenate([step.metrics[step.terminated | step.truncated] for step in steps])
        summary = batch.summarise(dict(zip(batch.spec.metrics, ended.T, strict=True)))
    # A flag that is only ever true is false where it is absent. A number counts only where it is given.
    assert summary == {"is_success": 0.75, "time": 1.5, "costs/fuel": 0.5, "odd": 0}


@pytest.mark.parametrize("own_limit", [None, 2, 9])
def test_a_time_limit_takes_the_place_of_the_games_own(own_limit):
    with (
        registered("Endless-v0", Counting, max_episode_steps=own_limit, kwargs={"length": 0}) as env_id,
        games(env_id, 1, max_episode_steps=4) as batch,
    ):
        batch.start()
        assert [act(batch, 0).truncated[0] for _ in range(8)] == [False, False, False, True] * 2


def test_a_game_with_no_end_is_mentioned_and_is_cut_in_evaluation(monkeypatch, said):
    monkeypatch.setattr("playloop.plugins.vector.games._LONG_EPISODE", 3)
    monkeypatch.setattr("playloop.games.gym.game._LONGEST_EVALUATION", 5)
    for evaluation in (False, True):
        with games(lambda: Counting(length=0), 1, evaluation=evaluation) as batch:
            batch.start()
            assert [act(batch, 0).truncated[0] for _ in range(5)] == [False] * 4 + [evaluation]
    assert "give --max_episode_steps" in said.text


@pytest.mark.parametrize(
    "draw",
    [lambda self: self.own.random(), lambda self: random.random(), lambda self: self.np_random.random()],
)
def test_a_game_that_ignores_its_seed_still_repeats_and_its_copies_differ(draw):
    def reset(self, seed=None):  # Nor does it take options.
        self.time, self.secret = 0, draw(self)
        return self.show(), {}

    def secrets():
        env = variant(reset=reset)()
        env.own = np.random.default_rng()
        with games(env, 3) as batch:
            return batch.start().observation["observation"][:, 1].tolist()

    assert secrets() == secrets() and len(set(secrets())) == 3


def test_habits_that_do_no_harm_stop_nothing():
    def reset(self, *, seed=None, options=None):
        self.time, self.secret = 0, self.np_random.rand()
        return self.show(), {}

    env = variant(
        reset=reset,
        observation_space=spaces.Dict(seen=Counting.observation_space, obstacles=spaces.Box(0, 1, (0, 2))),
        show=lambda self: {"seen": Counting.show(self), "obstacles": []},
        pay=lambda self, action: action.item(),
        info=lambda self: {"board_as_a_number": 10**400},
        close=lambda self: self.window.close(),
    )()
    env.np_random = np.random.RandomState()
    with games(env) as batch:
        assert all(step.valid.tolist() == [True, True] for step in play(batch, 4))


def test_an_environment_is_copied_with_what_was_changed_in_it_and_is_left_open():
    env = variant(close=lambda self: setattr(self, "is_closed", True))()
    env.length = 2
    for count in (1, 3):
        with games(env, count) as batch:
            batch.start()
            assert [act(batch, *[0] * count).truncated.all() for _ in range(2)] == [False, True]
    assert not hasattr(env, "is_closed")


def test_a_function_that_gives_one_environment_every_time_does_not_share_it():
    env = Counting()
    with games(lambda: wrappers.TimeLimit(env, 9)) as batch:
        batch.start()
        assert times(act(batch, 0, 0).view) == [1, 1]
    kept = [env]
    with games(lambda: kept[0]) as batch, pytest.raises(UserError, match="same environment twice"):
        batch.start()


def test_an_environment_that_cannot_be_copied_faithfully_is_played_alone(said):
    locked = Counting()
    locked.lock = threading.Lock()
    rebuilt = variant(__deepcopy__=lambda self, memo: type(self)())(length=1)
    for env in (locked, rebuilt):
        with games(env, 4) as batch:
            assert (batch.count, batch.most_useful, len(play(batch, 2))) == (1, 1, 2)
    assert said.text.count("cannot be copied") == 2


def test_a_render_mode_is_set_only_while_drawing_unless_people_are_watching():
    made, modes = [], []

    class Drawing(Counting):
        metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

        def __init__(self, render_mode=None):
            super().__init__()
            self.render_mode = render_mode
            made.append(render_mode)

        def pay(self, action):
            modes.append(self.render_mode)
            return 0

        def render(self):
            return np.full((4, 6, 3), self.time) if self.render_mode == "rgb_array" else None

    with games(Drawing) as batch:
        batch.start()
        for time in (1, 2):
            act(batch, 0, 0)
            assert batch.draw(0).tolist() == np.full((4, 6, 3), time).tolist()
    assert set(made + modes) == {None}
    with games(Drawing, pictures=True) as batch:
        play(batch, 1)
    assert modes[-2:] == ["rgb_array", None]
    with games(variant(metadata=Drawing.metadata, render=Drawing.render), pictures=True) as batch:
        batch.start()
        assert batch.draw(0).shape == (4, 6, 3)  # Its constructor takes no render mode.
