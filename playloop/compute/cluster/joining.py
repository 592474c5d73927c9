"""Join the workers that TF_CONFIG names, and check that all mean the same run. They need share no disk."""

import contextlib
import importlib.metadata
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playloop import __version__
from playloop.compute.cluster import meeting
from playloop.compute.cluster.layout import Layout, read_layout
from playloop.compute.cluster.team import Team
from playloop.config.resolution import Config
from playloop.config.settings import TrainSettings
from playloop.plugins.errors import UserError
from playloop.runs import lookup
from playloop.runs.lookup import Source

_CLUSTER_SETTINGS = ("join_seconds", "silence_seconds")


def find_source(request: Config) -> Source | None:
    """The run or weights that training starts from. They are on the chief's disk, so other workers ask it."""
    layout, settings = read_layout(), request.section(TrainSettings)
    if layout is None or layout.rank == 0:
        return lookup.find_to_train(request)
    if settings.if_output_exists != "continue" and settings.init_from is None:
        return None
    notice = meeting.ask_for_notice(layout, settings.join_seconds)
    return notice and Source(notice["name"], Path(notice["name"]), notice["settings"], notice["purpose"])


@contextlib.contextmanager
def joined(config: Config) -> Iterator[Team]:
    layout, settings, source = read_layout(), config.section(TrainSettings), config.source
    if layout is None:
        if ignored := [name for name in _CLUSTER_SETTINGS if name in config.changed]:
            raise UserError(
                f"--{ignored[0]} would be ignored: TF_CONFIG names no other worker. Leave it out."
            )
        yield Team()
        return
    mode = config.selected.choice.agent_mode
    if not config.selected.agent.settings.spans_machines:
        raise UserError(f"--agent_mode {mode} trains on one machine. Unset TF_CONFIG, or choose a2c or ppo.")

    if layout.rank == 0:
        notice = source and {"name": source.name, "settings": source.settings, "purpose": source.purpose}
        channels = meeting.receive_workers(layout, settings.join_seconds, notice)
    else:
        channels = {0: meeting.join_chief(layout, settings.join_seconds)}
    with Team(layout, channels, settings.silence_seconds) as team:
        # TensorFlow is about to listen there, and would not say why it cannot.
        meeting.listen(layout).close()
        _refuse_differences(layout, team.gather(_introduction(config)))
        yield team


def _introduction(config: Config) -> dict[str, Any]:
    """What must be the same on every worker."""
    versions = {library: importlib.metadata.version(library) for library in ("tensorflow", "keras", "jax")}
    values = config.remembered | {"silence_seconds": config.section(TrainSettings).silence_seconds}
    # A file goes by its name alone, since each machine may keep it elsewhere.
    settings = {
        f"--{name}": Path(value).name if isinstance(value, str) else value for name, value in values.items()
    }
    purpose = (
        config.source and {"continue": "the run's checkpoint", "start": "--init_from"}[config.source.purpose]
    )
    facts = {"Playloop": __version__} | versions | {"the start": purpose or "new weights"} | settings
    return json.loads(json.dumps(facts))


def _refuse_differences(layout: Layout, introductions: list[dict[str, Any]]) -> None:
    chiefs = introductions[0]
    for worker, theirs in zip(layout.workers, introductions, strict=True):
        for name, value in chiefs.items():
            if theirs.get(name) != value:
                raise UserError(
                    f"The workers differ: {name} is {value} on {layout.workers[0]} and {theirs.get(name)} on "
                    f"{worker}. Run the same command, with the same versions, on every machine."
                )
