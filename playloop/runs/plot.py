"""The plot command: learning curves, with a median and a band over seeds, and a panel for each game."""

import glob
import json
import math
import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from playloop.config.resolution import Config
from playloop.config.settings import PlotSettings
from playloop.plugins.errors import UserError
from playloop.runs import curve, lookup
from playloop.runs.listing import Summary, as_words, differing_settings
from playloop.runs.run_folder import RunFolder
from playloop.system.environment import say
from playloop.system.files import prepare_output, replacing

_FORMATS = (".png", ".svg", ".pdf")
_SEED_SUFFIX = re.compile(r"-seed\d+$")
_MOST_POINTS = 100
_NOTABLY_SHORTER = 0.9
_X_LABELS = {"steps": "Steps", "episodes": "Episodes", "seconds": "Seconds, compilation included"}


@dataclass(frozen=True)
class Run:
    """A run with its curve."""

    summary: Summary
    points: list[curve.Point]

    @property
    def source_of_scores(self) -> str:
        """The backend and the clock, since scores from different ones cannot be compared."""
        stored = [f"{word} {name}" for name, word in self.summary.conditions.items()]
        conditions = dict.fromkeys(point.conditions for point in self.points if point.conditions) or stored
        return ", ".join([f"{self.summary.settings['backend']} backend", *conditions])


def plot(config: Config) -> dict[str, Any]:
    settings = config.section(PlotSettings)
    if not settings.runs:
        raise UserError("Name the runs to draw: playloop plot RUN... -o FILE. `playloop runs` lists them.")
    path = Path(settings.out_path or config.output_dir / "curves.png")
    if path.suffix.lower() not in _FORMATS:
        raise UserError(f"{path} must end with {' or '.join(_FORMATS)}.")
    folders = {run.path.resolve(): run for name in settings.runs for run in _find(name, config.models_folder)}
    runs = [run for folder in folders.values() if (run := _read(folder, config, settings))]
    if not runs:
        raise UserError("None of those runs has a score to draw.")
    prepare_output(path)

    panels: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        panels[run.summary.played].append(run)
    curves = [one for game, own in panels.items() for one in _curves(game, own, settings.x_axis)]
    _draw(curves, {game: _title(own) for game, own in panels.items()}, settings.x_axis, path)
    print(f"Wrote {path}")
    return {"path": str(path), "curves": curves}


def _find(name: str, models: Path) -> list[RunFolder]:
    """A run by its name or folder, all the seeds that --seeds made under a name, or the runs that fit a pattern."""
    for path in (models / name, Path(name)):
        if RunFolder(path).exists:
            return [RunFolder(path)]
    if not Path(name).is_absolute() and name.strip("."):
        for pattern in (f"{glob.escape(name)}-seed[0-9]*", name.replace("**", "*")):
            if found := [run for run in map(RunFolder, sorted(models.glob(pattern))) if run.exists]:
                return found
    raise lookup.no_such_run(name, models)


def _read(folder: RunFolder, config: Config, settings: PlotSettings) -> Run | None:
    summary = Summary.read(folder)
    is_local = settings.summary_path or folder.path.parent.resolve() == config.models_folder.resolve()
    summaries = config.summaries_folder if is_local else folder.path.resolve().parent.parent / "summaries"
    if points := curve.read(folder, summaries / folder.name, str(summary.settings["backend"])):
        return Run(summary, points)
    reason = (
        "it has finished no episode"
        if folder.curve_file.exists()
        else f"it has no curve.csv, and {summaries / folder.name} holds no scores. Check --summary_path"
    )
    say(f"Leaving out {folder.name}: {reason}.")
    return None


def _curves(game: str, runs: list[Run], x_axis: str) -> list[dict[str, Any]]:
    """One curve for each set of runs that differ only in their seed."""
    groups: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        settings = run.summary.settings
        key = json.dumps([settings | {"seed": None}, run.source_of_scores], sort_keys=True)
        # A run that repeats a seed is not one more sample. It goes with the seeds of its own name, if any.
        is_repeat = any(other.summary.settings.get("seed") == settings.get("seed") for other in groups[key])
        groups[key + _SEED_SUFFIX.sub("", str(run.summary.folder.path)) * is_repeat].append(run)
    differences = differing_settings([group[0].summary for group in groups.values()])
    return [
        {"game": game, "label": _label(group, differing), "runs": [run.summary.folder.name for run in group]}
        | _quartiles(group, x_axis)
        for group, differing in zip(groups.values(), differences, strict=True)
    ]


