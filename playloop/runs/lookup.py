"""Find the run or the weights that a command goes on from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from playloop.config.settings import OutputSettings
from playloop.plugins import registry
from playloop.plugins.errors import UserError, match, nearest
from playloop.plugins.plugin import Plugin
from playloop.runs import checkpoints
from playloop.runs.checkpoints import Checkpoint
from playloop.runs.run_folder import RunFolder, check_name

Typed = Mapping[str, Any]
Purpose = Literal["play", "continue", "start"]  # The last is for --init_from.
_WAYS_TO_CHOOSE = ("model_name", "checkpoint_directory", "pretrained")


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

    def variant_for(self, typed: Typed) -> "Source":
        """The shipped weights whose settings agree with the most of those typed."""
        wanted = json.loads(json.dumps(dict(typed)))

        def agreement(option: Source) -> int:
            return sum(option.settings.get(name) == value for name, value in wanted.items())

        return replace(max(self.variants or [self], key=agreement), purpose=self.purpose)


def models_folder(values: Typed) -> Path:
    output_dir = Path(values.get("output_dir", OutputSettings.output_dir))
    return Path(values.get("checkpoint_path") or output_dir / "models")


def run_name(values: Typed) -> str | None:
    name, machine = values.get("model_name"), values.get("machine")
    # A name that was given its label before keeps it, so that the run can be continued by that name.
    return f"{name}-{machine}" if name and machine and f"-{machine}-" not in f"{name}-" else name


def find(typed: Typed, training: bool) -> Source | None:
    if not training:
        return _to_play(typed)
    if run := _to_continue(typed):
        return replace(run, purpose="continue")
    if (name := typed.get("init_from")) is None:
        return None
    is_shipped = name == "pretrained"
    weights = (
        shipped(typed.get("game"), typed.get("map_name")) if is_shipped else named(name, models_folder(typed))
    )
    return replace(weights, purpose="start")


def named(name: str, models: Path) -> Source:
    """A run by its name, or else a run's folder or a checkpoint by its path."""
    for path in (models / name, Path(name)):
        if path.is_file() or RunFolder(path).exists:
            return _at(path)
    if RunFolder(models / name).is_training:
        raise UserError(f"The run {name} is only starting. Try again once it has made its first update.")
    suggestion = nearest(name, (run.name for run in _runs(models)))
    advice = f"Did you mean {suggestion!r}?" if suggestion else "Check the name and --output_dir."
    raise UserError(f"There is no run {name!r} in {models}. {advice}")


def shipped_files(plugin: Plugin, map_name: str) -> list[Path]:
    """The map's own weights, or else the game's default ones. Variants come after the plain file."""
    files = sorted(
        plugin.pretrained.glob("*.npz") if plugin.pretrained else (), key=lambda path: len(path.name)
    )

    def called(name: str) -> list[Path]:
        return [path for path in files if path.name.lower().startswith(f"{name.lower()}.")]

    return called(map_name) or called("default")


def shipped(game: str | None, map_name: str | None) -> Source:
    game = game or (registry.owner(map_name) if map_name else registry.DEFAULT_GAME)
    plugin = registry.find(game)
    map_name = match(f"{plugin.name} map", map_name or plugin.maps[0], plugin.maps)
    files = shipped_files(plugin, map_name)
    if not files:
        others = [name for name in plugin.maps if shipped_files(plugin, name)]
        advice = f"Choose {' or '.join(others)}, or train" if others else "Train"
        raise UserError(f"No weights are shipped for {map_name}. {advice} your own.")
    played = {"game": registry.canonical(game), "map_name": map_name}
    variants = tuple(Source("pretrained", path, _at(path).settings | played) for path in files)
    return replace(variants[0], variants=variants)


def _to_continue(typed: Typed) -> Source | None:
    name, models = run_name(typed), models_folder(typed)
    if_exists = typed.get("if_output_exists", "fail")
    if name is None:
        return _newest(models, typed) if if_exists == "continue" else None
    run = RunFolder(models / check_name(name))
    if run.exists and if_exists == "fail":
        raise already_exists(run)
    return _at(run.path) if run.exists and if_exists == "continue" else None


def already_exists(run: RunFolder) -> UserError:
    return UserError(
        f"The run {run.name} already exists in {run.path.parent}. "
        "Choose another --model_name (each seed needs its own), or add --if_output_exists continue or overwrite."
    )


def _to_play(typed: Typed) -> Source | None:
    chosen = [f"--{way}" for way in _WAYS_TO_CHOOSE if typed.get(way)]
    # JaxUED's command lines give a run's name as well as its folder.
    if typed.get("pretrained") and len(chosen) > 1:
        raise UserError(f"{' and '.join(chosen)} each choose the weights. Give only one.")
    has_network = typed.get("policy", "network") == "network"
    picked = next((name for name in ("checkpoint", "checkpoint_to_eval") if name in typed), None)
    if picked and (typed.get("pretrained") or not has_network):
        raise UserError(f"Only a run has checkpoints to choose from. Leave out --{picked}.")
    if not has_network:
        if chosen:
            raise UserError(f"--policy {typed['policy']} plays without weights. Leave out {chosen[0]}.")
        return None
    if typed.get("pretrained"):
        return shipped(typed.get("game"), typed.get("map_name"))
    name = typed.get("checkpoint_directory") or run_name(typed)
    source = named(name, models_folder(typed)) if name else _newest(models_folder(typed), typed)
    if picked and source.path.is_file():
        raise UserError(f"{source.path} is one checkpoint already. Leave out --{picked}, or name its run.")
    return source


def _newest(models: Path, typed: Typed) -> Source:
    """The run saved last, of the game and map that were typed."""
    # A game's file goes by its name alone, since the run may come from another machine.
    typed = {**typed, "game": typed.get("game") and registry.canonical(typed["game"])}
    wanted = {name: Path(typed[name]).name for name in ("map_name", "game") if typed.get(name)}
    for run in sorted(_runs(models), key=RunFolder.modified, reverse=True):
        source = _at(run.path)
        if all(
            Path(str(source.settings.get(name))).name.lower() == value.lower()
            for name, value in wanted.items()
        ):
            return source
    of = f" of {next(iter(wanted.values()))}" if wanted else ""
    raise UserError(
        f"There is no run{of} in {models}. Train one, check --output_dir, or play with --pretrained."
    )


def _runs(models: Path) -> list[RunFolder]:
    return [run for run in map(RunFolder, models.glob("*/")) if run.saved_steps()]


def _at(path: Path) -> Source:
    if path.is_file():
        return Source(path.stem, path, checkpoints.read(path, ()).header["settings"])
    run = RunFolder(path)
    return Source(run.name, path, run.settings())
