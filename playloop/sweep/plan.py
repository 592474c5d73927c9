"""A sweep's file and flags, read into what each of its runs is given."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from optuna.distributions import distribution_to_json

from playloop.config import refusals
from playloop.config.commands import COMMANDS
from playloop.config.flags import Catalogue, Given, concerning, from_table, from_values
from playloop.config.resolution import Config, resolve
from playloop.plugins.errors import UserError
from playloop.plugins.settings import declared, read_toml
from playloop.runs import lookup
from playloop.runs.run_folder import check_name
from playloop.stream.settings import TrainStreamSettings
from playloop.sweep import space as spaces
from playloop.sweep.settings import SweepFile, SweepSettings
from playloop.sweep.space import Entry, Point, Space

_DEFAULT_TRIALS, _LARGEST_GRID = 20, 10_000
_SELECTING = {"game", "map_name", "backend", "preset", "agent_mode", "init_from"}
_IN_ITS_FOLDER = "A sweep names its runs and keeps them in its own folder. Leave it out."
_RESERVED = {
    "seeds": "Write seeds at the top of the file, above any table.",
    "config": "Copy its lines under [settings].",
    "output_dir": "Give it as a flag.",
    "json": "Give it as a flag.",
    "if_output_exists": "A sweep always goes on where it stopped. To start again, give another --sweep_name.",
    **dict.fromkeys(("model_name", "machine", "checkpoint_path", "summary_path"), _IN_ITS_FOLDER),
    **dict.fromkeys(declared(TrainStreamSettings), "To show a run, use `playloop stream` on it."),
}


@dataclass(frozen=True)
class Plan:
    """A sweep: its own settings, those that every run shares, and those that it searches."""

    file: Path
    output_dir: Path
    settings: SweepSettings
    fixed: tuple[Given, ...]  # What every run is given.
    space: Space

    @property
    def name(self) -> str:
        return check_name(self.settings.sweep_name or self.file.stem)

    @property
    def folder(self) -> Path:
        return self.output_dir / "sweeps" / self.name

    @property
    def trials(self) -> int:
        wanted = self.settings.trials or (
            _LARGEST_GRID if self.settings.method == "grid" else _DEFAULT_TRIALS
        )
        return int(min(wanted, spaces.size(self.space)))

    @property
    def seeds(self) -> tuple[int | None, ...]:
        """None leaves the seed to the settings."""
        return tuple(self.settings.seed_numbers) or (None,)

    def given(self, point: Point, seed: int | None = None) -> list[Given]:
        """The settings of one run."""
        given = list(self.fixed)
        for dimension, value in point.items():
            name, _, key = dimension.partition(".")
            given.append(Given(name, {key: value} if key else value, f"{self.file}: {dimension}"))
        if seed is not None:
            given.append(Given("seed", seed, f"{self.file}: seeds"))
        return [self._located(item) for item in given]

    def config(self, point: Point) -> Config:
        return resolve(COMMANDS["train"], self.given(point))

    def definition(self) -> dict[str, Any]:
        """All that must stay the same for trials to be compared, as JSON values."""
        config = self.config(next(spaces.grid(spaces.extremes(self.space))))
        counts = config.remembered.keys() | {"max_minutes", "init_from"}
        definition = {
            name: value for name, value in config.typed.items() if name in counts - self.space.keys()
        }
        definition |= {name: getattr(self.settings, name) for name in ("metric", "goal", "episodes")}
        definition["seeds"] = self.settings.seed_numbers
        definition |= {name: json.loads(distribution_to_json(kind)) for name, kind in self.space.items()}
        return json.loads(json.dumps(definition))

    def _located(self, item: Given) -> Given:
        """--init_from names a run of the user's folder, not of the sweep's."""
        if item.spelling != "init_from" or item.bare or str(item.value).lower() in ("pretrained", "none"):
            return item
        name = Catalogue(COMMANDS["train"].sections).read([item])["init_from"]
        return item._replace(value=str(lookup.named(name, self.output_dir / "models").path.resolve()))


def read_plan(config: Config, training_flags: list[Given]) -> Plan:
    if (name := config.section(SweepFile).file) is None:
        raise UserError("Name the sweep's file: playloop sweep FILE.toml")
    file, output_dir = Path(name), config.output_dir
    top, tables = _sections(file)
    own, written = (from_table(table, file) for table in (top, tables["settings"]))
    entries = [Entry.of(key, value, f"{file}: {key}") for key, value in tables["search"].items()]
    with refusals.naming_files([*own, *from_values(config.typed, "--")]):
        settings = _sweep_settings(own, config)
    if not entries and not settings.seeds:
        raise UserError(
            f"{file} searches nothing. Add a [search] table with a line such as discount = [0.9, 0.99]."
        )

    searched = [entry.given for entry in entries]
    catalogue = _catalogue(written, training_flags, searched, output_dir)
    overridden = {_slot(item, catalogue) for item in training_flags} - {None}
    fixed = [item for item in written if _slot(item, catalogue) not in overridden] + training_flags
    space = spaces.read_space(entries, catalogue)
    _refuse_overlaps(fixed, space, settings, catalogue)
    if settings.method == "grid":
        _require_grid(space, file)
    return Plan(file, output_dir, settings, tuple(fixed), space)


def _sections(file: Path) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The lines at the top, and the two tables."""
    top: dict[str, Any] = {}
    tables: dict[str, dict[str, Any]] = {"settings": {}, "search": {}}
    for key, value in read_toml(file).items():
        is_table = isinstance(value, dict)
        if is_table != (key.lower() in tables) or (is_table and tables[key.lower()]):
            raise UserError(
                f"{file} cannot have that {key}. A sweep has two tables: [settings] and [search]."
            )
        if is_table:
            tables[key.lower()] = value
        else:
            top[key] = value
    return top, tables


