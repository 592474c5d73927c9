"""A run that an earlier version wrote must work in every later one. Never write the stored files anew."""

import io
import json
import pickle
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT, call, refusal, run, saved

import playloop
from playloop.runs import checkpoints
from playloop.runs.run_folder import RunFolder

EARLIER, LATEST = 20_480, 30_720


@pytest.fixture
def stored(tmp_path):
    """A copy of a recurrent PPO run on a short T-maze, given an earlier checkpoint to fall back to."""
    folder = RunFolder(shutil.copytree(ROOT / "tests/stored_runs/format_1", tmp_path / "models" / "old"))
    latest = folder.load()
    folder.save(replace(latest, header=latest.header | {"steps": EARLIER}), keep=2)
    return folder


def test_a_run_of_format_1_is_evaluated_and_continued(stored, tmp_path):
    flags = {"output_dir": tmp_path, "model_name": "old"}
    before = stored.load()
    played = run("eval", episodes=32, **flags)
    assert played["mean_score"] > 3  # Guessing earns under 1.5.
    assert (played["player"], played["deterministic"]) == ("old after 30,720 steps, sampled actions", False)

    code, out, err = call(
        "--json", if_output_exists="continue", total_steps=LATEST + 512, clip_minutes=0, **flags
    )
    assert code == 0, err
    promised = json.loads((ROOT / "tests" / "public.json").read_text())["json"]
    assert set(promised["eval"].split()) <= played.keys()
    assert set(promised["train"].split()) <= json.loads(out.splitlines()[-1]).keys()
    assert f"Continuing from {LATEST:,} steps." in err
    after = saved(tmp_path, "old")
    assert after.header["steps"] == LATEST + 512
    assert after.header["updates"] == before.header["updates"] + 2
    assert after.header["mean_score"] > 3
    assert any(
        (array != before.parts["weights"][name]).any() for name, array in after.parts["weights"].items()
    )


@pytest.mark.slow
def test_weights_with_the_centred_network_still_win():
    played = run("eval", model_name=ROOT / "tests/stored_runs/centred_1/Monstro.npz", episodes=8)
    assert played["metrics"]["win_rate"] >= 0.75


@pytest.mark.parametrize("name", ["ppo", "dqn", "clone"])
def test_a_run_of_0_2_0_acts_as_it_did_and_continues(tmp_path, name):
    """Between them: continuous actions, normalisers, memory, a replay, a recording and a saved agent."""
    copy = shutil.copytree(ROOT / "tests/stored_runs/0.2.0", tmp_path / "models")
    then = json.loads((copy / "actions.json").read_text())[name]
    for path in (copy / name, *copy.glob(f"{name}.npz")):
        actions, _ = playloop.load(path).predict(np.float32(then["observations"]), deterministic=True)
        np.testing.assert_allclose(actions, then["actions"], atol=1e-4)

    before = saved(tmp_path, name)
    flags = {"demonstrations": copy / "recording"} if name == "clone" else {}
    flags |= {"if_output_exists": "continue", "total_steps": before.header["steps"] + 1}
    code, _, err = call(output_dir=tmp_path, model_name=name, **flags)
    assert code == 0 and f"Continuing from {before.header['steps']:,} steps" in err, err
    after = saved(tmp_path, name)
    assert after.header["steps"] > before.header["steps"] and after.parts.keys() == before.parts.keys()


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def claiming(shape):
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    return file.getvalue() + bytes(16)


def zip_again(path, edit):
    """`edit` may change the header, and the other files by name."""
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist() if name.endswith(".npy")}
    header = json.loads(np.load(io.BytesIO(files.pop("header.npy"))).tobytes())
    edit(header, files)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir("weights")
        archive.writestr("header.npy", as_npy(np.frombuffer(json.dumps(header).encode(), np.uint8)))
        for name, content in files.items():
            archive.writestr(name, content)


def assert_gives_way(stored, capsys, edit, kind="checkpoint"):
    path = stored.path / f"{kind}-{LATEST:012d}.npz"
    original = path.read_bytes()
    zip_again(path, edit)
    assert stored.load().header["steps"] == EARLIER
    assert f"{path.name} is damaged" in capsys.readouterr().err
    path.write_bytes(original)


@pytest.mark.parametrize("key", ["format", "steps", "settings", "specs", "updates", "best_score", "compute"])
def test_a_header_with_a_key_missing_or_of_another_type_is_damaged(stored, capsys, key):
    assert_gives_way(stored, capsys, lambda header, _: header.pop(key))
    for value in ("1", [1]):
        assert_gives_way(stored, capsys, lambda header, _, value=value: header.update({key: value}))


@pytest.mark.parametrize("kind", ["checkpoint", "state"])
def test_an_array_that_is_missing_or_replaced_is_damaged(stored, capsys, kind):
    assert_gives_way(stored, capsys, lambda _, files: files.popitem(), kind)
    for content in (b"text", as_npy(np.zeros((7, 7))), claiming((2**40,)), claiming((2**70, 0))):
        assert_gives_way(stored, capsys, lambda _, files, new=content: files.update({max(files): new}), kind)


@pytest.mark.parametrize("name", ["best.npz", f"state-{LATEST:012d}.npz"])
def test_another_of_the_runs_files_is_no_checkpoint(stored, name):
    shutil.copy(stored.path / name, stored.path / f"checkpoint-{LATEST:012d}.npz")
    assert stored.load().header["steps"] == EARLIER


def test_a_pickled_array_is_never_unpickled(stored, capsys, tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    # Padded to the size that its shape claims, so that only the ban on pickle stands in its way.
    content = pickle.dumps(Touches()).ljust(8 * 512, b".")
    layout = {"descr": "|O", "fortran_order": False, "shape": (512,)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), layout)
    assert_gives_way(stored, capsys, lambda _, files: files.update({max(files): file.getvalue() + content}))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [None, b"", b"{", b"[]", b"\xff\xfe{", b'{"format": 1}'])
def test_lost_settings_are_taken_from_a_checkpoint(stored, capsys, content):
    whole, path = stored.settings(), stored.path / "run.json"
    path.unlink() if content is None else path.write_bytes(content)
    assert stored.settings() == whole
    assert "run.json is missing or damaged" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["game", "map_name", "backend", "preset", "agent_mode", "memory_size"])
def test_a_saved_setting_of_another_type_is_named(stored, tmp_path, name):
    description = json.loads((stored.path / "run.json").read_text())
    description["settings"][name] = [5]
    (stored.path / "run.json").write_text(json.dumps(description))
    assert f"old: the saved setting {name} must be" in refusal("eval", output_dir=tmp_path)


def test_a_file_that_is_only_zipped_again_or_lists_no_arrays_is_read(stored):
    whole = stored.load()
    for edit in (lambda *_: None, lambda header, _: header.pop("arrays")):
        zip_again(stored.path / f"checkpoint-{LATEST:012d}.npz", edit)
        assert stored.load().header == whole.header
        np.testing.assert_equal(stored.load().parts, whole.parts)


def test_a_damaged_checkpoint_hides_no_other_evaluation(stored):
    zip_again(
        stored.path / f"checkpoint-{LATEST:012d}.npz", lambda header, _: header.update(evaluation_index=2)
    )
    (stored.path / f"checkpoint-{EARLIER:012d}.npz").write_text("half")
    assert stored.saved_at_evaluation(2) == str(LATEST)


def test_every_shipped_agent_is_read_whole():
    paths = list(ROOT.glob("games/*/pretrained/*.npz"))
    assert paths
    assert all(checkpoints.read(path).parts["weights"] for path in paths)
