"""The layers, against geometry measured from recordings of the real game."""

import jax
import numpy as np
import pytest
from starcraft.helpers import BEACON, FIND, GAS, KEY, SHARDS, Scene, at, quick_jit

from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.simulator import Simulator
from playloop.games.starcraft.tables import MINIMAP_LAYERS, SCREEN_LAYERS
from playloop.games.starcraft.world import Grid

EVERYTHING = {
    "screen_layers": tuple(SCREEN_LAYERS),
    "minimap_layers": tuple(MINIMAP_LAYERS),
    "player_vector": True,
}


def box(columns, rows):
    layer = np.zeros((64, 64), int)
    layer[rows[0] : rows[1] + 1, columns[0] : columns[1] + 1] = 1
    return layer


def beacon_layers(marine, beacon, selected=False):
    scene = Scene(BEACON, [marine, beacon], **EVERYTHING)
    scene.world = scene.world._replace(selected=np.array([selected]))
    return scene.observe()


def test_the_playable_area_and_the_camera():
    layers = beacon_layers((25, 33), (40, 24))
    assert (layers["screen/visibility_map"] == 2 * box((3, 60), (3, 44))).all()
    assert (layers["minimap/pathable"] == box((22, 43), (28, 43))).all()
    assert (layers["minimap/camera"] == box((21, 44), (27, 50))).all()
    for name in ("screen/height_map", "minimap/height_map", "minimap/unit_type"):
        assert not layers[name].any()


def test_unit_sizes_hold_wherever_units_stand():
    for shift in np.random.default_rng(0).random((20, 2)):
        layers = beacon_layers(np.add((25, 33), shift), np.add((39, 24), shift))
        marine, beacon = layers["screen/player_relative"] == 1, layers["screen/player_relative"] == 3
        assert (marine.sum(), marine.any(0).sum(), marine.any(1).sum()) == (4, 2, 2)
        assert (beacon.any(0).sum(), beacon.any(1).sum()) == (10, 10)
        assert np.argwhere(layers["minimap/player_relative"] == 1).tolist() == [[30, 25]]


def test_a_marine_is_drawn_over_the_beacon_with_its_own_values():
    spot = np.add(at(40, 12), (0.1, -0.1))
    layers = beacon_layers(spot, spot, selected=True)
    expected = {  # On the marine, then on the beacon beside it.
        "player_id": (1, 16),
        "player_relative": (1, 3),
        "unit_type": (48, 317),
        "selected": (1, 0),
        "unit_hit_points": (45, 0),
        "unit_hit_points_ratio": (255, 0),
        "unit_density": (2, 1),
    }
    for name, values in expected.items():
        assert tuple(layers[f"screen/{name}"][12, [40, 43]]) == values, name
        assert layers[f"screen/{name}"][40, 12] == 0
    area_in_pixels = np.pi * (1**2 + 5**2)
    assert layers["screen/unit_density_aa"].sum() / 16 == pytest.approx(area_in_pixels, rel=0.03)
    assert layers["player"].tolist() == [1, 0, 0, 1, 0, 1, 0, 0, 1, 0, 0]


def test_a_unit_at_the_edge_does_not_wrap_around():
    seen = beacon_layers((30, 30), (21.2, 36.8))["screen/player_relative"] == 3
    assert seen[0, 0] and seen.sum() == seen[:6, :6].sum()


def test_small_units_fill_one_pixel():
    units = [(25.1, 33.2), (40.3, 22.4), (30.9, 27.1)]
    screen = Scene(SHARDS, units, resolution=16).observe()["screen/player_relative"]
    assert np.argwhere(screen == 1).tolist() == [[2, 2], [9, 12]]
    minimap = Scene(SHARDS, units).observe()["minimap/player_relative"]
    assert np.argwhere(minimap == 3).tolist() == [[36, 30]]


def test_a_disc_has_as_many_pixels_as_in_a_real_recording():
    # From pysc2's test observation at 128 px, where the screen's edge cuts the object.
    grid = Grid(np.array([92.719, 91.281]), 24, 128)
    pixels = np.indices((128, 128)).T
    assert quick_jit(lambda: grid.covers(np.array([104, 90]), 5.875, pixels).sum())() == 1783


@pytest.mark.parametrize("map_name", [FIND, GAS])
def test_the_larger_maps_have_every_layer_at_any_resolution_and_step_mul(map_name):
    game = Simulator(
        map_name, StarCraftSettings(resolution=21, step_mul=11, arguments="spatial", **EVERYTHING)
    )

    def play(key):
        world = game.reset(key)
        actions = game.scripted(key, world)
        assert actions.keys() == {"function", "point"}
        return game.observe(game.step(key, world, actions)[0])

    shapes = {name: layer.shape for name, layer in jax.eval_shape(play, KEY).items()}
    assert shapes == {name: declared.shape for name, declared in game.spec.observations.items()}
