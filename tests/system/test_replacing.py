"""Files are replaced whole, although the disk is full or another program holds them."""

import os
from pathlib import Path

import numpy as np
import pytest

from playloop.games.terra import maps_command
from playloop.games.terra.settings import MapsSettings
from playloop.play import video
from playloop.plugins import moving
from playloop.plugins.errors import RunError
from playloop.system import files


@pytest.fixture
def held(tmp_path, monkeypatch):
    """A file that Windows would refuse to replace, for as many tries as the list has items."""
    (path := tmp_path / "best.npz").write_text("old")
    refusals = []

    def replace(source, target):
        if refusals:
            error = PermissionError(13, "The file is being used by another process")
            error.winerror = refusals.pop()
            raise error
        os.replace(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    return path, refusals


def test_a_file_that_is_briefly_in_use_is_replaced(held):
    path, refusals = held
    refusals += [32, 5]
    with files.replacing(path) as partial:
        partial.write_text("new")
    assert path.read_text() == "new"


def test_a_file_that_is_briefly_in_use_is_deleted(held, tmp_path, monkeypatch):
    path, refusals = held
    refusals += [32, 5]
    monkeypatch.setattr(Path, "unlink", lambda file, **_: file.replace(tmp_path / "bin"))
    moving.delete(path)
    assert not path.exists()


def test_a_terra_dataset_that_is_being_scanned_is_moved_into_place(held, tmp_path):
    _, refusals = held
    refusals += [32, 5]
    result = maps_command.run(MapsSettings(map_name="trenches_easy", dataset_size=1), tmp_path)
    (level,) = result["levels"]
    assert not refusals and any(Path(result["dataset"], level).iterdir())


def test_a_file_that_stays_in_use_is_kept(held, monkeypatch):
    path, refusals = held
    refusals += [32] * 1000
    monkeypatch.setattr(moving, "_IN_USE_SECONDS", 0.1)
    with pytest.raises(RunError, match="used by another process"), files.replacing(path) as partial:
        partial.write_text("new")
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="There is no device that is always full")
@pytest.mark.parametrize("suffix", video.WRITERS)
def test_a_full_disk_under_a_video_gives_one_message(tmp_path, capfd, suffix):
    frames = np.random.default_rng(0).integers(0, 255, (20, 128, 128, 3), np.uint8)
    with pytest.raises(RunError, match="No space left"), files.replacing(tmp_path / f"a{suffix}") as partial:
        partial.symlink_to("/dev/full")
        video.WRITERS[suffix](partial, frames, 10)
    assert capfd.readouterr().err == "" and not list(tmp_path.iterdir())
