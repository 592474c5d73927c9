"""Shared by every test that opens a window."""

import os
import shutil

import pytest


def needs_programs(*names):
    """Skip without these programs, except in CI, where the window tests must run."""
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/games"])
    missing = [name for name in names if not shutil.which(name, path=path)]
    if missing:
        reason = f"needs {' and '.join(missing)}: apt install {' '.join(missing).lower()}"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
