"""Seeded property tests: whatever is typed or saved is read, or refused with a message. Nothing else is raised."""

import contextlib
import io
import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.flags import as_typed
from playloop.config.resolution import resolve
from playloop.games.maze.files import read_mazes
from playloop.games.terra import datasets
from playloop.games.terra.map_file import read_map_file
from playloop.plugins import UserError, registry
from playloop.plugins.settings import Setting
from playloop.runs import checkpoints
from playloop.sweep.plan import read_plan

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
EDGES = [
    "",
    "none",
    "-1",
    "0",
    "1",
    "1e6",
    "1e400",
    "nan",
    "1_0",
    "0.5",
    "a=1",
    "1,2",
    "true",
    "\0",
    ":",
    "~/",
    "٣",
]
TEXTS = st.sampled_from(EDGES) | st.text(max_size=6)
VALUES = st.recursive(
    TEXTS | st.booleans() | st.integers(-3, 300) | st.sampled_from([0.5, -1.5, 1e30, 2**63 - 1]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["low", "high", "step", "tap", "A", "x"]), inner, max_size=3)
    ),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("my files é")


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def altered(data, tree):
    """`tree` with one part, at any depth, dropped or replaced."""
    if not (isinstance(tree, dict | list) and tree) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(VALUES)
    copy = tree.copy()
    key = data.draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    if data.draw(st.integers(0, 7)) == 7:
        del copy[key]
    else:
        copy[key] = altered(data, copy[key])
    return copy


def altered_toml(data, source, target):
    tree = tomllib.loads(source.read_text())
    key = data.draw(st.sampled_from(list(tree)))
    tree[key] = altered(data, tree[key])
    target.write_text(
        "".join(f"{name} = {as_toml(value)}\n" for name, value in tree.items()), encoding="utf-8"
    )
    return target


def damaged(data, content):
    place, length = (
        data.draw(st.integers(0, len(content))),
        data.draw(st.sampled_from([0, 1, 1, 1, 4, 10**6])),
    )
    return content[:place] + data.draw(st.binary(max_size=4)) + content[place + length :]


@contextlib.contextmanager
def refusals_name(path):
    try:
        yield
    except UserError as error:
        assert path.name in str(error)


@pytest.mark.slow
@pytest.mark.parametrize(
    "chosen",
    [
        *(f"--game={game}" for game in ("starcraft", "terra", "tmaze", "craftax", "isaac", "maze")),
        "--game=tmaze --agent_mode=dqn",
        "--game=tmaze --agent_mode=clone --demonstrations=shown",
    ],
)
def test_any_value_of_any_flag_is_taken_or_refused_by_name(chosen):
    settings = resolve(COMMANDS["train"], flags.from_arguments(chosen.split())).catalogue.settings
    wrong = []
    for name, setting in settings.items():
        for text in EDGES[len(name) % 3 :: 3]:
            try:
                config = resolve(
                    COMMANDS["train"], flags.from_arguments([*chosen.split(), f"--{name}={text}"])
                )
            except UserError as error:
                message = str(error)
                if "\n" in message or not (name in message or text in message or str(Path.home()) in message):
                    wrong.append((name, text, message))
            else:
                if setting.read(text, name) not in (
                    config.value_of(setting),
                    None,
                ):  # None asks for the default.
                    wrong.append((name, text, config.value_of(setting)))
    assert not wrong, "\n".join(map(str, wrong))


@seeded
@given(
    st.one_of(
        st.tuples(st.just(int), st.integers(-(2**62), 2**62)),
        st.tuples(st.just(float), st.floats(allow_nan=False, allow_infinity=False)),
        st.tuples(st.just(bool | None), st.none() | st.booleans()),
        st.tuples(st.just(tuple[int, ...]), st.lists(st.integers(0, 10**9)).map(tuple)),
        st.tuples(st.just(dict[str, float]), st.dictionaries(st.text("abc_/", min_size=1), st.floats(-9, 9))),
    )
)
def test_what_help_shows_can_be_typed_back(case):
    kind, value = case
    assert Setting(None, "", kind=kind).read(as_typed(value), "--x") == value