def _label(group: list[Run], differing: dict[str, Any]) -> str:
    names = ", ".join(dict.fromkeys(run.summary.folder.name for run in group))
    if len(group) > 1:
        names = ", ".join(dict.fromkeys(_SEED_SUFFIX.sub("", run.summary.folder.name) for run in group))
    facts = [Path(str(group[0].summary.settings["agent_mode"])).name, group[0].source_of_scores]
    facts += [f"{len(group)} seeds"] * (len(group) > 1)
    differing = {name: value for name, value in differing.items() if name != "seed"}
    facts += [as_words(differing)] * (0 < len(differing) <= 2)  # More would crowd the legend.
    return f"{textwrap.shorten(names, 160, placeholder=' ...')} ({'; '.join(facts)})"


def _quartiles(group: list[Run], x_axis: str) -> dict[str, list[float]]:
    """Over the span that every seed covers, so that seeds which stopped early do not bend the median."""
    smoothed = [smooth(run.points, x_axis) for run in group]
    x = smoothed[0][0]
    if len(group) > 1:
        first, last = max(own[0] for own, _ in smoothed), min(own[-1] for own, _ in smoothed)
        x = np.linspace(min(first, last), last, _MOST_POINTS)
        if last < _NOTABLY_SHORTER * max(own[-1] for own, _ in smoothed):
            shortest = min(group, key=lambda run: getattr(run.points[-1], x_axis)).summary.folder.name
            say(f"{shortest} ends at {last:,.0f} {x_axis}, so the median of its seeds ends there too.")
    lower, median, upper = np.quantile([np.interp(x, *own) for own in smoothed], [0.25, 0.5, 0.75], axis=0)
    lines = {"x": x, "median": median, "lower_quartile": lower, "upper_quartile": upper}
    return {name: line.tolist() for name, line in lines.items()}


def smooth(points: list[curve.Point], x_axis: str) -> tuple[np.ndarray, np.ndarray]:
    """Split the run into equal spans. Returns where each one ends, and the mean score of its episodes."""
    x, scores, totals = np.array(
        [(getattr(point, x_axis), point.score, point.episodes) for point in points]
    ).T
    episodes = np.maximum(np.diff(totals, prepend=0), 1)
    spans = np.ceil(x / (x.max() or 1) * _MOST_POINTS)
    starts = np.flatnonzero(np.diff(spans, prepend=-1))
    means = np.add.reduceat(scores * episodes, starts) / np.add.reduceat(episodes, starts)
    return np.maximum.reduceat(x, starts), means


def _title(runs: list[Run]) -> str:
    titles = dict.fromkeys(title for run in runs if (title := run.summary.folder.title()))
    same_backend = len({str(run.summary.settings["backend"]) for run in runs}) == 1
    return next(iter(titles)) if len(titles) == 1 and same_backend else runs[0].summary.played


def _draw(curves: list[dict[str, Any]], titles: dict[str, str], x_axis: str, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.rcsetup import cycler
    from matplotlib.ticker import EngFormatter

    columns = min(len(titles), 2)
    rows = math.ceil(len(titles) / columns)
    legend_lines = max(
        sum(1 + len(one["label"]) // 90 for one in curves if one["game"] == game) for game in titles
    )
    dashes = cycler(linestyle=["-", "--", ":"]) * matplotlib.rcParams["axes.prop_cycle"]
    # A dollar sign in a run's name is text, not mathematics.
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none", "axes.prop_cycle": dashes}):
        figure = Figure(figsize=(7.5 * columns, (4.2 + 0.2 * legend_lines) * rows), layout="constrained")
        for place, (game, title) in enumerate(titles.items(), start=1):
            axes, own = (
                figure.add_subplot(rows, columns, place),
                [one for one in curves if one["game"] == game],
            )
            lines = []
            for one in own:
                lines += axes.plot(one["x"], one["median"], marker="o" if len(set(one["x"])) == 1 else None)
                band = one["lower_quartile"], one["upper_quartile"]
                axes.fill_between(one["x"], *band, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
            has_seeds = any(len(one["runs"]) > 1 for one in own)
            score = "Score in training" + "\n(median and quartiles over seeds)" * has_seeds
            axes.set(title=textwrap.fill(title, 70), xlabel=_X_LABELS[x_axis], ylabel=score, xlim=(0, None))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.grid(alpha=0.3)
            labels = [textwrap.fill(one["label"], 90) for one in own]
            axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(0, -0.15), frameon=False, fontsize=9)
        with replacing(path) as partial:
            figure.savefig(partial, format=path.suffix[1:].lower(), dpi=120)
