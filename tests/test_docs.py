"""The examples in the manual work as written."""

import re
import runpy
import shlex

import pytest
from helpers import QUICK, ROOT, run


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)
    return [text for kind, text in fenced if kind == language]


@pytest.mark.slow
def test_adding_a_game(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, source in zip(
        ("catch.py", "walk.py", "networks.py"), blocks("adding-a-game.md", "python"), strict=True
    ):
        (tmp_path / name).write_text(source)
    lines = "".join(blocks("adding-a-game.md", "")).splitlines()
    new_game, check, _, train, record, solo, own_network = (shlex.split(line)[1:] for line in lines)
    assert run(*new_game)["files"] and run(*check, n_steps=20)["problems"] == []
    assert run(*train, **QUICK)["mean_score"] > 0.9
    assert run(*record)["frames"] == 5
    assert run(*own_network, **QUICK)["mean_score"] > 0.9
    run(*solo, **QUICK)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert run("eval", output_dir=tmp_path / "_files", episodes=20)["mean_score"] > 0.85


def test_adding_an_algorithm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reinforce.py").write_text(blocks("adding-an-algorithm.md", "python")[0])
    line = "".join(blocks("adding-an-algorithm.md", "sh")).splitlines()[0]
    assert run(*shlex.split(line)[1:], **QUICK)["mean_score"] > 60  # Random play scores 22.


@pytest.mark.slow
def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "tutorial.md").read_text(), {"__name__": "tutorial"}
    results = []
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(text, names)
        else:
            results += [run(*shlex.split(line)[1:]) for line in text.splitlines()]
    assert results[1]["mean_score"] > 300 and names["score"] > 300
    assert names["boat"]["metrics"]["is_success"] > 0.9
    assert names["actions"][0, 0] < -50 and names["actions"][1, 1] > 50
    assert all((tmp_path / name).stat().st_size for name in ("curves.png", "pole.npz", "residual.keras"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (page, page.parent / (file or page.name), anchor)
        for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert any(anchor for _, _, anchor in links)
    for page, target, anchor in links:
        assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, target.name, anchor)


def test_the_settings_page_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make_settings.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "Run python docs/make_settings.py"
