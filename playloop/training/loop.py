"""The training loop: play and learn, report, save.

On several machines every worker runs it. The chief alone reads and writes files, and shows the run.
"""

import contextlib
import shlex
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from playloop.agents.contract import DivergedError, Report
from playloop.compute.cluster import copies
from playloop.compute.cluster.team import Team
from playloop.config.resolution import Config
from playloop.config.settings import TrainSettings, WatchSettings
from playloop.plugins.contract import HostGames, JaxGame, conditions
from playloop.plugins.errors import RunError
from playloop.runs.checkpoints import Checkpoint, describe_specs
from playloop.runs.run_folder import RunFolder, chart_files
from playloop.system.environment import say
from playloop.system.files import make_folder
from playloop.system.progress import ProgressBar
from playloop.training.build import assemble
from playloop.training.charts import Charts, WeightsAndBiases
from playloop.training.monitor import Monitor
from playloop.training.observer import Spectator
from playloop.training.profiling import Profiler, delete_traces
from playloop.training.stopping import Stopper
from playloop.training.tracker import Tracker


class Trainer:
    def __init__(self, config: Config, run: RunFolder, summaries: Path, stopper: Stopper, team: Team) -> None:
        self._run, self._summaries, self._stopper, self._team = run, summaries, stopper, team
        self._settings, self._began = config.section(TrainSettings), time.monotonic()
        loads = team.is_chief and config.continues and run.saved_steps()
        self._saved = copies.chiefs_checkpoint(team, run.load() if loads else None)
        if not (team.is_chief or config.continues):
            config = replace(config, source=None)  # The weights of --init_from come from the chief.
        self._parts = parts = assemble(config, self._saved, self._on_host_step, team)
        self._take_chiefs_weights()
        self._config = parts.config
        self._spectator = Spectator(parts.config, parts.game, parts.policy) if team.is_chief else None
        self._profiler: Profiler | None = None
        self._has_drifted = False
        self._tracker = Tracker(parts.policy.spec, parts.n_envs, self._saved)
        self._saved_steps, self._saved_time = self._tracker.counters.steps, time.monotonic()
        stopper.total_steps = parts.budget

    def run(self) -> dict[str, Any]:
        counters, stopper, agent = self._tracker.counters, self._stopper, self._parts.agent
        if stopper.reason(counters.steps) == "budget":
            say(f"The run already has {counters.steps:,} steps. To train it further, raise --total_steps.")
            return self._result("budget", 0.0)

        with contextlib.ExitStack() as stack:
            mirror = self._start(stack)
            building_seconds = time.monotonic() - self._began
            bar = stack.enter_context(ProgressBar())
            # The run's files are touched only once a round has worked, so neither a faulty game nor a
            # prompt Ctrl-C overwrites anything.
            report = self._iterate()
            stack.enter_context(stopper.catching_signals())
            monitor = self._open_files(stack, mirror) if self._team.is_chief else None
            stack.push(self._save_after_failure)
            while True:
                finished, evaluation_index = self._tracker.add(report), None
                if monitor:
                    monitor.note(report, finished, agent)
                    evaluation_index = monitor.evaluate_if_due(report)
                stopped, saves = self._agree(report, evaluation_index)
                if stopped or saves:
                    self._save(evaluation_index)
                if stopped:
                    break
                if monitor:
                    monitor.show(bar, stopper)
                if self._profiler:
                    self._profiler.before_round(any(tag.startswith("loss/") for tag in report.scalars))
                report = self._iterate()
            if self._profiler:
                self._profiler.close()
            if monitor:
                monitor.finish(agent, hurried=stopped == "signal")

        if stopped != "budget" and counters.steps:
            say(f"Saved. To go on, add: {self._flags_to_continue}")
        return self._result(stopped, building_seconds)

    @property
    def _flags_to_continue(self) -> str:
        return f"--model_name {shlex.quote(self._run.name)} --if_output_exists continue"

    def _start(self, stack: contextlib.ExitStack) -> WeightsAndBiases | None:
        parts, watch, counters = self._parts, self._config.section(WatchSettings), self._tracker.counters
        mirror = None
        if self._spectator:
            make_folder(self._summaries)
            if watch.project:
                mirror = WeightsAndBiases(watch, self._summaries, self._config.remembered, counters.run_id)
                stack.callback(mirror.close)
            stack.enter_context(self._spectator.showing())
        say(
            f"{parts.policy.model.count_params():,} weights in {parts.compute}, on {parts.devices.description}."
        )
        charts = f"Charts: tensorboard --logdir {shlex.quote(str(self._summaries.parent))}"
        say(charts if self._team.is_chief else "The chief reports progress and saves.")
        if isinstance(parts.game, JaxGame):
            say("Compiling the game. This can take minutes." if parts.game.slow_to_compile else "Compiling.")
        if isinstance(parts.game, HostGames):
            stack.callback(parts.game.close)
        exactly = parts.agent.start(self._saved.parts if self._saved else None)
        if self._saved:
            say(f"Continuing from {counters.steps:,} steps{'' if exactly else ', with new episodes'}.")
        self._saved = None  # It can hold a large level buffer.
        self._advise()
        self._tracker.start_clock()
        return mirror

    def _open_files(self, stack: contextlib.ExitStack, mirror: WeightsAndBiases | None) -> Monitor:
        assert self._spectator
        config, steps = self._config, self._tracker.counters.steps
        if self._settings.if_output_exists == "overwrite":
            self._run.clear()
            for path in chart_files(self._summaries):
                path.unlink()
            delete_traces(self._summaries)
        self._run.begin(config.remembered, steps)
        charts = stack.enter_context(contextlib.closing(Charts(self._summaries, steps, mirror)))
        charts.settings(steps, config.title_with(self._parts.game.facts()), config.remembered)
        if config.values["profile"]:
            self._profiler = stack.enter_context(contextlib.closing(Profiler(self._summaries)))
        return Monitor(
            config, self._parts.game, self._parts.policy.spec, self._tracker, charts, self._spectator
        )

    def _iterate(self) -> Report:
        steps = self._tracker.counters.steps
        try:
            return self._parts.agent.iterate(steps / self._parts.schedule_steps)
        except DivergedError as error:
            kept = (
                f"The checkpoint at {self._saved_steps:,} steps is kept."
                if self._saved_steps
                else "Nothing was saved."
            )
            raise DivergedError(f"{error} Stopped after {steps:,} steps. {kept}") from None

    def _on_host_step(self, *played: Any) -> bool:
        if self._spectator:
            self._spectator.on_step(*played)
        # Several workers stop only between rollouts, where they can agree to.
        return self._team.size > 1 or self._stopper.reason(self._tracker.counters.steps) is None

    def _agree(self, report: Report, evaluation_index: int | None) -> tuple[str | None, bool]:
        """Why to stop, if any worker has a reason, and whether to save, which is the chief's to say."""
        own = self._stopper.reason(self._tracker.counters.steps), self._save_is_due(report, evaluation_index)
        reasons, saves = zip(*self._team.gather(own), strict=True)
        return next(filter(None, reasons), None), saves[0]

    def _take_chiefs_weights(self) -> bool:
        """Returns whether any worker had others."""
        team, policy = self._team, self._parts.policy
        if differ := team.size > 1 and copies.weights_differ(team, policy.get_weights()):
            policy.set_weights(copies.chiefs_weights(team, policy.get_weights()))
        return differ

    def _advise(self) -> None:
        """Keep up to date what the workers will be told if one of them is lost."""
        self._team.advice = (
            f"To go on from {self._saved_steps:,} steps, start every worker with: {self._flags_to_continue}"
            if self._saved_steps
            else "Nothing was saved yet."
        )

    def _save_is_due(self, report: Report, evaluation_index: int | None) -> bool:
        settings, updates = self._settings, self._tracker.counters.updates
        return (
            # Killed before its first save, a run would continue without the weights that it began with.
            (settings.init_from is not None and not self._saved_steps)
            or time.monotonic() - self._saved_time >= (settings.checkpoint_seconds or np.inf)
            or (report.ends_update and _is_multiple(updates, settings.checkpoint_interval))
            or (
                evaluation_index is not None
                and _is_multiple(evaluation_index, settings.checkpoint_save_interval)
            )
        )

    def _save_after_failure(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """When a game fails, as when its window is gone for good, what was learnt is still sound."""
        # A cluster's save needs every worker.
        if isinstance(error, Exception) and not isinstance(error, DivergedError) and self._team.size == 1:
            with contextlib.suppress(RunError):
                self._save(None)

    def _save(self, evaluation_index: int | None) -> None:
        parts, steps = self._parts, self._tracker.counters.steps
        if steps == self._saved_steps:
            return
        if self._take_chiefs_weights() and not self._has_drifted:
            self._has_drifted = True
            say(
                "The workers' weights had drifted apart, as on unlike processors. Each save makes them equal."
            )
        weights = parts.policy.get_weights()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise DivergedError("The weights are not finite, and were not saved. Lower --learning_rate.")
        is_best = self._tracker.note_best()
        header = self._tracker.header() | {
            "settings": self._config.remembered,
            "specs": describe_specs(parts.policy.spec),
            "compute": [parts.devices.model, *parts.compute],
            "evaluation_index": evaluation_index,
        }
        arrays = parts.agent.state() | {"weights": weights, "episodes": self._tracker.state()}
        if self._team.is_chief:
            self._run.save(Checkpoint(header, arrays), self._settings.max_number_of_checkpoints, is_best)
        self._saved_steps, self._saved_time = self._team.broadcast(steps), time.monotonic()
        self._advise()

    def _result(self, stopped: str, building_seconds: float) -> dict[str, Any]:
        tracker, parts, selected = self._tracker, self._parts, self._config.selected
        return {
            "model_name": self._run.name,
            "game": selected.plugin.name,
            "map_name": selected.choice.map_name,
            "backend": selected.choice.backend,
            **conditions(parts.game),
            "facts": parts.game.facts(),
            "agent_mode": selected.choice.agent_mode,
            "steps": tracker.counters.steps,
            "updates": tracker.counters.updates,
            "episodes": tracker.counters.episodes,
            "mean_score": tracker.recent.mean_score,
            "steps_per_second": tracker.steps_per_second,
            "compile_seconds": building_seconds + tracker.compile_seconds,
            "seconds": self._stopper.seconds,
            "parameters": parts.policy.model.count_params(),
            "weights_sha256": copies.digest(parts.policy.get_weights()),
            "replicas": parts.devices.count,
            "workers": self._team.size,
            "precision": parts.compute.precision,
            "xla": parts.compute.xla,
            "stopped": stopped,
            "metrics": tracker.metrics(parts.game),
        }


def _is_multiple(count: int, interval: int | None) -> bool:
    return count % interval == 0 if interval else False
