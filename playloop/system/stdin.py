"""Standard input, for a child process that listens to its parent on a thread."""

import os


def take_standard_input() -> int:
    """Move standard input to a private descriptor, return that, and leave an empty input in its place.

    On Windows, loading NumPy or SciPy inspects standard input, and hangs while another thread is waiting
    to read it.
    """
    private, empty = os.dup(0), os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    return private
