import subprocess
import sys

CHILD = """
import os, stat
from playloop.system.stdin import take_standard_input
pipe = take_standard_input()
print(stat.S_ISFIFO(os.fstat(0).st_mode), os.read(0, 9), os.read(pipe, 9))
"""


def test_libraries_that_inspect_standard_input_no_longer_meet_the_parents_pipe():
    done = subprocess.run(
        [sys.executable, "-c", CHILD], input="order", capture_output=True, text=True, timeout=60
    )
    assert done.stdout == "False b'' b'order'\n"
