import runpy
import tomllib

import pytest
from helpers import refusal, run


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_new_game_passes_its_own_tests(tmp_path):
    assert run("new-game", "Coin Hunt")["name"] == "coin_hunt"
    packaging = tomllib.loads((tmp_path / "coin_hunt" / "pyproject.toml").read_text())
    assert packaging["project"]["entry-points"]["playloop.games"] == {"coin_hunt": "coin_hunt:plugin"}
    tests = runpy.run_path(str(tmp_path / "coin_hunt" / "test_coin_hunt.py"))
    tests["test_it_keeps_the_contract"]()
    tests["test_an_agent_learns_what_random_play_cannot"](tmp_path)
    assert run("eval", game="coin_hunt/coin_hunt.py", policy="scripted")["mean_score"] == 1


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "pyproject.toml").write_text("mine")
    assert "pyproject.toml already exists" in refusal("new-game", "mine")
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["../out", "9lives", "class", "é", "maze", "json", "x" * 51, 'a"b'])
def test_unfit_names_are_refused(tmp_path, name):
    assert "odule" in refusal("new-game", name)
    assert list(tmp_path.iterdir()) == []