def _sweep_settings(written: list[Given], config: Config) -> SweepSettings:
    catalogue = Catalogue([SweepSettings])
    for item in written:
        if item not in catalogue:
            guess = catalogue.suggest(item)
            raise UserError(
                f"{item.origin} is no setting of a sweep. Training's settings go under [settings]."
                + (f" Did you mean {guess}?" if guess else "")
            )
    typed = catalogue.read(written) | {n: v for n, v in config.typed.items() if n in catalogue.settings}
    with concerning(*catalogue.settings.values()):
        settings = SweepSettings(**typed)
    changed = [name for name, value in typed.items() if value != declared(SweepSettings)[name].default]
    refusals.refuse_ignored(catalogue, vars(settings), changed)
    return settings


def _catalogue(
    written: list[Given], flags: list[Given], searched: list[Given], output_dir: Path
) -> Catalogue:
    """Training's settings, with those of the first trial's game and agent."""
    command = COMMANDS["train"]
    common, first = Catalogue(command.sections, command.aliases), {}
    firsts = [
        item._replace(value=item.value[0]) for item in searched if isinstance(item.value, list) and item.value
    ]
    for item in (*written, *flags, *firsts):
        if common.spellings.get(item.spelling) in _SELECTING:
            first[common.spellings[item.spelling]] = item
    for item in (*written, *flags, *searched):
        if advice := _RESERVED.get(common.spellings.get(item.spelling, item.spelling)):
            raise UserError(f"{item.origin} cannot be set for a sweep's runs. {advice}")
    config = resolve(command, [*first.values(), Given("output_dir", str(output_dir), "--output_dir")])
    for item in (*written, *searched):
        if item not in config.catalogue and item in Catalogue([SweepSettings]):
            raise UserError(
                f"{item.origin} is the sweep's own. Write it at the top of the file, above any table."
            )
    refusals.refuse_unknown((*written, *flags, *searched), config.catalogue, config.selection)
    return config.catalogue


def _slot(item: Given, catalogue: Catalogue) -> str | None:
    """The name or group under which a flag overrides the file's line. None for a table, since tables merge."""
    ((name, value),) = catalogue.read([item]).items()
    return None if isinstance(value, dict) else catalogue.settings[name].group or name


def _refuse_overlaps(fixed: list[Given], space: Space, settings: SweepSettings, catalogue: Catalogue) -> None:
    values = catalogue.read(fixed)
    if settings.seeds and ("seed" in values or "seed" in space):
        raise UserError("seed and seeds each choose the seeds. Give only one.")
    for dimension in space:
        name, _, key = dimension.partition(".")
        if name in values and (not key or key in values[name]):
            raise UserError(f"{dimension} is searched, and also has a fixed value. Leave one of them out.")


def _require_grid(space: Space, file: Path) -> None:
    for name, distribution in space.items():
        if spaces.values(distribution) is None or getattr(distribution, "log", False):
            raise UserError(
                f"{file}: a grid cannot list the range of {name}. "
                'Give it a step or a list of values, or set method = "random" or "tpe".'
            )
    if spaces.size(space) > _LARGEST_GRID:
        raise UserError(
            f"{file}: the grid has {spaces.size(space):,} points, and the most is {_LARGEST_GRID:,}. "
            'Thin it, or set method = "random" or "tpe".'
        )
