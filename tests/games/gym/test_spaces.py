"""What each Gymnasium space becomes."""

import json

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from playloop.agents.actor import random_actions
from playloop.games.gym.actions import heads_of, read_actions
from playloop.games.gym.settings import GymSettings
from playloop.games.gym.spaces import parts_of
from playloop.plugins import Categorical, Continuous, GameSpec, Image, Layer, Vector
from playloop.plugins.conversion import Translation
from playloop.plugins.errors import UserError

GRID = {"grid": "observation"}
INF = np.inf


def stored(translation):
    return Translation.from_json(json.loads(json.dumps(translation.to_json(), allow_nan=False)))


def seen(space, value, version=2):
    """The kind and the value of each observation that it becomes."""
    parts = parts_of(space, version=version)
    spec = GameSpec({part.name: part.kind for part in parts}, {"action": Categorical(2)})
    translation = stored(
        Translation({part.name: part.conversion for part in parts}, read_actions(Discrete(2)))
    )
    source = translation.sources[()]
    observation = translation.observe(spec, {(): np.array([source.read(value)], source.dtype)})
    return [(part.kind, observation[part.name][0].tolist()) for part in parts]


@pytest.mark.parametrize(
    ("space", "value", "expected"),
    [
        (Box(-1e4, 1e4, (2,), np.float64), [2, 7], [(Vector((2,)), [2, 7])]),
        (Box(-1, 1, (), np.int64), np.int64(-1), [(Vector((1,)), [-1])]),
        (Box(-INF, INF, (2, 2)), [[1, 2], [3, 4]], [(Vector((4,)), [1, 2, 3, 4])]),
        (Discrete(3, start=-1), np.array([1]), [(Layer((), 3), 2)]),
        (MultiDiscrete([2, 900, 2]), [1, 800, 0], [(Layer((2,), 2), [1, 0]), (Layer((1,), 900), [800])]),
        (MultiDiscrete([[3, 3]] * 2), [[0, 1], [2, 0]], [(Layer((2, 2), 3, **GRID), [[0, 1], [2, 0]])]),
        (Box(-1, 1, (2, 2), np.int8), [[-1, 0], [1, 1]], [(Layer((2, 2), 3, **GRID), [[0, 1], [2, 2]])]),
        (
            Box(0, 4, (2, 3, 3), np.int32),
            [np.eye(3), 4 * np.eye(3)],
            [(Layer((3, 3), 5, **GRID), (size * np.eye(3)).tolist()) for size in (1, 4)],
        ),
        (MultiBinary([2, 2]), np.eye(2), [(Image((2, 2, 1), high=1, **GRID), [[[1], [0]], [[0], [1]]])]),
    ],
)
def test_observation_spaces(space, value, expected):
    assert seen(space, value) == expected


@pytest.mark.parametrize(
    ("shape", "laid_out"),
    [
        ((30, 40), lambda x: x[..., None]),
        ((30, 40, 3), lambda x: x),
        ((30, 30, 40), lambda x: x),
        ((3, 30, 400), lambda x: np.moveaxis(x, 0, -1)),
        ((12, 30, 40), lambda x: np.moveaxis(x, 0, -1)),
        ((50, 30, 30), lambda x: np.moveaxis(x, 0, -1)),
        ((4, 30, 40, 3), lambda x: np.concatenate(x, axis=-1)),
        ((4, 3, 30, 40), lambda x: np.moveaxis(np.concatenate(x), 0, -1)),
    ],
)
def test_a_picture_keeps_its_rows_and_columns(shape, laid_out):
    space = Box(0, 255, shape, np.uint8, seed=0)
    expected = laid_out(picture := space.sample())
    assert seen(space, picture) == [(Image(expected.shape, **GRID), expected.tolist())]


def test_text_is_read_by_its_words_and_their_order():
    texts = ("red ball", "Red  ball", "ball red", "blue ball")
    first, again, swapped, other = (seen(spaces.Text(20), text)[0][1] for text in texts)
    assert first == again and swapped != first != other and sum(first) == 3


@pytest.mark.parametrize(
    ("space", "value", "kind", "expected"),
    [
        (Box(np.float32([-4, -INF]), np.float32([2, INF])), [2, 7], Vector((2,)), [0.5, 7]),
        (MultiDiscrete([[2], [4]]), np.array([[1], [3]]), Layer((2,), 4), [1, 3]),
        (MultiDiscrete([2, 4]), np.array([1, 3]), Layer((2,), 4), [1, 3]),
        (MultiBinary([2, 2]), np.eye(2), Vector((4,)), [1, 0, 0, 1]),
        (Box(0, 9, (1, 2), np.uint8), [[3, 4]], Image((1, 2, 1), high=9, **GRID), [[[3], [4]]]),
        (
            Box(0, 1, (1, 2, 2)),
            [[[0, 1], [0, 0]]],
            Image((2, 2, 1), "float32", 1, **GRID),
            [[[0], [1]], [[0], [0]]],
        ),
        (Box(0, 1, (1, 2, 3)), np.ones((1, 2, 3)), Image((1, 2, 3), "float32", 1, **GRID), [[[1] * 3] * 2]),
    ],
)
def test_the_first_version_reads_spaces_as_its_runs_did(space, value, kind, expected):
    assert seen(space, value, version=1) == [(kind, expected)]


