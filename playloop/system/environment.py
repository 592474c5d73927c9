"""Prepare the process: the libraries' settings, quiet imports, and messages for people."""

import contextlib
import gc
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from playloop.plugins.cache import compiled_folder
from playloop.plugins.capacity import require_room_for_tensorflow

owns_process = False  # Whether this process is a command of Playloop's, and not a user's program.
# Keras imports these where they are installed, for its galleries of pictures and its audio datasets.
_UNUSED_BY_KERAS = ("matplotlib", "scipy.signal")


def prepare() -> None:
    """Set what JAX and TensorFlow read when they are imported. The user's own values win."""
    defaults = {
        "TF_CPP_MIN_LOG_LEVEL": "3",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
        # Reuse freed memory. Fresh pages for each rollout's large arrays can cost a tenth of the time.
        "TF_CPU_ALLOCATOR_USE_BFC": "true",
        "TF_CPU_BFC_MEM_LIMIT_IN_MB": str(2**24),  # Or that allocator would stop at 64 GB.
        # Sum running totals in blocks of 4, not 16. `jax.random.choice` makes one over a whole map.
        "XLA_FLAGS": "--xla_reduce_window_rewrite_base_length=4",
        # Two libraries share any GPU, so each must take memory only as it needs it.
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        # JAX itself only starts games and plays them for evaluation. TensorFlow runs their steps in training.
        "JAX_PLATFORMS": "cpu",
        # JAX writes its callers' files and lines into a program, so another caller would miss TensorFlow's cache.
        "JAX_TRACEBACK_IN_LOCATIONS_LIMIT": "0",
    }
    if folder := compiled_folder():
        defaults["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        defaults["TF_XLA_FLAGS"] = f'--tf_xla_persistent_cache_directory="{folder.as_posix()}"'
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    os.environ["KERAS_BACKEND"] = "tensorflow"
    logger = logging.getLogger("playloop")
    logger.handlers, logger.propagate = [_SayHandler()], False


class _SayHandler(logging.Handler):
    """Shows the warnings of games and bridges, on whichever stream is standard error at the time."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def load_tensorflow() -> None:
    """Import TensorFlow and Keras without the lines that they print before their log level applies."""
    if "keras" not in sys.modules:
        require_room_for_tensorflow()
        with quiet_native_logs(), _lean_imports() if owns_process else contextlib.nullcontext():
            import keras  # noqa: F401
            import tensorflow as tf

            tf.config.list_physical_devices()
            tf.get_logger().setLevel("ERROR")


@contextlib.contextmanager
def _lean_imports() -> Iterator[None]:
    """Save seconds: hide what Keras does not need, and keep the garbage collector from searching new modules."""
    hidden: dict[str, Any] = {name: None for name in _UNUSED_BY_KERAS if name not in sys.modules}
    sys.modules.update(hidden)  # Importing a module that is None there raises ImportError.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]


@contextlib.contextmanager
def quiet_native_logs() -> Iterator[None]:
    """Hold back what compiled code writes to standard error, unless it ends in a failure."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)


def say(message: str) -> None:
    """Tell the user something. Standard output is kept for results."""
    with contextlib.suppress(OSError, ValueError):  # Work goes on when nobody is reading.
        print(message, file=sys.stderr, flush=True)
