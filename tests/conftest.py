import os
import sys
from pathlib import Path

from playloop import environment

# Keep the user's own cache out of it. Compiled programs are still reused from one test to the next.
os.environ.setdefault("PLAYLOOP_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "playloop"))
os.environ.pop("PLAYLOOP_RTMP_URL", None)  # No test may go live on a developer's channel.
environment.prepare()


def pytest_collection_finish():
    """Tests of replicas need two logical CPUs, which must exist before TensorFlow first runs."""
    if "tensorflow" in sys.modules:
        from playloop.devices import split_cpu

        split_cpu(2)
