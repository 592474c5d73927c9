"""What is installed is whole, and works away from the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
import zipfile

import pytest
from helpers import ROOT

FOLDERS = ("agents", "games", "models", "plugins")


def shell(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=800, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for name in ("playloop", *FOLDERS):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shell(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file(source, wheel):
    files = {
        path.relative_to(source)
        for name in ("playloop", *FOLDERS)
        for path in (source / name).rglob("*")
        if path.is_file()
    }
    wanted = {
        path.as_posix() if path.parts[0] == "playloop" else f"playloop/{path.as_posix()}" for path in files
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_playloop_trains_outside_the_checkout(way, wheel, tmp_path):
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    target = wheel if way == "wheel" else f"git+{ROOT.as_uri()}"
    shell(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", target)
    # Borrow the libraries. A path file does not bring their folder's own path files, so the checkout stays out.
    (next((tmp_path / "env").glob("lib/*/site-packages")) / "libraries.pth").write_text(
        site.getsitepackages()[0]
    )
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    where = shell(
        python, "-c", "import playloop.games as g; print(g.__file__)", cwd=tmp_path, env=environment
    )
    assert where.startswith(str(tmp_path))
    command = [python.with_name("playloop"), "--map_name", "MoveToBeacon", "--total_steps", "1000", "--json"]
    assert json.loads(shell(*command, cwd=tmp_path, env=environment).splitlines()[-1])["steps"] >= 1000
    assert list((tmp_path / "_files" / "models").glob("*/checkpoint-*.npz"))
