"""The train command: check the settings, build the agent, and run the loop."""

import contextlib
from pathlib import Path
from typing import Any

from playloop import environment, sources
from playloop.config import Config
from playloop.run_folder import RunFolder, fresh_name
from playloop.settings import TrainSettings
from playloop.stopping import Stopper
from playloop.tables import print_metrics


def train(config: Config) -> dict[str, Any]:
    settings, choice = config.section(TrainSettings), config.selected.choice
    stopper = Stopper(None, settings.max_minutes and 60 * settings.max_minutes)
    models = sources.models_folder(config.values)
    name = config.source.name if config.source else config.values["model_name"]
    run = RunFolder(
        models / (name or fresh_name(models, choice.map_name, choice.agent_mode, settings.machine))
    )
    summaries = (
        Path(config.values["summary_path"] or Path(config.values["output_dir"], "summaries")).expanduser()
        / run.name
    )

    with contextlib.ExitStack() as stack:
        stack.enter_context(run.locked())
        # Another process may have made the run since the flags were read.
        if run.exists and not config.source and settings.if_output_exists != "overwrite":
            raise sources.already_exists(run)
        environment.say(f"Training {run.name}: {config.title}.")
        environment.load_tensorflow()
        from playloop.trainer import Trainer

        result = Trainer(config, run, summaries, stopper, stack).run()

    score = (
        "no finished episode"
        if result["mean_score"] is None
        else f"a recent mean score of {result['mean_score']:.2f}"
    )
    print(f"{run.name}: {result['steps']:,} steps, {result['episodes']:,} episodes, {score}. {config.title}.")
    print_metrics({name: value for name, value in result["metrics"].items() if "/" not in name})
    return result
