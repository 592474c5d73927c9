"""doctor --speeds."""

import json
from types import SimpleNamespace

import pytest
from helpers import TOYS, call, refusal

from playloop.agents.on_policy.agent import OnPolicyAgent
from playloop.cli import doctor
from playloop.training import speed_trial


def speeds(monkeypatch, folder, *names):
    monkeypatch.setattr(speed_trial, "_TIMED_SECONDS", 0.01)
    monkeypatch.setattr(doctor, "agents", SimpleNamespace(names=lambda: names))
    code, out, _ = call("doctor", "--speeds", "--json", game=TOYS, map_name="endless", output_dir=folder)
    return code, json.loads(out.splitlines()[-1])["checks"]


@pytest.mark.slow
def test_an_agent_is_timed_or_skipped_and_no_run_is_written(monkeypatch, tmp_path):
    code, checks = speeds(monkeypatch, tmp_path, "a2c", "clone")
    assert (code, list(tmp_path.iterdir())) == (0, [])
    assert checks["agent a2c"]["steps_per_second"] > 0
    assert "on 1 CPU" in checks["agent a2c"]["detail"]
    assert checks["agent clone"]["status"] == "skipped"
    assert "--demonstrations" in checks["agent clone"]["detail"]


def test_an_agent_that_fails_is_a_problem(monkeypatch, tmp_path):
    monkeypatch.setattr(OnPolicyAgent, "start", lambda *_: 1 / 0)
    code, checks = speeds(monkeypatch, tmp_path, "a2c")
    assert (code, checks["agent a2c"]["status"]) == (2, "problem")
    assert "ZeroDivisionError" in checks["agent a2c"]["detail"]


def test_a_game_is_refused_if_it_is_unknown_or_would_be_ignored():
    assert "tmaze" in refusal("doctor", "--speeds", game="tmaez")
    assert "--speeds" in refusal("doctor", game="tmaze")
