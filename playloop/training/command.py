"""The train command: name the run, claim its folder, and hand it to the trainer."""

import contextlib
from pathlib import Path
from typing import Any

from playloop.compute.cluster.joining import joined
from playloop.compute.cluster.layout import read_layout
from playloop.config.resolution import Config
from playloop.config.settings import TrainSettings
from playloop.play.screen_check import require_screen
from playloop.plugins.errors import UserError
from playloop.runs import lookup
from playloop.runs.run_folder import RunFolder, chart_files, check_name, fresh_name
from playloop.system import environment
from playloop.system.tables import print_metrics
from playloop.training.stopping import Stopper


def train(config: Config) -> dict[str, Any]:
    settings = config.section(TrainSettings)
    require_screen(config, 1 if read_layout() else settings.num_envs_per_device or settings.n_envs)
    stopper = Stopper(None, settings.max_minutes and 60 * settings.max_minutes)

    with joined(config) as team, contextlib.ExitStack() as stack:
        run = RunFolder(lookup.models_folder(config.values) / team.broadcast(_name(config)))
        summaries = Path(
            config.values["summary_path"] or Path(config.values["output_dir"], "summaries"), run.name
        )
        if team.is_chief:
            stack.enter_context(run.locked())
            _refuse_to_lose_anything(config, run, summaries)
        curriculum = config.values.get("curriculum", "none")
        method = config.selected.choice.agent_mode + (
            "" if curriculum == "none" else f" and the {curriculum} curriculum"
        )
        environment.say(f"Training {run.name} by {method}: {config.title}.")
        if team.is_chief and config.continues and not run.saved_steps():
            environment.say("The run has no checkpoint, so it starts again from new weights.")
        elif settings.if_output_exists == "continue" and not config.continues:
            environment.say(
                f"There is no run {run.name} in {run.path.parent} to continue, so it starts anew."
            )
        elif config.continues and settings.init_from:
            environment.say("The run exists, so it continues from its own weights, not those of --init_from.")
        environment.load_tensorflow()
        from playloop.training.loop import Trainer

        result = Trainer(config, run, summaries, stopper, team).run()

    score = result["mean_score"]
    recent = "no finished episode" if score is None else f"a recent mean score of {score:.2f}"
    print(
        f"{run.name}: {result['steps']:,} steps, {result['episodes']:,} episodes, {recent}. "
        f"{config.title_with(result['facts'])}."
    )
    if totals := {name: value for name, value in result["facts"].items() if not isinstance(value, str)}:
        print(
            "; ".join(f"{name.replace('_', ' ')} {value:,.0f}" for name, value in totals.items()).capitalize()
            + "."
        )
    print_metrics({name: value for name, value in result["metrics"].items() if "/" not in name})
    return result


def _name(config: Config) -> str:
    if config.source and config.continues:
        return config.source.name
    if name := lookup.run_name(config.values):
        return check_name(name)
    choice = config.selected.choice
    return fresh_name(
        lookup.models_folder(config.values), choice.map_name, choice.agent_mode, config.values["machine"]
    )


def _refuse_to_lose_anything(config: Config, run: RunFolder, summaries: Path) -> None:
    if config.continues:
        return
    if config.values["if_output_exists"] == "overwrite":
        if config.source and config.source.path.resolve().is_relative_to(run.path.resolve()):
            raise UserError(
                "Overwriting this run would delete the weights of --init_from. Choose another --model_name."
            )
    elif run.exists:  # Another process made it since the flags were read.
        raise lookup.already_exists(run)
    elif chart_files(summaries):
        raise UserError(
            f"{summaries} holds another run's charts. Choose another --model_name, or add --if_output_exists overwrite."
        )
