"""Our tables and translation, against pysc2's own and a recording of the real game."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format

from playloop.games.starcraft import tables
from playloop.games.starcraft.maps import MINIGAMES
from playloop.games.starcraft.real import compatibility
from playloop.games.starcraft.real.translation import Translator
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.specs import game_spec
from playloop.plugins import View

compatibility.prepare()
from pysc2 import maps  # noqa: E402
from pysc2.lib import actions, features  # noqa: E402
from s2clientprotocol import sc2api_pb2  # noqa: E402

SIDE = 128
BEACON = MINIGAMES["MoveToBeacon"]
LAYERS = {f"{grid}_layers": tuple(names) for grid, names in tables.LAYERS.items()}
EVERYTHING = StarCraftSettings(resolution=SIDE, player_vector=True, **LAYERS)


@pytest.fixture(scope="module")
def samples():
    if "PLAYLOOP_SAMPLES" not in os.environ:
        pytest.skip("PLAYLOOP_SAMPLES is unset, and DeepMind's recordings are not shipped")
    return Path(os.environ["PLAYLOOP_SAMPLES"], "sc2")


@pytest.fixture(scope="module")
def decoder():
    return features.Features(features.AgentInterfaceFormat(features.Dimensions(screen=SIDE, minimap=SIDE)))


@pytest.fixture
def recorded(samples, decoder):
    data = gzip.decompress((samples / "observation_128.pb.gz").read_bytes())
    return decoder.transform_obs(sc2api_pb2.ResponseObservation.FromString(data))


def test_functions():
    assert len(actions.FUNCTIONS) == tables.FUNCTION_COUNT
    for name, ours in tables.FUNCTIONS.items():
        theirs = actions.FUNCTIONS[name]
        assert ours == (theirs.id, tuple(argument.name for argument in theirs.args)), name
        assert not theirs.general_id, f"pysc2 offers {name} only as its general function"
    always = [function.name for function in actions.FUNCTIONS if function.avail_fn is actions.always]
    assert list(tables.ALWAYS_AVAILABLE) == always


def test_arguments():
    for name, options in tables.CHOICE_ARGUMENTS.items():
        theirs = getattr(actions.TYPES, name)
        assert theirs.sizes == (len(options),), name
        if theirs.values:
            assert list(options) == [option.name for option in theirs.values], name
    points = {kind.name for kind in actions.TYPES if len(kind.sizes) == 2}
    assert tables.POINT_ARGUMENTS.keys() == points


def test_layers_players_and_maps():
    for grid, theirs in (("screen", features.SCREEN_FEATURES), ("minimap", features.MINIMAP_FEATURES)):
        described = [
            (layer.name, (layer.scale, layer.type == features.FeatureType.SCALAR)) for layer in theirs
        ]
        assert list(tables.LAYERS[grid].items()) == described
    assert list(tables.PLAYER_VECTOR) == [field.name for field in features.Player]
    assert tables.VISIBLE == features.Visibility.VISIBLE
    assert (tables.OWN.relative, tables.NEUTRAL.relative) == (
        features.PlayerRelative.SELF,
        features.PlayerRelative.NEUTRAL,
    )
    assert {maps.get(name).directory for name in MINIGAMES} == {"mini_games"}


def test_a_recorded_observation(recorded):
    def counts(name):
        return dict(zip(*np.unique(seen[name], return_counts=True), strict=True))

    seen, masks = Translator(BEACON, EVERYTHING).view(recorded)
    assert (recorded["feature_screen"].shape, recorded["feature_minimap"].shape) == (
        (27, 128, 128),
        (11, 128, 128),
    )
    for name, kind in game_spec(BEACON, EVERYTHING).observations.items():
        assert (seen[name].shape, seen[name].dtype) == (kind.shape, kind.dtype)
    assert (recorded["game_loop"].tolist(), recorded["last_actions"].tolist()) == ([849], [2, 527, 2])
    assert seen["player"].tolist() == [1, 125, 0, 15, 23, 0, 14, 0, 0, 0, 0]
    assert np.flatnonzero(masks["function"]).tolist() == [0, 1, 2, 3, 4]
    assert counts("screen/unit_type") == {0: SIDE**2 - 2298, 641: 2298}
    assert (seen["screen/height_map"].min(), seen["screen/height_map"].max()) == (170, 213)
    assert not seen["screen/visibility_map"].any()
    assert {1: 22, 3: 219}.items() <= counts("minimap/player_relative").items()
    assert {1: 136, 2: 457}.items() <= counts("minimap/visibility_map").items()
    rows, columns = np.nonzero(seen["minimap/camera"])
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (56, 71, 56, 71)

    # Two discs around the camera, with the world's y running up the rows. This holds the axes.
    offsets = (np.arange(SIDE) + 0.5) * tables.SCREEN_WIDTH / SIDE - tables.SCREEN_WIDTH / 2
    x, y = np.meshgrid(92.719 + offsets, 91.281 - offsets)
    discs = (np.hypot(x - 104, y - 90) <= 5.875) | (np.hypot(x - 80, y - 78) <= 5.875)
    assert (discs != (seen["screen/unit_type"] > 0)).sum() == 74


def test_what_the_specs_cannot_hold_is_kept_out(recorded):
    recorded["feature_screen"]["unit_type"][0, 0] = 2005
    recorded["feature_screen"]["unit_density"][0, 0] = 300
    recorded["available_actions"] = np.array([0, 331, 527])
    translator = Translator(BEACON, EVERYTHING)
    view = translator.view(recorded)
    assert (view.observation["screen/unit_type"][0, 0], view.observation["screen/unit_density"][0, 0]) == (
        0,
        15,
    )
    assert np.flatnonzero(view.masks["function"]).tolist() == [0, 331]
    assert translator.call(dict.fromkeys(game_spec(BEACON, EVERYTHING).heads, 527), view) == (0, [])


@pytest.mark.parametrize(
    ("name", "choices"),
    [
        ("feature_camera_move", {"function": 1, "minimap": 41 * SIDE + 33}),
        ("feature_unit_command", {"function": 451, "screen": 26 * SIDE + 27}),
        ("feature_unit_selection_point", {"function": 2, "screen": 16 * SIDE + 23}),
        ("ui_control_group_append", {"function": 4, "control_group_act": 2, "control_group_id": 1}),
        ("ui_control_group_recall", {"function": 4, "control_group_act": 0, "control_group_id": 2}),
    ],
)
def test_our_choices_make_the_recorded_actions(name, choices, samples, decoder):
    message = text_format.Parse((samples / "actions" / f"{name}.pbtxt").read_text(), sc2api_pb2.Action())
    choices = dict.fromkeys(game_spec(BEACON, EVERYTHING).heads, 0) | choices
    anything = View({}, {"function": np.ones(tables.FUNCTION_COUNT, bool)})
    call = actions.FunctionCall(*Translator(BEACON, EVERYTHING).call(choices, anything))
    assert decoder.transform_action(None, call, skip_available=True) == message
    decoded = decoder.reverse_action(message)
    assert (decoded.function, [list(values) for values in decoded.arguments]) == tuple(call)
