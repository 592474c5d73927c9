"""Progress on standard error: a live bar in a terminal, and a line now and then in a log."""

import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from playloop.system.environment import say

_SECONDS_BETWEEN_LINES = 10.0


class ProgressBar:
    """Shows one line of progress for as long as its `with` block lasts."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._is_live = console.is_terminal  # Asked once, since a terminal that closes stops being one.
        columns = BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
        self._bar = Progress(
            *columns,
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not self._is_live,
            redirect_stdout=Console().is_terminal,  # Output that was sent to a file must stay there.
        )
        self._task = self._bar.add_task("starting", total=None)
        self._printed = time.monotonic()

    def __enter__(self) -> "ProgressBar":
        if self._is_live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            self._bar.stop()

    def show(self, text: str, share_done: float | None) -> None:
        self._bar.update(
            self._task, description=text, completed=share_done or 0, total=None if share_done is None else 1
        )
        if not self._is_live and time.monotonic() - self._printed > _SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            say(text)


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(min(max(seconds, 0), 1e9))))
