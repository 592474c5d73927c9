"""What is installed is whole, and works away from the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import tomllib
import venv
import zipfile

import pytest
from helpers import ROOT
from packaging.requirements import Requirement
from screen.helpers import needs_programs

FOLDERS = ("agents", "games", "models", "plugins")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PINS = [
    line
    for suffix in ("", "-suites")
    for line in (ROOT / f"requirements{suffix}.txt").read_text().splitlines()
    if "==" in line
]
# For each game's extra: a command that needs it, and what it must then be able to do beside TensorFlow.
EXTRAS = {
    "atari": (["--game", "gym:ALE/Pong-v5"], "import ale_py.vector_env"),
    "box2d": (["--game", "gym:LunarLander-v3"], "import gymnasium.envs.box2d"),
    "minigrid": (["--game", "gym:MiniGrid-Empty-5x5-v0"], "import minigrid"),
    "mujoco": (["--game", "gym:Hopper-v5"], "import gymnasium.envs.mujoco"),
    "craftax": (["--game", "craftax"], "import craftax.craftax_env"),
    "gym": (["--game", "gym:CartPole-v1"], "import playloop.games.gym.game"),
    "starcraft": (
        ["--backend", "real"],
        "from playloop.games.starcraft.real import install; install.check()",
    ),
}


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

    needs_programs("Xvfb", "cc", "madbomber")
    game = shutil.copy(ROOT / "examples" / "madbomber" / "madbomber.toml", tmp_path)
    command[1:3] = ["--game", game, "--headless", "--n_envs", "2"]
    # With an empty cache, the clock's library is compiled from the source that was installed.
    environment["PLAYLOOP_CACHE_DIR"] = str(tmp_path / "cache")
    result = json.loads(shell(*command, cwd=tmp_path, env=environment).splitlines()[-1])
    assert result["clock"] == "stepped" and result["updates"] >= 1

    shell(python.with_name("playloop"), "new-game", "coins", cwd=tmp_path, env=environment)
    assert "2 passed" in shell(python, "-m", "pytest", cwd=tmp_path / "coins", env=environment)
    # Beside its folder, which must not hide the module of the same name.
    shell(sys.executable, "-m", "pip", "--python", python, "install", "-e", tmp_path / "coins")
    check = ["-m", "playloop", "check", "--game", "coins", "--n_steps", "5"]
    assert "keeps the contract" in shell(python, *check, cwd=tmp_path, env=environment)


def test_the_tested_set_pins_the_core_and_every_game_within_their_ranges():
    pinned = {pin.name.lower(): next(iter(pin.specifier)).version for pin in map(Requirement, PINS)}
    extras = [line for name in EXTRAS for line in PROJECT["optional-dependencies"][name]]
    for wanted in map(Requirement, PROJECT["dependencies"] + extras):
        if not wanted.marker or wanted.marker.evaluate({"sys_platform": "linux"}):
            assert pinned[wanted.name.lower()] in wanted.specifier, wanted


def test_the_requirements_agree_and_their_pygame_has_no_files():
    development = [line for line in (ROOT / "requirements-dev.txt").read_text().splitlines() if "==" in line]
    pins = list(map(Requirement, {*PINS, *development}))
    assert len(pins) == len({pin.name for pin in pins})
    (stand_in,) = (ROOT / "wheels").glob("pygame-*.whl")
    (pygame,) = (pin for pin in pins if pin.name == "pygame")
    assert stand_in.name.split("-")[1] in pygame.specifier
    with zipfile.ZipFile(stand_in) as archive:
        assert all(".dist-info/" in name for name in archive.namelist())


def install(folder, *arguments):
    """Into the environment in `folder`, at the tested versions."""
    (folder / "pins.txt").write_text("\n".join(PINS))
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    shell(*pip, "install", "--no-compile", "--constraint", folder / "pins.txt", *arguments)


@pytest.fixture(scope="module")
def core(wheel, tmp_path_factory):
    """A clean environment with no extra. Taking only wheels shows that the core needs no compiler."""
    venv.create(folder := tmp_path_factory.mktemp("core"))
    install(folder, "--only-binary", ":all:", wheel)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.slow
@pytest.mark.parametrize("extra", EXTRAS)
def test_a_clean_install_names_a_missing_extra_and_works_with_it(extra, core, wheel, tmp_path, monkeypatch):
    from starcraft import stand_in

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("SC2PATH", str(stand_in.install(tmp_path / "StarCraft").parents[2]))
    flags, code = EXTRAS[extra]
    command = [core / "bin" / "playloop", "eval", "--policy", "random", *flags]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=300)
    # Without Gymnasium, it is not yet known which suite an id belongs to.
    named = "gym" if flags[1].startswith("gym:") else extra
    assert refused.returncode == 2 and f"[{named}]" in refused.stderr, refused.stderr

    # The extra goes into an environment of its own, which borrows the core's libraries.
    venv.create(folder := tmp_path / "env")
    libraries = next(core.glob("lib/*/site-packages"))
    (folder / libraries.relative_to(core) / "core.pth").write_text(str(libraries))
    install(folder, f"{wheel}[{extra}]")
    shell(folder / "bin" / "python", "-c", f"import tensorflow; {code}")
