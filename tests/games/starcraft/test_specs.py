import subprocess
import sys

import numpy as np
import pytest
from starcraft.helpers import BEACON, SHARDS

from playloop.games.starcraft import plugin
from playloop.games.starcraft.maps import MINIGAMES
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.specs import call_arguments, game_spec
from playloop.plugins import Choice, Image, UserError
from playloop.plugins.settings import declared


def test_the_reference_preset_has_the_published_inputs_and_heads():
    values = plugin.preset(Choice("reference", BEACON, "sim", "a2c"))
    settings = StarCraftSettings(
        **{name: values[name] for name in declared(StarCraftSettings) if name in values}
    )
    spec = game_spec(MINIGAMES[BEACON], settings)
    channels = {"screen": 0, "minimap": 0}
    for layer in spec.observations.values():
        channels[layer.grid] += 1 if isinstance(layer, Image) else layer.embedding or len(layer.one_hot)
    assert channels == {"screen": 22, "minimap": 9}
    assert {name: head.size for name, head in spec.heads.items()} == {"function": 573, "point": 1024}
    assert spec.heads["point"].used_by.choices == (1, 2, 3, 12, 13, 331, 332, 333, 334, 451, 452)


def test_each_argument_that_the_map_can_use_has_a_head():
    beacon, shards = (game_spec(MINIGAMES[name], StarCraftSettings()).heads for name in (BEACON, SHARDS))
    assert shards.keys() - beacon.keys() == {"select_unit_act", "select_unit_id"}
    assert beacon["screen2"].used_by.choices == (3,)
    assert beacon["select_add"].used_by.choices == (3, 7)
    assert (beacon["minimap"].grid, beacon["minimap"].used_by.choices) == ("minimap", (1, 13, 332, 334, 452))


def test_one_point_stands_for_a_clipped_rectangle_around_it():
    actions = {"function": np.array([3, 331]), "point": np.array([2 * 32 + 29] * 2)}
    arguments = call_arguments(actions, StarCraftSettings(arguments="spatial"))
    assert np.transpose(arguments["screen"]).tolist() == [[24, 0], [29, 2]]
    assert np.transpose(arguments["screen2"])[0].tolist() == [31, 7]
    assert arguments["queued"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"screen_layers": ("player_relativ",)}, "Did you mean 'player_relative'"),
        ({"screen_layers": ("camera",)}, "Unknown screen layer"),
        ({"minimap_layers": ("camera", "camera")}, "twice"),
        ({"minimap_layers": ()}, "--minimap_layers at least one"),
        ({"screen_layers": (), "arguments": "spatial"}, "--screen_layers at least one"),
    ],
)
def test_bad_layers_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        StarCraftSettings(**settings)


def test_specs_need_no_jax():
    code = "import sys, playloop.games.starcraft.specs; sys.exit(bool({'jax', 'cv2'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


@pytest.mark.parametrize("map_name", MINIGAMES)
def test_the_fast_preset_weighs_only_the_maps_reward_terms(map_name):
    values = plugin.preset(Choice("fast", map_name, "sim", "ppo"))
    terms = game_spec(MINIGAMES[map_name], StarCraftSettings()).terms
    assert values.get("reward_weights", {}).keys() <= terms.keys()
    assert {name for name, term in terms.items() if term.weight} == {"score"}
    assert values.get("player_vector", False) == MINIGAMES[map_name].has_economy


def test_the_reference_preset_explores_more_in_the_two_battles():
    for map_name in MINIGAMES:
        values = plugin.preset(Choice("reference", map_name, "sim", "a2c"))
        chosen = [values[name] for name in ("entropy_coef", "spatial_entropy_coef", "n_steps_per_batch")]
        assert chosen == ([1e-4, 1e-4, 5] if map_name.startswith("Defeat") else [1e-6, 1e-6, 8])
        assert "reward_weights" not in values
