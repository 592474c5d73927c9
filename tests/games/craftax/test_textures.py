import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("craftax.craftax_env")

from playloop.games.craftax import textures


class Builder:
    calls = 0

    def __call__(self):
        self.calls += 1
        time.sleep(0.1)
        return {"grass": np.arange(3)}


def test_racing_users_build_the_textures_once(tmp_path):
    build = Builder()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: textures.cached(tmp_path / "new" / "a.npz", build), range(4)))
    assert build.calls == 1 and [result["grass"].tolist() for result in results] == [[0, 1, 2]] * 4


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_torn_cache_is_built_again(tmp_path, kept):
    path, build = tmp_path / "a.npz", Builder()
    textures.cached(path, build)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert [textures.cached(path, build)["grass"].tolist() for _ in range(2)] == [[0, 1, 2]] * 2
    assert build.calls == 2


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert textures.cached(tmp_path / "file" / "a.npz", Builder())["grass"].tolist() == [0, 1, 2]


@pytest.mark.slow
def test_drawing_shows_the_map_and_writes_nothing_into_the_package(
    make, crowded_state, monkeypatch, tmp_path
):
    monkeypatch.setenv("PLAYLOOP_CACHE_DIR", str(tmp_path))
    game = make("Craftax-Classic-Symbolic-v1")
    assets = Path(game.edition.constants.TEXTURE_CACHE_FILE).parent
    before = set(assets.iterdir())
    state = crowded_state(game.edition, 0).replace(light_level=np.float32(1), is_sleeping=np.False_)
    state.map[:, :32], state.map[:, 32:] = 3, 2  # Water to the left of the player, grass to the right.
    picture = game.draw(state)
    assert picture.shape == (432, 432, 3) and picture.dtype == np.uint8
    assert [picture[:336, side].mean((0, 1)).argmax() for side in (slice(192), slice(240, None))] == [2, 1]
    assert set(assets.iterdir()) == before and len(list(tmp_path.rglob("*.npz"))) == 1
