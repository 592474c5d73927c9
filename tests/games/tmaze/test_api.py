"""The Python API, the source's config keys, and the summary of several seeds."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, refusal, run

import playloop
from playloop.agents.contract import DivergedError
from playloop.config.settings import parse_seeds
from playloop.plugins import UserError
from playloop.training import command as training

SOURCE = {"seed": 1, "steps": 80000, "size": 6, "cell": "MARNN", "deepaction": False, "numhidden": 6}
SOURCE |= {"opt": "RMSProp", "eta": 0.0005, "rho": 0.99, "replay_size": 1000, "warm_up": 1000}
SOURCE |= {"lupdate": "QLearning", "gamma": 0.99, "batch_size": 4, "truncation": 8, "update_wait": 4}
SOURCE |= {"target_update_wait": 1000, "hs_strategy": "minimize"}
REFERENCE = {"game": "tmaze", "preset": "reference"}


def test_the_reference_preset_is_the_sources_config():
    assert playloop.default_config(REFERENCE, **SOURCE) == playloop.default_config(REFERENCE)
    changes = {"seed": 2, "steps": 150000, "size": 10, "cell": "MAGRU", "numhidden": 10, "replay_size": 20000}
    directional = REFERENCE | {"map_name": "directional"}
    assert playloop.default_config(directional) == playloop.default_config(
        directional | SOURCE, **changes, batch_size=8, truncation=12
    )
    assert playloop.count_parameters(REFERENCE) == playloop.count_parameters(REFERENCE, size=20) == 274


def test_keywords_override_a_config_in_any_spelling(tmp_path):
    text = (
        'Game = "TMaze"\r\ncell = "facmagru"\r\nfactors = 21\r\nnumhidden = 6\r\nsteps = 8e4\r\neta = 0.5\r\n'
    )
    (tmp_path / "run.toml").write_bytes((text + "hs_learnable = true\r\n").encode("utf-8-sig"))
    values = playloop.default_config(tmp_path / "run.toml", lr=np.float32(0.25), opt="adam", beta=[0.5, 0.6])
    wanted = {"memory": "FacMAGRU", "total_steps": 80_000, "learning_rate": 0.25, "hs_strategy": "minimize"}
    assert (wanted | {"optimizer": "Adam", "beta": (0.5, 0.6)}).items() <= values.items()
    assert playloop.count_parameters(values) == 757
    assert playloop.default_config(values, hs_strategy="refil")["hs_strategy"] == "refill"
    assert playloop.default_config(values, numhidden=7)["memory_size"] == 7
    with pytest.raises(UserError, match="Did you mean --numhidden"):
        playloop.build_game(values, numhiden=3)
    with pytest.raises(UserError, match="mapping or the path"):
        playloop.train(["game", "tmaze"])


@pytest.mark.parametrize(
    "game", ["starcraft", "craftax", "terra", "isaac", "maze", "tmaze", "gym:CartPole-v1"]
)
@pytest.mark.parametrize(
    "changes", [{}, {"preset": "reference"}, {"num_envs_per_device": 4, "total_steps": None}]
)
def test_a_default_config_is_a_config(game, changes):
    values = playloop.default_config(game=game, **changes)
    assert changes.items() <= values.items()
    assert playloop.default_config(values) == values


def test_importing_the_package_loads_nothing_more():
    program = (
        "import sys, playloop; assert not {'playloop.api', 'numpy'} & sys.modules.keys(); playloop.train"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_manuals_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "docs" / "python-api.md").read_text(), re.DOTALL)[1], names
    )
    assert names["result"]["metrics"]["success_rate"] > 0.9
    assert len(names["episodes"]["success_rate"]) > 100


def pretend_to_train(config, *_, **__):
    seed = config.values["seed"]
    if seed == 7:
        raise DivergedError("Learning diverged.")
    facts = dict.fromkeys(("game", "map_name", "backend", "agent_mode", "parameters", "replicas"), "")
    figures = dict.fromkeys(("steps", "episodes", "steps_per_second", "compile_seconds", "seconds"), 2)
    return (
        facts
        | figures
        | {
            "model_name": config.values["model_name"],
            "mean_score": None if seed == 0 else seed**2,
            "metrics": {"size": config.values.get("size", 0) + seed},
            "stopped": "signal" if seed == 9 else "budget",
        }
    )


def test_seeds_report_the_median_and_the_spread(tmp_path, monkeypatch):
    """Seed 0 finishes no episode, 7 diverges, and 9 is interrupted."""
    monkeypatch.setattr(training, "train_one", pretend_to_train)
    (tmp_path / "run.toml").write_text('game = "tmaze"\nsize = 10\nseeds = ["0-2", 7, 3, 9, 4]\n')
    result = run(config=tmp_path / "run.toml", model_name="x", output_dir=tmp_path)
    assert (result["seeds"], list(result["failed"]), result["stopped"]) == ([0, 1, 2, 3, 9], ["7"], "signal")
    assert (result["mean_score"], result["metrics"], result["seconds"]) == (6.5, {"size": 12}, 10)
    assert list(result["spread"]["size"].values()) == [10, 11, 12, 13, 19]
    assert result["runs"]["3"]["model_name"] == "x-seed3"
    assert playloop.train(game="maze", seeds=range(1, 3), output_dir=tmp_path)["seeds"] == [1, 2]


def test_each_of_several_seeds_has_the_settings_that_it_would_have_alone(tmp_path, monkeypatch):
    trained = []
    monkeypatch.setattr(
        training, "train_one", lambda config, *_, **__: trained.append(config) or pretend_to_train(config)
    )
    config = playloop.default_config(game="maze", output_dir=tmp_path)
    changes = {"curriculum": "accel", "num_updates": 5}
    playloop.train(config, seed=1, **changes)
    playloop.train(config, seeds=[1], **changes)
    assert trained[0].remembered == trained[1].remembered
    assert trained[1].values["use_accel"]


def test_a_default_config_keeps_what_a_run_would_not_store():
    given = {"init_from": "pretrained", "max_minutes": 2, "model_name": "tuned", "seeds": ("0-1",)}
    values = playloop.default_config(game="maze", **given)
    assert given.items() <= values.items()
    assert playloop.default_config(values) == values


def test_no_seed_runs_if_a_later_ones_name_is_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "train_one", lambda config, *_, **__: pytest.fail("A run began."))
    (tmp_path / "models" / "x-seed2").mkdir(parents=True)
    (tmp_path / "models" / "x-seed2" / "run.json").write_text("{}")
    assert "x-seed2 already exists" in refusal(game="tmaze", seeds="0-2", model_name="x", output_dir=tmp_path)


def test_a_seed_that_has_not_begun_joins_no_study_with_other_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "train_one", lambda config, *_, **__: pytest.fail("A run began."))
    stored = ROOT / "tests" / "stored_runs" / "format_1"
    shutil.copytree(stored, tmp_path / "models" / "x-seed0")
    message = refusal(seeds="0-1", model_name="x", if_output_exists="continue", output_dir=tmp_path)
    assert "Seeds 0 and 1 would differ in game" in message


def test_seeds_as_people_write_them():
    assert parse_seeds(("0 - 2", "5..6", "8\u20139", "4")) == [0, 1, 2, 5, 6, 8, 9, 4]
