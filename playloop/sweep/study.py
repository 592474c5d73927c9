"""A sweep's trials, as an Optuna study in a journal of JSON lines. Each change is one line, so a kill loses none."""

import itertools
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from playloop.plugins.errors import UserError
from playloop.sweep import space as spaces
from playloop.sweep.plan import Plan
from playloop.sweep.space import Point

_FORMAT = 1
_STATES = {TrialState.COMPLETE: "complete", TrialState.FAIL: "failed"}
_TPE_DRAWS = 8  # When TPE offers only what has been tried, chance takes over.


class Trial(NamedTuple):
    """One point of the search, and how its runs went."""

    number: int  # From 1. A trial that is tried again keeps it.
    point: Point
    state: str  # complete, failed or unfinished.
    runs: list[dict[str, Any]]  # The model_name, seed, value and scored_on of each that finished.
    error: str

    @property
    def name(self) -> str:
        return f"trial-{self.number:03d}"

    @property
    def mean(self) -> float | None:
        return float(np.mean([run["value"] for run in self.runs])) if self.state == "complete" else None

    @property
    def deviation(self) -> float | None:
        """Between its seeds."""
        has_spread = self.state == "complete" and len(self.runs) > 1
        return float(np.std([run["value"] for run in self.runs], ddof=1)) if has_spread else None


class _AlreadyLocked:
    """The whole sweep is locked by the system. Optuna's own lock is a file, which would outlast a kill."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        return None


class Study:
    """Proposes trials and records their results. Open it only under the sweep's lock."""

    def __init__(self, plan: Plan) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._plan, path = plan, plan.folder / "study.jsonl"
        _drop_half_a_line(path)
        try:
            self._storage = JournalStorage(JournalFileBackend(str(path), _AlreadyLocked()))
            self._study = optuna.create_study(
                storage=self._storage, study_name="sweep", direction=plan.settings.goal, load_if_exists=True
            )
        except (ValueError, KeyError, TypeError, AssertionError) as error:
            raise UserError(
                f"{path} is damaged ({error}). Restore it, or give another --sweep_name."
            ) from None
        self._require_same_sweep()

    @property
    def trials(self) -> list[Trial]:
        return [_trial(frozen) for frozen in self._latest().values()]

    def begin(self, again: Trial | None = None) -> Trial:
        """Record a new trial, or another try of one that failed."""
        number, point = (again.number, again.point) if again else (len(self.trials) + 1, self._propose())
        self._study.add_trial(
            optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=point,
                distributions=dict(self._plan.space),
                user_attrs={"trial": number},
            )
        )
        return _trial(self._latest()[number])

    def finish(self, trial: Trial, runs: list[dict[str, Any]], error: str = "") -> Trial:
        trial = trial._replace(state="failed" if error else "complete", runs=runs, error=error)
        number = self._latest()[trial.number].number
        study_id = self._storage.get_study_id_from_name("sweep")
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
        self._storage.set_trial_user_attr(trial_id, "outcome", {"runs": runs, "error": error})
        self._study.tell(number, trial.mean, TrialState.FAIL if error else TrialState.COMPLETE)
        return trial

    def _latest(self) -> dict[int, FrozenTrial]:
        return {frozen.user_attrs["trial"]: frozen for frozen in self._study.get_trials(deepcopy=False)}

    def _propose(self) -> Point:
        """A point not yet tried. It follows from the seed and the trials so far, so no sampler is stored."""
        space, settings = self._plan.space, self._plan.settings
        tried = {tuple(trial.point[name] for name in space) for trial in self.trials}
        if settings.method == "grid":
            points = spaces.grid({name: spaces.values(kind) for name, kind in space.items()})
        else:
            points = map(self._draw, itertools.repeat(len(tried)), itertools.count())
        return next(point for point in points if tuple(point[name] for name in space) not in tried)

    def _draw(self, index: int, attempt: int) -> Point:
        settings = self._plan.settings
        seed = int(np.random.SeedSequence([settings.sampler_seed, index, attempt]).generate_state(1)[0])
        # Drawn in a study of its own, since asking ours would record a trial in several steps.
        if settings.method == "tpe" and attempt < _TPE_DRAWS:
            sampler = optuna.samplers.TPESampler(n_startup_trials=settings.startup_trials, seed=seed)
            scratch = optuna.create_study(sampler=sampler, direction=settings.goal)
            scratch.add_trials(self._study.get_trials(states=[TrialState.COMPLETE]))
        else:
            scratch = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        point = scratch.ask(dict(self._plan.space)).params
        for name, kind in self._plan.space.items():
            if isinstance(kind, optuna.distributions.FloatDistribution) and (steps := spaces.values(kind)):
                point[name] = steps[round((point[name] - kind.low) / kind.step)]
        return point

    def _require_same_sweep(self) -> None:
        if (found := self._study.user_attrs.get("format")) is None:
            self._study.set_user_attr("format", _FORMAT)
        elif found != _FORMAT:
            raise UserError(
                f"The sweep in {self._plan.folder} has format {found}, and this Playloop reads format {_FORMAT}. "
                "Upgrade Playloop, or give another --sweep_name."
            )
        if not self.trials and any(self._plan.folder.glob("*/trial-*")):
            raise UserError(
                f"{self._plan.folder} holds runs, but no study.jsonl that says with which settings. "
                "Restore that file, or give another --sweep_name."
            )
        ours = self._plan.definition()
        theirs = self._study.user_attrs.get("definition") if self.trials else None
        if theirs is None:
            self._study.set_user_attr("definition", ours)
        elif changed := [name for name in ours | theirs if ours.get(name, ...) != theirs.get(name, ...)]:
            raise UserError(
                f"The sweep in {self._plan.folder} began with another {' and '.join(changed)}, so its trials would "
                "not compare. Go on with the file and flags that began it, or give another --sweep_name."
            )


def _trial(frozen: FrozenTrial) -> Trial:
    outcome = frozen.user_attrs.get("outcome", {"runs": [], "error": ""})
    state = _STATES.get(frozen.state, "unfinished")
    return Trial(frozen.user_attrs["trial"], frozen.params, state, outcome["runs"], outcome["error"])


def _drop_half_a_line(path: Path) -> None:
    """A full disk or a power cut can leave one, and the next line would be joined to it."""
    if path.exists():
        os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
