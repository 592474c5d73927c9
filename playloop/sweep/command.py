"""The sweep command: check the plan, run the trials that are left, and report."""

import contextlib
import math
import shlex
from collections.abc import Iterator
from typing import Any

import filelock

from playloop.compute.cluster.layout import read_layout
from playloop.config.flags import Given
from playloop.config.resolution import Config
from playloop.plugins.errors import RunError, UserError
from playloop.sweep import checks, reports
from playloop.sweep.plan import Plan, read_plan
from playloop.sweep.runner import RunFailed, finish_run
from playloop.sweep.study import Study, Trial
from playloop.system.environment import say
from playloop.system.files import make_folder


def sweep(config: Config, training_flags: list[Given]) -> dict[str, Any]:
    if read_layout():
        raise UserError("A sweep runs on one machine, and TF_CONFIG names several. Unset it.")
    plan = read_plan(config, training_flags)
    counts = {"trial": plan.trials, "run": plan.trials * len(plan.seeds)}
    in_trials, in_runs = (f"{count:,} {word}{'s' * (count > 1)}" for word, count in counts.items())
    description = f"{plan.name}: {in_trials} by {plan.settings.method}, {in_runs}"
    say(f"Checking {description}.")
    checks.check(plan)
    if plan.settings.dry_run:
        print(f"{description}, over {', '.join(plan.space) or 'seeds'}. They would go in {plan.folder}.")
        return _result(plan, [], "dry_run")

    with _locked(plan):
        study, stopped = Study(plan), "done"
        say(f"Charts: tensorboard --logdir {shlex.quote(str(plan.folder / 'summaries'))}")
        try:
            for trial in _waiting(plan, study):
                say(f"Trial {trial.number} of {plan.trials}: {checks.as_flags(trial.point)}")
                reports.write_hparams(plan, _run_trial(plan, study, trial))
                reports.write_csv(plan, study.trials)
        except KeyboardInterrupt:
            stopped = "signal"
        trials = study.trials
        reports.write_files(plan, trials)

    reports.print_results(plan, trials)
    if stopped == "signal":
        say("Stopped. To go on, give the same command again.")
    elif not any(trial.state == "complete" for trial in trials):
        raise RunError(
            f"Every trial failed. The last: {trials[-1].error} Once that is mended, add --retry_failed."
        )
    return _result(plan, trials, stopped)


def _waiting(plan: Plan, study: Study) -> Iterator[Trial]:
    for trial in study.trials:
        if trial.state == "unfinished":
            yield trial
        elif trial.state == "failed" and plan.settings.retry_failed:
            yield study.begin(again=trial)
    while len(study.trials) < plan.trials:
        yield study.begin()


def _run_trial(plan: Plan, study: Study, trial: Trial) -> Trial:
    runs: list[dict[str, Any]] = []
    metric, name = plan.settings.metric, trial.name
    try:
        scored_on = plan.config(trial.point).title
        for seed in plan.seeds:
            name = trial.name if seed is None else f"{trial.name}-seed-{seed}"
            result = finish_run(plan, name, plan.given(trial.point, seed))
            value = (result["metrics"] | result).get(metric)
            if value is None or not math.isfinite(value):
                raise RunFailed(f"It ended with no {metric}. Train it until more episodes finish.")
            runs.append({"model_name": name, "seed": result["seed"], "value": value, "scored_on": scored_on})
            say(f"{name}: {metric} {value:.6g}. {scored_on}.")
    except (RunFailed, UserError) as error:
        say(f"{name} failed, and the sweep goes on. {error}")
        return study.finish(trial, runs, str(error))
    return study.finish(trial, runs)


@contextlib.contextmanager
def _locked(plan: Plan) -> Iterator[None]:
    make_folder(plan.folder)
    try:
        held = filelock.FileLock(plan.folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise UserError(
            f"Another process is running {plan.name}. Stop it, or give another --sweep_name."
        ) from None
    with held:
        yield


def _result(plan: Plan, trials: list[Trial], stopped: str) -> dict[str, Any]:
    described = [
        {"trial": trial.number, "state": trial.state, "settings": trial.point, "mean": trial.mean}
        | {"deviation": trial.deviation, "runs": trial.runs, "error": trial.error or None}
        for trial in reports.ranked(plan, trials)
    ]
    return {
        "sweep_name": plan.name,
        "folder": str(plan.folder),
        "method": plan.settings.method,
        "metric": plan.settings.metric,
        "goal": plan.settings.goal,
        "planned_trials": plan.trials,
        "stopped": stopped,
        "best": described[0] if described and described[0]["state"] == "complete" else None,
        "trials": described,
    }
