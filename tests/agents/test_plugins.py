"""An agent from outside Playloop gets everything that a built-in one has."""

import importlib.metadata
import shutil

import numpy as np
import pytest
from helpers import ROOT, TOYS, assert_same_training, charts, refusal, run, saved, train

import playloop
from playloop.agents import AgentSettings, Loss, registry
from playloop.agents.on_policy.batch import checked
from playloop.config.general import training_defaults
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.plugins import UserError

EXAMPLE = ROOT / "examples" / "kl_penalty_ppo.py"
MODE = f"{EXAMPLE}:kl_penalty_ppo"


@pytest.mark.slow
def test_the_example_learns_resumes_exactly_and_runs_on_two_replicas(tmp_path):
    flags = {"game": TOYS, "map_name": "opposites", "agent_mode": MODE, "num_devices": 2, "kl_coef": 0.5}
    whole = train(tmp_path, model_name="whole", num_updates=30, **flags)
    assert whole["replicas"] == 2
    assert whole["metrics"]["left"] > 0.95 > 0.05 > whole["metrics"]["right"]
    assert {"loss/kl/left", "loss/reward/up"} <= set(charts(tmp_path, "whole").Tags()["scalars"])

    train(tmp_path, model_name="parts", num_updates=10, **flags)
    early = saved(tmp_path, "parts").parts["loss_layers"]
    train(tmp_path, model_name="parts", num_updates=30, if_output_exists="continue")
    first, second = saved(tmp_path, "whole").parts, saved(tmp_path, "parts").parts
    assert_same_training(first["weights"], second["weights"])
    assert_same_training(first["loss_layers"], second["loss_layers"])
    assert np.abs(second["loss_layers"]["0"] - early["0"]).max() > 1e-3  # The extra term is optimised.
    assert run("eval", output_dir=tmp_path, model_name="parts")["metrics"]["left"] > 0.9

    shutil.rmtree(tmp_path / "models" / "whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLAYLOOP_CACHE_DIR", str(tmp_path / "another user"))
        assert "--agent_mode" in refusal("eval", output_dir=tmp_path, game=TOYS)
        assert run("eval", output_dir=tmp_path, game=TOYS, agent_mode=MODE, episodes=1)["episodes"] == 1


def test_the_example_is_short():
    assert len(EXAMPLE.read_text().splitlines()) < 80


def test_its_settings_are_checked_like_any_others():
    assert "--kl_coef must be at least 0" in refusal(game=TOYS, agent_mode=MODE, kl_coef=-1)
    assert "--clip_eps would be ignored" in refusal(game=TOYS, agent_mode=MODE, clip_eps=0.1)
    tuned = playloop.default_config(game="maze", agent_mode=MODE)  # Its preset sets clip_eps.
    assert tuned["ppo_epochs"] == playloop.default_config(game="maze")["ppo_epochs"]


@pytest.mark.parametrize(
    ("loss", "advice"),
    [
        (Loss({"value": 1.0}, {"valeu": 0.5}), "Did you mean 'value'"),
        (Loss({"value": np.ones((1, 8, 1))}), "batch.mean"),
        (Loss({"entropy": {"move": np.ones((1, 8))}}), "batch.mean"),
        (Loss({"network": 1.0}), "another name"),
    ],
)
def test_a_slip_in_a_loss_is_refused(loss, advice):
    with pytest.raises(UserError, match=advice):
        checked(lambda *_: loss)(None, None)


def test_an_agent_that_keeps_no_statistics_is_given_no_normaliser():
    """One that is never updated would show the network only zeros."""
    game = playloop.build_game(game="gym:Pendulum-v1", n_envs=1)
    assert not training_defaults(game, AgentSettings, {})["normalize_observations"]
    assert all(agent.settings.updates_statistics for agent in registry.available().values())
    for name in ("normalize_observations", "normalize_returns"):
        with pytest.raises(UserError, match=f"--no-{name}"):
            AgentSettings().check_network(Policy(game.spec, NetworkSettings(**{name: True})), 1)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("def mine(setup, settings): ...", "Annotate its second parameter"),
        ("def mine(setup): ...", "function of (setup, settings)"),
        ("class S(PPOSettings):\n    x: int = 1\ndef mine(setup, settings: S): ...", "@dataclass"),
    ],
)
def test_a_slip_in_a_factory_is_named(tmp_path, text, advice):
    (tmp_path / "mine.py").write_text(f"from playloop.agents import PPOSettings\n{text}\n")
    assert advice in refusal(game=TOYS, agent_mode=f"{tmp_path / 'mine.py'}:mine")


def test_an_entry_point_gives_an_agent_a_short_name(monkeypatch):
    entry = importlib.metadata.EntryPoint("Gentle", MODE, "playloop.agents")
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda group: [entry] * (group == entry.group))
    monkeypatch.setattr(registry, "_references", registry._references.__wrapped__)
    assert registry.find(registry.canonical("GENTLE")).settings().kl_coef == 1


def test_a_preset_turns_on_no_normaliser_for_an_agent_that_keeps_no_statistics(monkeypatch):
    assert playloop.default_config(game="isaac")["normalize_returns"]
    monkeypatch.setattr(registry.find("ppo").settings, "updates_statistics", False)
    values = playloop.default_config(game="isaac")
    assert not values["normalize_returns"] and not values["normalize_observations"]
