"""Find the run or the checkpoint named on the command line.

A `request` holds the command's own settings, before any run or preset has added to them.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from playloop.config.resolution import Config
from playloop.config.settings import PlayerSettings, PlaySettings, TrainSettings
from playloop.config.source import Purpose
from playloop.plugins import registry
from playloop.plugins.errors import UserError, match, nearest
from playloop.plugins.plugin import Plugin
from playloop.runs import checkpoints
from playloop.runs.checkpoints import Checkpoint
from playloop.runs.run_folder import RunFolder, check_name


@dataclass(frozen=True)
class Source:
    """A run's folder, or one checkpoint file."""

    name: str
    path: Path
    settings: dict[str, Any]
    purpose: Purpose = "play"
    variants: tuple["Source", ...] = ()  # Shipped weights for the same map under other settings.

    def weights(self, which: str = "latest", evaluation_index: int | None = None) -> Checkpoint:
        if self.path.is_file():
            return checkpoints.read(self.path, ("weights",))
        run = RunFolder(self.path)
        if evaluation_index is not None and evaluation_index >= 0:
            which = run.saved_at_evaluation(evaluation_index)
        return run.load(which, ("weights",))

    def variant_for(self, typed: Mapping[str, Any]) -> "Source":
        """The shipped weights whose settings agree with the most of those given."""
        wanted = json.loads(json.dumps(dict(typed)))

        def agreement(option: Source) -> int:
            return sum(option.settings.get(name) == value for name, value in wanted.items())

        return replace(max(self.variants or [self], key=agreement), purpose=self.purpose)


def find_to_train(request: Config) -> Source | None:
    """The run that training continues, or else the weights of --init_from."""
    if run := _to_continue(request):
        return replace(run, purpose="continue")
    if (name := request.section(TrainSettings).init_from) is None:
        return None
    weights = _shipped(request) if name == "pretrained" else named(name, request.models_folder)
    return replace(weights, purpose="start")


def find_to_play(request: Config) -> Source | None:
    """The run or the weights that a command plays. Random and scripted play need none."""
    player, name = request.section(PlayerSettings), request.run_name
    ways = {
        "model_name": name,
        "checkpoint_directory": player.checkpoint_directory,
        "pretrained": player.pretrained,
    }
    chosen = [f"--{way}" for way, value in ways.items() if value]
    # The first two may come together: JaxUED's command lines give a run's name as well as its folder.
    if player.pretrained and len(chosen) > 1:
        raise UserError(f"{' and '.join(chosen)} each choose the weights. Give only one.")
    picked = next((flag for flag in ("checkpoint", "checkpoint_to_eval") if flag in request.typed), None)
    if picked and (player.pretrained or player.policy != "network"):
        raise UserError(f"Only a run has checkpoints to choose from. Leave out --{picked}.")
    if player.policy != "network":
        if chosen:
            raise UserError(f"--policy {player.policy} plays without weights. Leave out {chosen[0]}.")
        return None
    if player.pretrained:
        return _shipped(request)
    name = player.checkpoint_directory or name
    source = named(name, request.models_folder) if name else _newest(request)
    if picked and source.path.is_file():
        raise UserError(f"{source.path} is one checkpoint already. Leave out --{picked}, or name its run.")
    return source


def named(name: str, models: Path) -> Source:
    """A run by its name, or else a run's folder or a checkpoint by its path."""
    for path in (models / name, Path(name)):
        if path.is_file() or RunFolder(path).exists:
            return _at(path)
    if RunFolder(models / name).is_training:
        raise UserError(f"The run {name} is only starting. Try again once it has made its first update.")
    raise no_such_run(name, models)


def no_such_run(name: str, models: Path) -> UserError:
    suggestion = nearest(name, (run.name for run in _runs(models)))
    advice = f"Did you mean {suggestion!r}?" if suggestion else "Check the name and --output_dir."
    return UserError(f"There is no run {name!r} in {models}. {advice}")


def shipped_files(plugin: Plugin, map_name: str) -> list[Path]:
    """The map's own weights, or else the game's default ones. Variants come after the plain file."""
    files = sorted(
        plugin.pretrained.glob("*.npz") if plugin.pretrained else (), key=lambda path: len(path.name)
    )

    def called(name: str) -> list[Path]:
        return [path for path in files if path.name.lower().startswith(f"{name.lower()}.")]

    return called(map_name) or called("default")


def _shipped(request: Config) -> Source:
    played = request.section(PlaySettings)
    map_name = played.map_name
    game = played.game or (registry.owner(map_name) if map_name else registry.DEFAULT_GAME)
    plugin = registry.find(game)
    map_name = match(f"{plugin.name} map", map_name or plugin.maps[0], plugin.maps)
    files = shipped_files(plugin, map_name)
    if not files:
        others = [name for name in plugin.maps if shipped_files(plugin, name)]
        advice = f"Choose {' or '.join(others)}, or train" if others else "Train"
        raise UserError(f"No weights are shipped for {map_name}. {advice} your own.")
    names = {"game": registry.canonical(game), "map_name": map_name}
    variants = tuple(Source("pretrained", path, _at(path).settings | names) for path in files)
    return replace(variants[0], variants=variants)


def _to_continue(request: Config) -> Source | None:
    if_exists = request.section(TrainSettings).if_output_exists
    if request.run_name is None:
        return _newest(request) if if_exists == "continue" else None
    run = RunFolder(request.models_folder / check_name(request.run_name))
    if run.exists and if_exists == "fail":
        raise already_exists(run)
    return _at(run.path) if run.exists and if_exists == "continue" else None


def already_exists(run: RunFolder) -> UserError:
    return UserError(
        f"The run {run.name} already exists in {run.path.parent}. "
        "Choose another --model_name (each seed needs its own), or add --if_output_exists continue or overwrite."
    )


def _newest(request: Config) -> Source:
    """The run saved last, of the game and map that were typed."""
    models, played = request.models_folder, request.section(PlaySettings)
    typed = {"map_name": played.map_name, "game": played.game and registry.canonical(played.game)}
    # A game's file goes by its name alone, since the run may come from another machine.
    wanted = {name: _short(value) for name, value in typed.items() if value}
    for run in sorted(_runs(models), key=RunFolder.modified, reverse=True):
        source = _at(run.path)
        if all(
            _short(str(source.settings.get(name))).lower() == value.lower() for name, value in wanted.items()
        ):
            return source
    of = f" of {next(iter(wanted.values()))}" if wanted else ""
    raise UserError(
        f"There is no run{of} in {models}. Train one, check --output_dir, or play with --pretrained."
    )


def _short(name: str) -> str:
    """A game's file without its folder, and an environment passed from Python as its id."""
    return Path(name.replace(":@", ":")).name


def _runs(models: Path) -> list[RunFolder]:
    return [run for run in map(RunFolder, models.glob("*/")) if run.saved_steps()]


def _at(path: Path) -> Source:
    if path.is_file():
        return Source(path.stem, path, checkpoints.read(path, ()).header["settings"])
    run = RunFolder(path)
    return Source(run.name, path, run.settings())