ACTION_SPACES = [
    Discrete(3, start=-5),
    MultiDiscrete([[2, 3], [4, 5]], np.int8, start=[[1, 1], [-1, 0]]),
    MultiBinary([2, 2]),
    Box(0.1, 0.3, (2, 3), np.float64),
    Box(-1, 1, (), np.float32),
    Box(np.float16([0.1, 2]), np.float16([0.3, 2]), dtype=np.float16),
    Box(np.float32([-INF, 3, -INF]), np.float32([INF, INF, -7])),
    Box(-2, 2, (2,), np.int32),
    Box(0, 255, (3,), np.uint8),
    Box(-INF, INF, (1,), np.int64),
    Box(0, 1, (2,), bool),
    spaces.Tuple([Discrete(2), spaces.Dict(a=Box(0, 1, (2,)), b=spaces.Tuple([MultiBinary(2)]))]),
    spaces.Dict(a=MultiBinary(2), a_0=Discrete(2)),
]


def assert_is_in(space, action):
    assert space.contains(action)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            assert_is_in(inner, action[key])
    elif isinstance(space, Discrete):
        assert isinstance(action, int) and action.item() == action
    else:
        assert (type(action), action.dtype, action.shape) == (np.ndarray, space.dtype, space.shape)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("space", ACTION_SPACES, ids=str)
def test_every_action_lies_in_its_space(space):
    actions = stored(Translation({}, read_actions(space))).actions
    spec = GameSpec({"x": Vector((1,))}, heads_of(actions, masked=False))
    choices = random_actions(spec, 20, {}, np.random.default_rng(0))
    for name, head in spec.heads.items():
        if isinstance(head, Continuous):
            choices[name][:3] = *head.bounds, np.full(head.size, np.nan)
    each = actions.each(choices)
    for action in each:
        assert_is_in(space, action)
    assert len(set(map(repr, each))) > 2


def test_an_empty_part_of_an_action_is_refused():
    with pytest.raises(UserError, match="The action hand is empty"):
        read_actions(spaces.Dict(foot=Discrete(2), hand=spaces.Dict()))


def test_few_whole_numbers_are_choices_and_many_are_rounded():
    assert heads_of(read_actions(Box(-2, 2, (1,), int)), False) == {"action_0": Categorical(5)}
    many = read_actions(Box(-500, 500, (2,), int))
    assert many.batch({"action": np.float32([[-1.6, 499.7]])}).tolist() == [[-2, 500]]


MIXED = spaces.Dict(aim=Box(0, 1, (1,)), move=Discrete(3), turn=Discrete(2))


@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (MultiDiscrete([2, 3]), ([0, 1], np.int8([1, 1, 0])), [0, 1, 1, 1, 0]),
        (MultiDiscrete([2, 3]), [False, True, True, True, False], [0, 1, 1, 1, 0]),
        (MultiDiscrete([3, 3]), np.eye(3)[:2], [1, 0, 0, 0, 1, 0]),
        (MultiBinary(3), np.int8([0, 1, 2]), [1, 0, 0, 1, 1, 1]),
        (MultiBinary(2), [False, True], [1, 0, 1, 1]),
        (MultiBinary(2), [1, 0, 0, 1], [1, 0, 0, 1]),
        (MIXED, {"turn": [0, 1]}, [1, 1, 1, 0, 1]),
        (MIXED, np.array([1, 0, 0, 0, 1]), [1, 0, 0, 0, 1]),
        (spaces.Tuple([Discrete(2), Discrete(2)]), (None, [1, 0]), [1, 1, 1, 0]),
    ],
)
def test_a_mask_may_take_any_usual_form(space, mask, expected):
    assert read_actions(space).flat_mask(mask).astype(int).tolist() == expected


def test_options_are_numbers_however_they_are_written():
    meanings = {".5": 0.5, "+1": 1, "5.": 5.0, "1_000": 1000, "1e-3": 0.001, "False": False, "8x8": "8x8"}
    for text, meaning in meanings.items():
        value = GymSettings({"option": text}).options["option"]
        assert (value, type(value)) == (meaning, type(meaning))
