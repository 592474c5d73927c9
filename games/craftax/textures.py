"""Craftax's pixel renderer, with its textures cached outside the package.

Left alone, the package builds three sizes at once and pickles them into its own folder without a
lock, which fails in a read-only install and can be torn by a second process.
"""

import contextlib
import sys
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import filelock
import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.craftax.editions import Edition
from playloop.plugins.cache import cache_folder
from playloop.plugins.contract import Array, Arrays, State

_LOCK_SECONDS = 120


def pixel_renderer(edition: Edition, tile_size: int) -> Callable[[State], Array]:
    """The package's own function from a state to RGB floats in [0, 255]."""

    def build() -> Arrays:
        print("Preparing Craftax's textures. They are kept for next time.", file=sys.stderr)
        return edition.constants.load_all_textures_given_size(tile_size)

    name = f"{edition.package}-{version('craftax')}-{tile_size}.npz"
    with jax.ensure_compile_time_eval():
        arrays = cached(cache_folder() / "textures" / name, build)
        textures = {name: jnp.asarray(array) for name, array in arrays.items()}
    with mock.patch.object(edition.renderer, "load_all_textures", lambda: {tile_size: textures}):
        return edition.renderer.make_craftax_pixel_renderer(tile_size)


def cached(path: Path, build: Callable[[], Arrays]) -> Arrays:
    """The arrays in `path`, built by only one process. A cache that cannot be used costs only time."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Includes the lock's timeout.
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock"), timeout=_LOCK_SECONDS))
        unreadable = (OSError, ValueError, EOFError, zipfile.BadZipFile)
        with contextlib.suppress(*unreadable), path.open("rb") as file:
            return dict(np.load(file))
        arrays = build()
        with contextlib.suppress(OSError):
            np.savez_compressed(path, **arrays)  # A torn file fails its checksums, and is built again.
        return arrays
