"""A sweep's results as a table, a CSV file and TensorBoard's HParams."""

import csv
import math
import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.summary.writer.record_writer import RecordWriter

from playloop.config.flags import as_typed
from playloop.sweep import space as spaces
from playloop.sweep.plan import Plan
from playloop.sweep.study import Trial
from playloop.system.files import make_folder, replacing
from playloop.system.tables import print_table


def ranked(plan: Plan, trials: list[Trial]) -> list[Trial]:
    """The best first, and those without a result last."""
    sign = -1 if plan.settings.goal == "maximize" else 1
    return sorted(trials, key=lambda trial: math.inf if trial.mean is None else sign * trial.mean)


def print_results(plan: Plan, trials: list[Trial]) -> None:
    def cell(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, float) else as_typed(value)

    def result(trial: Trial) -> str:
        spread = "" if trial.deviation is None else f" ({trial.deviation:.3g})"
        return trial.state if trial.mean is None else f"{trial.mean:.6g}{spread}"

    heading = plan.settings.metric + " (deviation)" * (len(plan.seeds) > 1)
    print_table(
        ["trial", *plan.space, heading],
        (
            [str(trial.number), *(cell(trial.point[name]) for name in plan.space), result(trial)]
            for trial in ranked(plan, trials)
        ),
    )
    for trial in trials:
        if trial.error:
            print(f"Trial {trial.number} failed: {trial.error}")
    if places := dict.fromkeys(run["scored_on"] for trial in trials for run in trial.runs):
        episodes = plan.settings.episodes
        source = f"{episodes:,} evaluation episodes a run" if episodes else "the end of training"
        print(f"From {source}: {'; '.join(places)}.")
    print(f"The runs, their logs and results.csv are in {plan.folder}.")


def write_files(plan: Plan, trials: list[Trial]) -> None:
    """Bring the files up to the study, which a kill can leave ahead of them."""
    write_csv(plan, trials)
    for trial in trials:
        if trial.state != "unfinished" and not _hparams_file(plan, trial).exists():
            write_hparams(plan, trial)


def write_csv(plan: Plan, trials: list[Trial]) -> None:
    seeds, metric = plan.settings.seed_numbers, plan.settings.metric
    results = [metric, "deviation", *(f"seed_{seed}" for seed in seeds)]
    rows: list[list[Any]] = [["trial", "state", *plan.space, *results, "scored_on", "error"]]
    for trial in trials:
        by_seed = {run["seed"]: run["value"] for run in trial.runs}
        rows.append(
            [
                trial.number,
                trial.state,
                *(trial.point[name] for name in plan.space),
                trial.mean,
                trial.deviation,
                *map(by_seed.get, seeds),
                trial.runs[0]["scored_on"] if trial.runs else "",
                trial.error,
            ]
        )
    with (
        replacing(plan.folder / "results.csv") as partial,
        partial.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file).writerows(map(_inert, row) for row in rows)


def write_hparams(plan: Plan, trial: Trial) -> None:
    """One row of the dashboard."""
    tags = {f"sweep/{plan.settings.metric}": trial.mean}
    tags |= {"sweep/deviation": trial.deviation} if len(plan.seeds) > 1 else {}
    # A column has one type, so "none" among numbers makes them all text.
    textual = {
        name for name, ends in spaces.extremes(plan.space).items() if any(isinstance(x, str) for x in ends)
    }
    point = {name: as_typed(value) if name in textual else value for name, value in trial.point.items()}
    status = api_pb2.STATUS_FAILURE if trial.error else api_pb2.STATUS_SUCCESS
    end = plugin_data_pb2.HParamsPluginData(session_end_info={"status": status, "end_time_secs": time.time()})
    values = [Summary.Value(tag=tag, simple_value=value) for tag, value in tags.items() if value is not None]
    values.append(
        Summary.Value(
            tag=metadata.SESSION_END_INFO_TAG,
            metadata=metadata.create_summary_metadata(end),
            tensor=metadata.NULL_TENSOR,
        )
    )
    summaries = [hparams.hparams_pb(point, trial_id=trial.name), Summary(value=values)]
    make_folder(_hparams_file(plan, trial).parent)
    with replacing(_hparams_file(plan, trial)) as partial, partial.open("wb") as file:
        for summary in summaries:
            RecordWriter(file).write(Event(wall_time=time.time(), summary=summary).SerializeToString())


def _hparams_file(plan: Plan, trial: Trial) -> Path:
    return plan.folder / "summaries" / trial.name / "events.out.tfevents.sweep"


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
