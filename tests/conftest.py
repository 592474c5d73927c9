import importlib
import os
import sys
from pathlib import Path

import pytest

from playloop.system import environment

# Keep the user's own cache out of it. Compiled programs are still reused from one test to the next.
os.environ.setdefault("PLAYLOOP_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "playloop"))
# No test may go live on a developer's channel, join their cluster or read their maps.
for variable in ("PLAYLOOP_RTMP_URL", "PLAYLOOP_TRACEBACK", "TF_CONFIG", "DATASET_PATH", "DATASET_SIZE"):
    os.environ.pop(variable, None)
environment.prepare()


def pytest_collection_finish():
    """Tests of replicas need two logical CPUs, which must exist before TensorFlow first runs."""
    if "tensorflow" in sys.modules:
        from playloop.compute.devices import split_cpu

        split_cpu(2)


@pytest.fixture
def forget(monkeypatch):
    """Have a module imported anew until the test ends. Importing also binds it in its package."""

    def forget(name):
        importlib.import_module(name)
        package, _, attribute = name.rpartition(".")
        monkeypatch.delitem(sys.modules, name)
        monkeypatch.delattr(sys.modules[package], attribute)

    return forget
