"""Start a process that cannot outlive the run, however the run ends."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_CLOSE_SECONDS = 10.0


class Guarded:
    """A process under a guardian, with a scratch folder that holds its output."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="playloop-"))
        self._guardian: subprocess.Popen | None = None

    def run(
        self, command: Sequence[str], environment: dict[str, str] | None = None, folder: Path | None = None
    ) -> None:
        # The guardian keeps our own variables: with the game's HOME or PYTHONPATH it might not start.
        if environment is not None:
            (self.folder / "environment").write_text(json.dumps(environment))
        guardian = Path(__file__).with_name("guardian.py")
        with (self.folder / "output").open("wb") as output:
            self._guardian = subprocess.Popen(
                # -P keeps this package's modules from shadowing the standard library's.
                [sys.executable, "-P", str(guardian), str(self.folder), *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=folder,
                # Ctrl-C must reach the trainer alone, which then releases the keys and closes the game.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    def output(self) -> str:
        """The end of what the process has printed."""
        with suppress(OSError), (self.folder / "output").open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 1000))
            return file.read().decode(errors="replace")
        return ""

    def last_lines(self) -> str:
        return " | ".join(self.output().strip().splitlines()[-3:])

    def exit_code(self) -> int | None:
        """None while the process runs, and minus the signal's number if one ended it."""
        try:
            return int((self.folder / "status").read_text())
        except (OSError, ValueError):
            return None

    def failure(self) -> str | None:
        """How the process failed, if it has. A launcher that exits with 0 may have left the game running."""
        if not (code := self.exit_code()):
            return None
        how = (
            f"exited with code {code}"
            if code > 0
            else f"was ended by signal {-code} ({signal.strsignal(-code)})"
        )
        last_lines = self.last_lines()
        return f"{how}, after printing: {last_lines}" if last_lines else how

    @property
    def has_ended(self) -> bool:
        """Whether the process and its children are gone, so that `close` would not wait."""
        return self._guardian is None or self._guardian.poll() is not None

    def end(self) -> None:
        """Have the process ended, without waiting. Any thread may call this."""
        if self._guardian and self._guardian.stdin:
            self._guardian.stdin.close()

    def close(self) -> None:
        self.end()
        if self._guardian:
            with suppress(subprocess.TimeoutExpired):
                self._guardian.wait(_CLOSE_SECONDS)
        shutil.rmtree(self.folder, ignore_errors=True)
