"""A run's parts, put together, and its loop."""

import contextlib
import shlex
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np

from playloop import preflight, sources
from playloop.agents.agent import Agent, DivergedError, Report, Setup
from playloop.agents.settings import AGENTS
from playloop.charts import Charts, WeightsAndBiases, clear_charts
from playloop.checkpoints import Checkpoint, describe_specs
from playloop.config import Config
from playloop.devices import find_devices
from playloop.environment import say
from playloop.files import make_folder
from playloop.ledger import Ledger
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.monitor import Monitor
from playloop.plugins import registry
from playloop.plugins.contract import HostGames, JaxGame
from playloop.plugins.errors import RunError, UserError
from playloop.progress import ProgressBar
from playloop.run_folder import RunFolder
from playloop.settings import TrainSettings, WatchSettings
from playloop.spectator import Spectator
from playloop.stopping import Stopper, step_budget
from playloop.tuning import Compute, choose_compute
from playloop.viewer import Viewer


class Trainer:
    """Building one checks everything and writes nothing. `stack` closes what `run` opens."""

    def __init__(
        self, config: Config, run: RunFolder, summaries: Path, stopper: Stopper, stack: contextlib.ExitStack
    ) -> None:
        self._config, self._run, self._summaries, self._stopper, self._stack = (
            config,
            run,
            summaries,
            stopper,
            stack,
        )
        self._settings, self._watch = settings, watch = (
            config.section(TrainSettings),
            config.section(WatchSettings),
        )
        mode, network = AGENTS[config.selected.choice.agent_mode], config.section(NetworkSettings)
        agent_settings: Any = config.section(mode.settings)
        seed = config.values["seed"]

        self._devices = devices = find_devices(settings.num_devices)
        n_envs = (
            settings.num_envs_per_device * devices.count if settings.num_envs_per_device else settings.n_envs
        )
        agent_settings.check_batch(n_envs, devices.count, recurrent=network.memory != "none")
        stopper.total_steps = step_budget(settings, agent_settings.steps_per_update(n_envs))
        self._schedule_steps = agent_settings.schedule_steps or stopper.total_steps or np.inf
        self._game = config.build_game(n_envs, evaluation=False)
        self._spec = spec = self._game.spec.reweighted(settings.reward_weights)
        preflight.check_game(self._game, agent_settings, watch, n_envs, stopper.total_steps)
        self._viewer = Viewer(config.title, spec.steps_per_second) if watch.visualize else None
        if watch.project:
            WeightsAndBiases.require_installed()
        self._saved = run.load() if config.source and run.saved_steps() else None
        first_weights = self._saved or self._initial_weights()
        if first_weights:
            first_weights.require_specs(spec)

        self._building_since = time.monotonic()
        minibatch = (
            n_envs * agent_settings.n_steps_per_batch // agent_settings.minibatches(n_envs) // devices.count
        )
        self._compute = self._saved_compute() or choose_compute(
            spec, network, devices, minibatch, settings.precision, settings.xla
        )
        keras.utils.set_random_seed(seed)
        with devices.strategy.scope():
            self._policy = Policy(spec, network, self._compute.precision)
        preflight.check_minibatch(self._policy.activations_per_step, minibatch * devices.count)
        if first_weights:
            self._policy.set_weights(first_weights.parts.get("weights", {}))
        setup = Setup(
            self._game, self._policy, devices.strategy, n_envs, seed, self._compute.xla, self._on_host_step
        )
        self._agent: Agent = registry.load(mode.build)(setup, agent_settings)
        self._spectator = Spectator(config, self._game, self._policy)
        self._ledger = Ledger(spec, n_envs, self._saved)
        self._saved_steps, self._saved_time = (
            self._ledger.counters.steps if self._saved else -1,
            time.monotonic(),
        )

    def run(self) -> dict[str, Any]:
        counters, stopper = self._ledger.counters, self._stopper
        if stopper.reason(counters.steps) == "budget":
            say(f"The run already has {counters.steps:,} steps. To train it further, raise --total_steps.")
            return self._result("budget", 0.0)
        self._stack.enter_context(stopper.catching_signals())
        monitor = self._open()
        building_seconds = time.monotonic() - self._building_since
        self._ledger.start_clock()

        with ProgressBar() as bar:
            while not (stopped := stopper.reason(counters.steps)):
                report = self._iterate(counters.steps / self._schedule_steps)
                monitor.note(report, self._ledger.add(report), self._agent)
                evaluation_index = monitor.evaluate_if_due(report)
                if self._save_is_due(report, evaluation_index):
                    self._save(evaluation_index)
                monitor.show(bar, stopper)

        self._save(None)
        monitor.finish(self._agent, hurried=stopped == "signal")
        if stopped != "budget":
            say(
                f"Saved. To go on, add: --model_name {shlex.quote(self._run.name)} --if_output_exists continue"
            )
        return self._result(stopped, building_seconds)

    def _open(self) -> Monitor:
        """Start the games, and only then touch the run's files."""
        config, steps, game = self._config, self._ledger.counters.steps, self._game
        say(
            f"{self._policy.model.count_params():,} weights in {self._compute}, on {self._devices.description}."
        )
        say(f"Charts: tensorboard --logdir {shlex.quote(str(self._summaries.parent))}")
        if isinstance(game, JaxGame):
            say("Compiling the game. This can take minutes." if game.slow_to_compile else "Compiling.")
        make_folder(self._summaries)
        mirror = None
        if self._watch.project:
            mirror = WeightsAndBiases(
                self._watch.project,
                self._watch.group,
                self._summaries,
                config.remembered,
                self._ledger.counters.run_id,
            )
            self._stack.callback(mirror.close)
        if self._viewer:
            self._stack.enter_context(self._spectator.showing(self._viewer))
        if isinstance(game, HostGames):
            self._stack.callback(game.close)
        exactly = self._agent.start(self._saved.parts if self._saved else None)
        if self._saved:
            say(f"Continuing from {steps:,} steps{'' if exactly else ', with new episodes'}.")
        else:
            self._run.clear()
            clear_charts(self._summaries)
        self._saved = None  # It can hold a large level buffer.
        self._run.begin(config.remembered, steps)
        self._charts = self._stack.enter_context(contextlib.closing(Charts(self._summaries, steps, mirror)))
        self._charts.settings(steps, config.title, config.remembered)
        return Monitor(config, game, self._spec, self._ledger, self._charts, self._spectator)

    def _iterate(self, progress: float) -> Report:
        try:
            return self._agent.iterate(progress)
        except DivergedError as error:
            kept = (
                f"The checkpoint at {self._saved_steps:,} steps is kept."
                if self._saved_steps >= 0
                else "Nothing was saved."
            )
            raise RunError(f"{error} Stopped after {self._ledger.counters.steps:,} steps. {kept}") from None
        except (UserError, RunError):
            # The game failed, as when its window is gone for good. What was learnt is sound.
            self._save(None)
            raise

    def _on_host_step(self) -> bool:
        self._spectator.on_step()
        return self._stopper.reason(self._ledger.counters.steps) is None

    def _save_is_due(self, report: Report, evaluation_index: int | None) -> bool:
        settings = self._settings
        by_clock = (
            settings.checkpoint_seconds and time.monotonic() - self._saved_time >= settings.checkpoint_seconds
        )
        by_updates = report.ends_update and _is_multiple(
            self._ledger.counters.updates, settings.checkpoint_interval
        )
        return by_clock or by_updates or _is_multiple(evaluation_index, settings.checkpoint_save_interval)

    def _save(self, evaluation_index: int | None) -> None:
        if self._ledger.counters.steps == self._saved_steps:
            return
        weights = self._policy.get_weights()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise RunError(
                "Learning diverged: the weights are not finite, and were not saved. Lower --learning_rate."
            )
        is_best = self._ledger.note_best()
        header = self._ledger.header() | {
            "settings": self._config.remembered,
            "specs": describe_specs(self._spec),
            "compute": [self._devices.model, *self._compute],
            "evaluation_index": evaluation_index,
        }
        parts = self._agent.state() | {"weights": weights, "episodes": self._ledger.state()}
        self._charts.flush()
        self._run.save(Checkpoint(header, parts), self._settings.max_number_of_checkpoints, is_best)
        self._saved_steps, self._saved_time = self._ledger.counters.steps, time.monotonic()

    def _initial_weights(self) -> Checkpoint | None:
        name, selected = self._settings.init_from, self._config.selected
        if name is None:
            return None
        if name == "pretrained":
            return (
                sources.shipped(selected.game, selected.choice.map_name)
                .variant_for(self._config.typed)
                .weights()
            )
        return sources.named(name, sources.models_folder(self._config.values)).weights()

    def _saved_compute(self) -> Compute | None:
        """On the same device, a run goes on with the same arithmetic, so that continuing is exact."""
        if not self._saved:
            return None
        model, *compute = self._saved.header["compute"]
        unchanged = all(
            self._saved.header["settings"][name] == self._config.values[name] for name in ("precision", "xla")
        )
        return Compute(*compute) if unchanged and model == self._devices.model else None

    def _result(self, stopped: str, building_seconds: float) -> dict[str, Any]:
        ledger, selected = self._ledger, self._config.selected
        return {
            "model_name": self._run.name,
            "game": selected.plugin.name,
            "map_name": selected.choice.map_name,
            "backend": selected.choice.backend,
            "agent_mode": selected.choice.agent_mode,
            "steps": ledger.counters.steps,
            "updates": ledger.counters.updates,
            "episodes": ledger.counters.episodes,
            "mean_score": ledger.recent.mean_score,
            "steps_per_second": ledger.steps_per_second,
            "compile_seconds": building_seconds + ledger.compile_seconds,
            "seconds": self._stopper.seconds,
            "parameters": self._policy.model.count_params(),
            "replicas": self._devices.count,
            "precision": self._compute.precision,
            "xla": self._compute.xla,
            "stopped": stopped,
            "metrics": ledger.recent.summary(self._game),
        }


def _is_multiple(count: int | None, interval: int | None) -> bool:
    return count is not None and bool(interval) and count % (interval or 1) == 0