@seeded
@given(st.integers(0, 10**9), st.integers(0, 8))
def test_whole_numbers_however_they_are_written(number, zeros):
    count, whole = Setting(0, "", kind=int), number * 10**zeros
    spellings = [f"{number}e{zeros}", f"{number}E+{zeros}", f"{whole:_}", f" {whole}.0 "]
    assert {count.read(text, "--x") for text in spellings} == {whole}


@seeded
@given(st.data())
def test_a_settings_file(folder, data):
    (folder / "clean.toml").write_text(
        'game = "maze"\nlr = 0.1\ntower_sizes = [8]\nreward_weights = { score = 1 }\n'
    )
    path = altered_toml(data, folder / "clean.toml", folder / "run.toml")
    path.write_bytes(damaged(data, path.read_bytes()) if data.draw(st.booleans()) else path.read_bytes())
    with contextlib.suppress(UserError):
        resolve(COMMANDS["train"], flags.from_arguments(["--config", str(path)]))


@seeded
@given(
    st.data(),
    st.sampled_from(["tests/stored_runs/game_file_1/xgalaga.toml", "examples/madbomber/madbomber.toml"]),
)
def test_a_game_file(folder, data, sample):
    source = ROOT / sample
    if not (copy := folder / source.stem).exists():
        shutil.copytree(source.parent, copy)
    path = altered_toml(data, copy / source.name, copy / "mine.toml")
    with refusals_name(path):
        registry.find(str(path))


@seeded
@given(st.data())
def test_a_sweep_file(folder, data):
    path = altered_toml(data, ROOT / "examples" / "cartpole_sweep.toml", folder / "sweep.toml")
    with contextlib.suppress(UserError):
        read_plan(resolve(COMMANDS["sweep"], flags.from_arguments(["--file", str(path)])), [])


@seeded
@given(
    st.data(),
    st.sampled_from([(".txt", b"Bend:\n>..\n##.\nG..\n\n^G\n"), (".json", b'{"Bend": [">.", "#G"]}')]),
)
def test_a_maze_file(folder, data, sample):
    suffix, content = sample
    (path := folder / f"mazes{suffix}").write_bytes(damaged(data, content))
    with refusals_name(path):
        for level in read_mazes(path).values():
            assert not level[0][tuple(level[1])]  # The goal is in no wall.


@seeded
@given(st.data(), st.sampled_from([".png", ".npy"]))
def test_a_terra_map(folder, data, suffix):
    target, file = np.pad(-np.ones((4, 4), np.int8), 14), io.BytesIO()
    if suffix == ".npy":
        np.save(file, target)
    else:
        Image.fromarray(np.where(target[..., None], (255, 0, 0), 255).astype(np.uint8)).save(file, "PNG")
    (path := folder / f"site{suffix}").write_bytes(damaged(data, file.getvalue()))
    with refusals_name(path):
        assert set(np.unique(read_map_file(path, 32).target)) <= {-1, 0, 1}


@seeded
@given(st.data())
def test_terra_metadata(folder, data):
    target = np.pad(-np.ones((4, 4), np.int8), 14)
    datasets.write_level(folder / "level", [datasets.as_map(target, target > 0, target == 0)])
    (path := folder / "level" / "metadata" / "trench_1.json").parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(altered(data, {"axes_ABC": [{"A": 0, "B": -19, "C": 400}]})))
    with refusals_name(path):
        assert np.isfinite(datasets.read_numbered_map(folder / "level" / "images" / "img_1.npy").axes).all()


@settings(seeded, max_examples=600)
@given(st.data())
def test_a_checkpoint_is_read_whole_or_not_at_all(folder, data):
    header = {"steps": 1, "settings": {"game": "maze"}, "specs": {}}
    parts = {"weights": {"a": np.arange(3.0), "b": np.ones(2)}, "optimizer": {"0": np.zeros(2)}}
    (path := folder / "checkpoint.npz").write_bytes(
        damaged(data, checkpoints.to_bytes(checkpoints.Checkpoint(header, parts)))
    )
    with refusals_name(path):
        found = checkpoints.read(path)
        assert header.items() <= found.header.items()
        np.testing.assert_equal(found.parts, parts)
