"""A run's learning curve: curve.csv, or for a run that has none, the scores in its TensorBoard charts."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, get_type_hints

from playloop.plugins.errors import RunError, UserError
from playloop.plugins.moving import move
from playloop.runs.run_folder import RunFolder, chart_files
from playloop.system.environment import quiet_native_logs, say
from playloop.system.files import replacing


class Point(NamedTuple):
    """The run's totals after a rollout, and the means of the episodes that ended since the point before."""

    steps: int
    episodes: int
    seconds: float
    score: float
    length: float
    conditions: str  # Such as "stepped clock". Most games have none.
    backend: str


def read(run: RunFolder, charts_folder: Path, backend: str) -> list[Point]:
    return (
        _read_file(run.curve_file, backend)
        if run.curve_file.exists()
        else _read_charts(charts_folder, backend)
    )


def rewind(run: RunFolder, charts_folder: Path, backend: str, steps: int) -> list[Point]:
    """Make the file end at `steps`, and return its points. A killed run leaves rows beyond its last checkpoint."""
    try:
        points = read(run, charts_folder, backend) if steps else []
    except UserError as error:
        say(f"{error} Setting it aside, and taking the curve from the charts.")
        move(run.curve_file, run.curve_file.with_suffix(".csv.damaged"))
        points = _read_charts(charts_folder, backend)
    points = [point for point in points if point.steps <= steps]
    with replacing(run.curve_file) as partial:
        _write(partial, "w", [Point._fields, *map(_row, points)])
    return points


def append(run: RunFolder, point: Point) -> None:
    try:
        _write(run.curve_file, "a", [_row(point)])
    except OSError as error:
        raise RunError(f"Could not write {run.curve_file}: {error.strerror}.") from None


def _row(point: Point) -> tuple[object, ...]:
    seconds, score, length = f"{point.seconds:.2f}", f"{point.score:.8g}", f"{point.length:.8g}"
    return point.steps, point.episodes, seconds, score, length, point.conditions, point.backend


def _write(path: Path, mode: str, rows: Iterable[Iterable[object]]) -> None:
    with path.open(mode, encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _read_file(path: Path, backend: str) -> list[Point]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        rows = list(csv.DictReader(line for line in text.split("\n") if line.strip(", \t")))
        if rows and rows[-1]["backend"] != backend and not text.endswith("\n"):
            rows.pop()  # A kill cut it short.
        kinds = get_type_hints(Point)
        points = [Point(**{name: kind(row[name]) for name, kind in kinds.items()}) for row in rows]
    except (ValueError, KeyError, TypeError, csv.Error):
        raise UserError(
            f"{path} is not as Playloop wrote it: UTF-8 rows of numbers under {','.join(Point._fields)}."
        ) from None
    return sorted(points)


def _read_charts(folder: Path, backend: str) -> list[Point]:
    if not chart_files(folder):
        return []
    with quiet_native_logs():
        from tensorboard.backend.event_processing.event_accumulator import SCALARS, EventAccumulator

        charts = EventAccumulator(str(folder), {SCALARS: 0}).Reload()
    if f"score/{backend}" not in charts.Tags()["scalars"]:
        return []
    scores, lengths, episodes = (
        {event.step: event for event in charts.Scalars(tag)}
        for tag in (f"score/{backend}", "episode/length", "count/episodes")
    )
    began = charts.FirstEventTimestamp()
    return [
        Point(
            steps,
            int(episodes[steps].value),
            event.wall_time - began,
            event.value,
            lengths[steps].value,
            "",
            backend,
        )
        for steps, event in sorted(scores.items())
    ]
