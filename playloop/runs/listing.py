"""The runs command. It reads only stored text and numbers, so it loads no game and runs no one's code."""

import functools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playloop.config.flags import as_typed
from playloop.config.resolution import Config
from playloop.plugins.errors import UserError
from playloop.plugins.registry import names_code
from playloop.runs.run_folder import RunFolder
from playloop.system.environment import say
from playloop.system.tables import print_table

_COLUMNS = ("game", "map_name", "backend", "agent_mode")  # Settings that every row shows.


@dataclass(frozen=True)
class Summary:
    """What a run played, and how far it had come at its latest checkpoint."""

    folder: RunFolder
    settings: dict[str, Any]
    steps: int
    episodes: int
    mean_score: float | None
    conditions: dict[str, str]  # Such as {"clock": "stepped"}.

    @classmethod
    def read(cls, folder: RunFolder) -> "Summary":
        settings = dict.fromkeys(_COLUMNS, "?") | folder.settings()
        settings["game"] = str(settings["game"]).replace(":@", ":")  # However it was passed, it is one game.
        header = folder.load(parts=()).header if folder.saved_steps() else {}
        # Screen games, which alone have --headless, always ran on the real clock before there was a choice.
        is_older_screen_run = "headless" in settings and "clock" not in settings
        conditions = header.get("conditions", {"clock": "real"} if is_older_screen_run else {})
        return cls(
            folder,
            settings,
            header.get("steps", 0),
            header.get("episodes", 0),
            header.get("mean_score"),
            conditions,
        )

    @functools.cached_property
    def played(self) -> str:
        """The game and the map. A game's file goes by its name alone."""
        game, map_name = self.settings["game"], str(self.settings["map_name"])
        member = game.rpartition(":")[2].replace("/", "-")
        game = Path(game).name if names_code(game) else game
        names_the_map = Path(map_name).name in (Path(game).stem, member)
        return game if names_the_map else f"{game} {map_name}"


def list_runs(config: Config) -> dict[str, Any]:
    runs = []
    for folder in sorted(map(RunFolder, config.models_folder.glob("*/")), key=lambda folder: folder.name):
        try:
            runs += [Summary.read(folder)] if folder.exists else []
        except UserError as error:
            say(f"Leaving out {folder.name}: {error}")
    if not runs:
        say(f"There is no run in {config.models_folder}. Train one, or check --output_dir.")
        return {"runs": []}
    runs.sort(key=lambda run: run.played)
    differences = differing_settings(runs)
    rows = [
        [
            run.folder.name,
            run.played,
            ", ".join(
                [str(run.settings["backend"]), *(f"{word} {name}" for name, word in run.conditions.items())]
            ),
            Path(str(run.settings["agent_mode"])).name,
            f"{run.steps:,}",
            "-" if run.mean_score is None else f"{run.mean_score:.2f}",
            as_words(differing),
        ]
        for run, differing in zip(runs, differences, strict=True)
    ]
    print_table(["run", "game", "backend", "agent", "steps", "score", "settings that differ"], rows)
    return {
        "runs": [
            {"model_name": run.folder.name}
            | {name: run.settings[name] for name in _COLUMNS}
            | run.conditions
            | {
                "steps": run.steps,
                "episodes": run.episodes,
                "mean_score": run.mean_score,
                "differs": differing,
            }
            for run, differing in zip(runs, differences, strict=True)
        ]
    }


def differing_settings(runs: list[Summary]) -> list[dict[str, Any]]:
    """For each run, its values of the settings on which the runs of its game and map do not all agree."""
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for run in runs:
        for name, value in run.settings.items():
            seen[run.played, name].add(repr(value))
    varying = {key for key, values in seen.items() if len(values) > 1 and key[1] not in _COLUMNS}
    return [
        {name: value for name, value in run.settings.items() if (run.played, name) in varying} for run in runs
    ]


def as_words(settings: dict[str, Any]) -> str:
    return " ".join(
        f"{name}={as_typed(tuple(value) if isinstance(value, list) else value)}"
        for name, value in settings.items()
    )
