"""Every shipped agent still scores what its file says."""

import math

import pytest
from helpers import run

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.plugins import registry
from playloop.runs import checkpoints

_EPISODES = 32
# A maze is solved or not, so its scores vary as much as their mean. Its episodes are cheap.
_MORE_EPISODES = {"Maze.npz": 1600}
# Each of the others takes 10 s to minutes, mostly to compile its game.
_QUICK = {"MoveToBeacon.npz", "CartPole-v1.npz", "plain.npz"}
SHIPPED = [
    pytest.param(path, id=f"{name}/{path.name}", marks=[pytest.mark.slow] * (path.name not in _QUICK))
    for name, plugin in registry.available().items()
    if plugin.pretrained
    for path in sorted(plugin.pretrained.glob("*.npz"))
]


@pytest.mark.parametrize("path", SHIPPED)
def test_shipped_weights_score_as_recorded(path):
    header = checkpoints.read(path, ()).header
    recorded = header["result"]
    assert path.stat().st_size <= 2_000_000
    assert header["command"].startswith("python run_agent.py")
    episodes = _MORE_EPISODES.get(path.name, _EPISODES)
    result = run("eval", checkpoint_directory=path, episodes=episodes, seed=1)
    assert result["backend"] == recorded["backend"]
    noise = recorded["std_score"] * math.sqrt(1 / episodes + 1 / recorded["episodes"])
    assert result["mean_score"] == pytest.approx(recorded["mean_score"], abs=4 * noise, rel=0.03)


def test_pretrained_finds_the_maps_own_weights():
    result = run("eval", "--pretrained", map_name="movetobeacon", episodes=_EPISODES)
    assert result["mean_score"] > 24.5
    assert "pretrained" in result["player"]


@pytest.mark.parametrize(
    ("typed", "egocentric"),
    [({}, True), ({"entropy_coef": 0.02, "discount": 0.925}, True), ({"egocentric": False}, False)],
)
def test_only_a_setting_that_weights_depend_on_chooses_among_a_maps_weights(typed, egocentric):
    pytest.importorskip("craftax")
    given = flags.from_values({"game": "craftax", "init_from": "pretrained", **typed}, "--")
    assert resolve(COMMANDS["train"], given).source.settings["egocentric"] is egocentric
