"""The command line: reading a command, its help, its messages and its exit code."""

from playloop.cli.program import main

__all__ = ["main"]
