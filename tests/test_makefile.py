"""`make run` checks the system before it installs anything."""

import subprocess
import sys

import pytest
from helpers import ROOT
from screen.helpers import needs_programs

# A Python that claims another version and system, and stops make when it is asked for an environment.
PRETENDER = """#!{python}
import platform, sys
sys.version_info, sys.platform = {version}, {system!r}
platform.machine, platform.mac_ver = lambda: "arm64", lambda: ({macos!r},)
exec(sys.argv[2]) if sys.argv[1] == "-c" else sys.exit("It would install.")
"""


@pytest.mark.parametrize(
    ("version", "macos", "message"),
    [
        ((3, 10, 9), None, "3.12 or 3.13, not 3.10"),
        ((3, 11, 0), None, "It would install"),
        ((3, 13, 5), None, "It would install"),
        ((3, 14, 0), None, "3.12 or 3.13, not 3.14"),
        ((3, 12, 0), "14.7", "macOS 15 or newer"),
        ((3, 12, 0), "26.0.1", "It would install"),
    ],
)
def test_only_a_system_with_wheels_gets_as_far_as_installing(tmp_path, version, macos, message):
    needs_programs("make")
    system, python = "darwin" if macos else "linux", tmp_path / "python"
    python.write_text(PRETENDER.format(python=sys.executable, version=version, system=system, macos=macos))
    python.chmod(0o755)
    command = ["make", "run", f"PYTHON={python}", f"VENV={tmp_path / 'venv'}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0 and message in done.stderr
