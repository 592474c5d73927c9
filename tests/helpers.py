"""Run commands as a user would, in this process or in a new one."""

import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from playloop import cli
from playloop.runs.run_folder import RunFolder

ROOT = Path(__file__).parents[1]
TOYS = ROOT / "tests" / "toys.py"
RECORDINGS = Path(os.environ.get("PLAYLOOP_RECORDINGS") or ROOT / "tests" / "recordings")
# Spares a test the timing of the network and the clip of play.
QUICK = {"precision": "float32", "xla": "off", "clip_minutes": 0}


def arguments(*words, **flags):
    return [*map(str, words), *(f"--{name}={value}" for name, value in flags.items())]


def call(*words, **flags):
    """The exit code, standard output and standard error of a command."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = cli.main(arguments(*words, **flags))
    assert "Unforeseen failure" not in err.getvalue(), err.getvalue()
    return code, out.getvalue(), err.getvalue()


def run(*words, **flags):
    """The --json result of a command that must succeed."""
    code, out, err = call(*words, "--json", **flags)
    assert code == 0, err
    return json.loads(out.splitlines()[-1])


def train(output_dir, **flags):
    return run(output_dir=output_dir, **QUICK | flags)


def refusal(*words, **flags):
    """The message of a command that must be refused."""
    code, _, err = call(*words, **flags)
    assert code == 2, err
    return err.splitlines()[-1]


def spawn(*words, **flags):
    command = [sys.executable, str(ROOT / "run_agent.py"), *arguments(*words, **flags)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def saved(output_dir, name):
    """A run's latest checkpoint."""
    return RunFolder(Path(output_dir, "models", name)).load()


def assert_same_arrays(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def assert_same_training(first, second):
    """Equal but for rounding: on a busy CPU, TensorFlow does not always add a sum's terms in one order."""
    assert first.keys() == second.keys()
    for name, array in first.items():
        if array.dtype.kind == "f":
            scale = np.abs(array).max(initial=0, where=np.isfinite(array))
            np.testing.assert_allclose(array, second[name], 0, 1e-4 * scale, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(array, second[name], err_msg=name, strict=True)


def charts(output_dir, name):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(Path(output_dir, "summaries", name))).Reload()
