"""Every agent on every game: it trains, saves, resumes, evaluates and records."""

import itertools
from pathlib import Path

import pytest
from helpers import QUICK, ROOT, run, saved
from screen.helpers import needs_programs

from playloop.agents import registry as agents
from playloop.plugins import registry

GAMES = [name for name in registry.game_names() if name != "gym"] + ["gym:CartPole-v1"]
STEPPED = str(ROOT / "examples" / "madbomber" / "madbomber.toml")
MORE = [("gym:Pendulum-v1", agent) for agent in ("a2c", "ppo", "clone")]
MORE += [(STEPPED, agent) for agent in ("ppo", "dqn", "clone")]
IN_EVERY_RUN = {("tmaze", "a2c")}
_REPLAY = {"warm_up": 64, "replay_size": 512, "batch_size": 8}
SMALL = {"a2c": {}, "ppo": {"num_minibatches": 2}, "drqn": _REPLAY | {"truncation": 2}, "dqn": _REPLAY}
SMALL["clone"] = {"clone_batch_size": 8, "clone_patience": 100}


def pairing(game, agent):
    is_quick = (game, agent) in IN_EVERY_RUN
    return pytest.param(
        game, agent, marks=[] if is_quick else [pytest.mark.slow], id=f"{Path(game).stem}-{agent}"
    )


@pytest.mark.parametrize(
    ("game", "agent"), [pairing(*pair) for pair in (*itertools.product(GAMES, agents.available()), *MORE)]
)
def test_pairing(game, agent, tmp_path):
    place = {"output_dir": tmp_path, "model_name": "run"}
    flags = {"game": game, "agent_mode": agent, "n_envs": 4, "n_steps_per_batch": 16, **SMALL[agent], **QUICK}
    # A run ends with a whole rollout. That may be past the budget, where steps spent on restarting do not count.
    # Cloning counts whole minibatches, of which some are not full.
    late = 64 if agent == "clone" or game in (STEPPED, "gym:CartPole-v1") else 0
    cut = (
        {"num_eval_steps": 32} if game in registry.game_names() else {}
    )  # Only a JAX game's episodes can be cut.
    if game == STEPPED:
        needs_programs("Xvfb", "cc", "madbomber")
        place["headless"] = True
    if agent == "clone":
        flags["demonstrations"] = tmp_path / "shown"
        how = {"headless": True} if game == STEPPED else cut
        run("demonstrate", game=game, policy="random", episodes=5, out_path=tmp_path / "shown", **how)

    assert 128 <= run(total_steps=128, **flags, **place)["steps"] <= 128 + late
    first = saved(tmp_path, "run").parts["weights"]
    assert 256 <= run(total_steps=256, if_output_exists="continue", **place)["steps"] <= 256 + late
    assert any(
        (array != first[name]).any() for name, array in saved(tmp_path, "run").parts["weights"].items()
    )
    assert run("eval", episodes=1, **cut, **place)["episodes"] == 1
    assert run("record", n_steps=3, out_path=tmp_path / "play.gif", **place)["frames"] >= 3
