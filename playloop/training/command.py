"""The train command: claim the run's folder, build the run, and give the loop its callbacks."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playloop.compute.cluster import copies
from playloop.compute.cluster.joining import joined
from playloop.compute.cluster.layout import read_layout
from playloop.compute.cluster.team import Team
from playloop.config.resolution import Config
from playloop.config.settings import SeedSettings, TrainSettings
from playloop.demonstrating.origin import check_origin
from playloop.play.screen_check import require_screen
from playloop.plugins.contract import conditions
from playloop.plugins.errors import UserError
from playloop.runs import lookup
from playloop.runs.run_folder import RunFolder, chart_files, check_name, fresh_name
from playloop.system.deadline import Deadline
from playloop.system.environment import load_tensorflow, say
from playloop.system.tables import print_metrics
from playloop.training.callbacks import Callback
from playloop.training.loop import run_loop
from playloop.training.seeds import train_each_seed
from playloop.training.state import Training

if TYPE_CHECKING:
    from playloop.training.build import Parts


def train(config: Config, callbacks: Sequence[Callback] = ()) -> dict[str, Any]:
    """Train one run, or one for each of --seeds. Returns what --json prints."""
    if config.section(SeedSettings).seeds is None:
        return train_one(config, callbacks)
    return train_each_seed(config, functools.partial(train_one, callbacks=callbacks, reusable=[]))


def train_one(
    config: Config, callbacks: Sequence[Callback] = (), reusable: "list[Parts] | None" = None
) -> dict[str, Any]:
    """`reusable` carries a compiled agent from one seed's run to the next."""
    settings = config.section(TrainSettings)
    if not config.selected.agent.settings.plays_nothing:
        require_screen(config, 1 if read_layout() else settings.num_envs_per_device or settings.n_envs)
    check_origin(config)
    deadline = Deadline(settings.max_minutes)

    with joined(config) as team, contextlib.ExitStack() as stack:
        folder = RunFolder(config.models_folder / team.broadcast(_name(config)))
        if team.is_chief:
            stack.enter_context(folder.locked())
            _refuse_to_lose_anything(config, folder, config.summaries_folder / folder.name)
        _announce(config, folder, team)
        load_tensorflow()
        from playloop.training.callbacks.defaults import default_callbacks

        began = deadline.seconds
        training = _build(config, folder, team, reusable)
        building_seconds, budget = deadline.seconds - began, training.parts.budget
        if budget is not None and training.steps >= budget:
            say(f"The run already has {training.steps:,} steps. To train it further, raise --total_steps.")
            training.stop("budget")
        else:
            run_loop(training, default_callbacks(training, folder, deadline, callbacks))
        if training.stopped not in ("budget", "target_score", "held_out") and training.steps:
            say(f"Saved. To go on, add: {folder.flags_to_continue}")

    _print_summary(folder.name, training)
    return {"model_name": folder.name} | _result(training, building_seconds, deadline.seconds)


def _build(config: Config, folder: RunFolder, team: Team, reusable: "list[Parts] | None") -> Training:
    """Only the chief reads files, so the other workers take its checkpoint and its weights."""
    from playloop.training.build import assemble

    has_checkpoint = team.is_chief and config.continues and folder.saved_steps()
    saved = copies.chiefs_checkpoint(team, folder.load() if has_checkpoint else None)
    if not (team.is_chief or config.continues):
        config = replace(config, source=None)
    parts = assemble(config, saved, team, reusable)
    copies.take_chiefs_weights(team, parts.policy)
    return Training(parts, saved)


def _name(config: Config) -> str:
    if config.source and config.continues:
        return config.source.name
    if config.run_name:
        return check_name(config.run_name)
    choice, machine = config.selected.choice, config.section(TrainSettings).machine
    return fresh_name(config.models_folder, choice.map_name, choice.agent_mode, machine)


def _refuse_to_lose_anything(config: Config, folder: RunFolder, charts_folder: Path) -> None:
    if config.continues:
        return
    if config.section(TrainSettings).if_output_exists == "overwrite":
        if config.source and config.source.path.resolve().is_relative_to(folder.path.resolve()):
            raise UserError(
                "Overwriting this run would delete the weights of --init_from. Choose another --model_name."
            )
    elif folder.exists:  # Another process made it since the flags were read.
        raise lookup.already_exists(folder)
    elif chart_files(charts_folder):
        raise UserError(
            f"{charts_folder} holds another run's charts. "
            "Choose another --model_name, or add --if_output_exists overwrite."
        )


def _announce(config: Config, folder: RunFolder, team: Team) -> None:
    settings = config.section(TrainSettings)
    curriculum = f" and the {config.curriculum} curriculum" if config.curriculum else ""
    say(f"Training {folder.name} by {config.selected.choice.agent_mode}{curriculum}: {config.title}.")
    if team.is_chief and config.continues and not folder.saved_steps():
        say("The run has no checkpoint, so it starts again from new weights.")
    elif settings.if_output_exists == "continue" and not config.continues:
        say(f"There is no run {folder.name} in {folder.path.parent} to continue, so it starts anew.")
    elif config.continues and settings.init_from:
        say("The run exists, so it continues from its own weights, not those of --init_from.")


def _print_summary(name: str, training: Training) -> None:
    score, facts = training.mean_score, training.game.facts()
    recent = "no finished episode" if score is None else f"a recent mean score of {score:.2f}"
    counts = f"{training.steps:,} steps, {training.episodes:,} episodes"
    if training.config.selected.agent.settings.plays_nothing:
        counts, recent = f"{training.steps:,} recorded steps", "no play yet. `playloop eval` scores it"
    print(f"{name}: {counts}, {recent}. {training.config.title_with(facts)}.")
    totals = [
        f"{fact.replace('_', ' ')} {value:,.0f}"
        for fact, value in facts.items()
        if not isinstance(value, str)
    ]
    if totals:
        print(f"{'; '.join(totals).capitalize()}.")
    print_metrics({metric: value for metric, value in training.metrics.items() if "/" not in metric})


def _result(training: Training, building_seconds: float, seconds: float) -> dict[str, Any]:
    parts, selected = training.parts, training.config.selected
    return {
        "game": selected.plugin.name,
        "map_name": selected.choice.map_name,
        "backend": selected.choice.backend,
        **conditions(training.game),
        "facts": training.game.facts(),
        "agent_mode": selected.choice.agent_mode,
        "steps": training.steps,
        "updates": training.updates,
        "episodes": training.episodes,
        "mean_score": training.mean_score,
        "steps_per_second": training.tracker.steps_per_second,
        "compile_seconds": building_seconds + training.tracker.compile_seconds,
        "seconds": seconds,
        "parameters": training.model.count_params(),
        "weights_sha256": copies.digest(parts.policy.get_weights()),
        "replicas": parts.devices.count,
        "workers": training.team.size,
        "precision": parts.compute.precision,
        "xla": parts.compute.xla,
        "stopped": training.stopped,
        "metrics": training.metrics,
    }
