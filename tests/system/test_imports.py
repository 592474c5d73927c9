"""A command loads Keras without the libraries that it does not need, and a user's program with them."""

import subprocess
import sys

import pytest

LOAD = """
import gc, sys
from playloop.system import environment
environment.prepare()
environment.owns_process = {}
environment.load_tensorflow()
print("matplotlib" in sys.modules, "scipy.signal" in sys.modules, gc.isenabled())
import matplotlib, scipy.signal
"""


@pytest.mark.slow
@pytest.mark.parametrize(("is_command", "printed"), [(True, "False False True"), (False, "True True True")])
def test_what_a_command_hides_from_keras_can_still_be_imported(is_command, printed):
    command = [sys.executable, "-c", LOAD.format(is_command)]
    assert subprocess.check_output(command, text=True, timeout=300).strip() == printed
