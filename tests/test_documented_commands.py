"""Every command that the manual shows is understood, and (slow) runs at a small budget, page by page."""

import re
import shlex
import shutil

import numpy as np
import pytest
from helpers import QUICK, ROOT, arguments, call, run
from PIL import Image

from playloop.config.commands import all_commands

# tests/test_docs.py runs the code of these. The screen guide's steps are taken by the tests of `capture`.
TESTED_APART = {"adding-a-game.md", "tutorial.md", "screen-guide.md", "adding-an-algorithm.md"}
# These wait for a person, or stand for something of the reader's own.
NOT_RUN = ("bogwick", "my_package", "my_play")
SMALL = {
    "train": {"num_updates": 1, "n_envs": 4, "n_steps_per_batch": 8} | QUICK,
    "eval": {"episodes": 2, "num_eval_steps": 8},
    "record": {"n_steps": 3},
    "stream": {"max_minutes": 0.05, "stream_port": 0},
    # Terra's grid has up to 128 minibatches of whole games, and its preset 4,096 games.
    "sweep": {"trials": 1, "total_steps": 256, "n_envs": 128} | QUICK,
}
# Flags of the manual's that those would clash with.
SIZES = re.compile(r" (--(total_steps|num_updates|n_envs|episodes|max_minutes|trials)|-n|-steps) \S+")


def commands(page):
    code = "".join(re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    lines = re.findall(r"^[ $]*(?:playloop|python run_agent\.py) (.*?)(?: &| +#.*)?$", code, re.MULTILINE)
    return [line for line in lines if not any(word in line for word in NOT_RUN)]


PAGES = [
    pytest.param(page, id=page.name)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if page.name not in TESTED_APART and commands(page)
]


@pytest.mark.parametrize("page", PAGES)
def test_every_flag_exists(page):
    for line in commands(page):
        code, _, err = call(*shlex.split(line), "--help")
        # Without its run to read, a command does not know its game.
        assert code == 0 or re.search("it is for .*--game|Unknown starcraft backend", err), line


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_every_command_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SC2PATH", str(tmp_path / "no game"))
    shutil.copytree(ROOT / "examples", "examples")
    (tmp_path / "my_mazes.txt").write_text(">.\n#G\n")
    red_square = np.pad(np.ones((8, 8), bool), 28)[..., None]
    Image.fromarray(np.where(red_square, (255, 0, 0), 255).astype(np.uint8)).save("site.png")
    if "RUN" in "".join(commands(page)):
        saves = {"num_updates": 5, "eval_freq": 1, "checkpoint_save_interval": 1, "n_eval_levels": 1}
        game = {"game": "starcraft"} if "starcraft" in page.name else {"game": "maze", "n_envs": 32} | saves
        run(model_name="RUN", **SMALL["train"] | game)

    for line in commands(page):
        words = shlex.split(SIZES.sub("", f" {line}").replace("--seeds 0-9", "--seeds 2-3"))
        word = words[0] if words[0] in all_commands() else "train"
        small = {} if "--mode" in words else SMALL.get(word, {})
        if re.search("gym:|--backend (window|real)|--clock", line):  # Only a JAX game's episodes can be cut.
            small = {name: value for name, value in small.items() if name != "num_eval_steps"}
        code, _, err = call(*words, *arguments(**small), *["--headless"] * needs_a_display(line))
        if (
            "starcraft-real" in page.name
        ):  # tests/games/starcraft/test_real.py plays these against a stand-in.
            assert code == 2 and ("StarCraft II" in err or "TUNED" in err), line
        else:
            assert code == 0, f"{line}\n{err}"


def needs_a_display(line):
    return "--backend window" in line and "--headless" not in line
