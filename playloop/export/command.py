"""The export command."""

import contextlib
import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playloop import __version__
from playloop.config.resolution import Config
from playloop.config.settings import PlayerSettings
from playloop.export.settings import ExportSettings
from playloop.play.players import load_policy
from playloop.plugins.contract import Game
from playloop.plugins.errors import RunError, UserError
from playloop.plugins.moving import move
from playloop.plugins.settings import declared, read_text
from playloop.plugins.specs import Continuous, Spatial
from playloop.runs.stored_game import StoredGame
from playloop.system import environment
from playloop.system.files import make_folder
from playloop.system.tables import print_table

if TYPE_CHECKING:
    from playloop.export.standalone import Interface

_DESCRIPTION, _FORMAT = "policy.json", 1
_OWN_FILES = ("policy.keras", "saved_model", _DESCRIPTION)


def export(config: Config) -> dict[str, Any]:
    settings, selected = config.section(ExportSettings), config.selected
    folder = _destination(config, settings)
    game = _game(config)
    policy, checkpoint = load_policy(config, game.spec)
    import tensorflow as tf

    from playloop.export.agreement import disagreement
    from playloop.export.formats import FORMATS
    from playloop.export.standalone import Interface, standalone

    environment.say(f"Exporting the weights after {checkpoint.header['steps']:,} steps: {config.title}.")
    interface = Interface(game)
    model = standalone(policy, interface)
    description: dict[str, Any] = {
        "format": _FORMAT,
        "playloop": __version__,
        "game": selected.plugin.name,
        "map_name": selected.choice.map_name,
        "backend": selected.choice.backend,
        "steps": checkpoint.header["steps"],
    } | _describe(model, interface)
    files = {name: FORMATS[name][0] for name in settings.formats}

    is_new = not folder.exists()
    make_folder(folder)
    try:
        # Nothing is replaced until every file has been written, loaded again and found to agree.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
            for name, file in files.items():
                step = FORMATS[name][1](model, interface, Path(scratch, file))
                if output := disagreement(policy, interface, step, list(model.input), config.seed):
                    raise RunError(
                        f"The {output} of {file} differs from the network's, so nothing was written. "
                        "A layer's `portable` method must do what its `call` does, and neither may be random."
                    )
            Path(scratch, _DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n")
            _swap_in(Path(scratch), folder)
    except (OSError, tf.errors.ResourceExhaustedError, tf.errors.PermissionDeniedError) as error:
        raise RunError(f"Could not write in {folder}: {getattr(error, 'strerror', None) or error}.") from None
    finally:
        if is_new:
            with contextlib.suppress(OSError):
                folder.rmdir()  # If it is empty.

    print_table(
        ["", "name", "shape", "dtype"],
        (
            [side[:-1], name, str(["B", *array["shape"]]).replace("'", ""), array["dtype"]]
            for side in ("inputs", "outputs")
            for name, array in description[side].items()
        ),
    )
    print(f"Wrote {', '.join(files.values())} and {_DESCRIPTION} in {folder}.")
    return {
        "path": str(folder),
        "files": {name: str(folder / file) for name, file in files.items()},
    } | description


def _game(config: Config) -> Game | StoredGame:
    """A game that cannot be made here, as one passed from Python, is known from the checkpoint."""
    try:
        return config.build_game(1, evaluation=True)
    except UserError:
        assert config.source is not None
        stored = config.source.weights().header.get("stored_game")
        if stored is None or config.typed.keys() & {"game", *declared(config.selected.plugin.settings)}:
            raise
        return StoredGame.from_json(stored)


def _destination(config: Config, settings: ExportSettings) -> Path:
    if config.source is None:
        raise UserError(
            f"--policy {config.section(PlayerSettings).policy} has no network to export. Name a run instead."
        )
    if "deterministic" in config.changed:
        raise UserError(
            "--deterministic would be ignored: an export gives both ways to choose. Leave it out."
        )
    name = (
        f"{config.selected.choice.map_name}-pretrained"
        if config.section(PlayerSettings).pretrained
        else config.source.name
    )
    folder = Path(settings.out_path or Path(config.output_dir, "exports", name))
    if folder.suffix.lower() == ".keras" or folder.is_file():
        raise UserError(
            f"An export is a folder that holds policy.keras, so it cannot be {folder}. Name a folder."
        )
    existing = [folder / file for file in _OWN_FILES if (folder / file).exists()]
    if existing and not _is_export(folder):
        raise UserError(f"{existing[0]} is not Playloop's, and would be replaced. Choose another --out_path.")
    if existing and settings.if_output_exists == "fail":
        raise UserError(
            f"{folder} holds an export. Choose another --out_path, or add --if_output_exists overwrite."
        )
    if (other := folder / "saved_model").exists() and not (other / "saved_model.pb").exists():
        raise UserError(f"{other} is no SavedModel, and would be deleted. Choose another --out_path.")
    return folder


def _is_export(folder: Path) -> bool:
    try:
        return {"format", "playloop"} <= json.loads(read_text(folder / _DESCRIPTION)).keys()
    except (UserError, ValueError, AttributeError, RecursionError):
        return False


def _describe(model: Any, interface: "Interface") -> dict[str, Any]:
    """What a program needs to call the policy. Shapes leave out the batch's axis."""
    spec = interface.spec
    described: dict[str, Any] = {
        side: {name: {"shape": list(array.shape[1:]), "dtype": array.dtype} for name, array in arrays.items()}
        for side, arrays in (("inputs", model.input), ("outputs", model.output))
    }
    heads: dict[str, dict[str, Any]] = {}
    for name, head in spec.heads.items():
        used_by = head.used_by and {
            "head": head.used_by.head,
            "choices": list(map(int, head.used_by.choices)),
        }
        if isinstance(head, Continuous):
            low, high = (bound.tolist() for bound in head.bounds)
            heads[name] = {
                "action": interface.actions[name],
                "mean": interface.means[name],
                "deviation": interface.deviations[name],
                "size": head.size,
                "low": low,
                "high": high,
                "labels": list(head.labels) or None,
                "used_by": used_by,
            }
            continue
        grid = head.shape if isinstance(head, Spatial) else head.cells
        heads[name] = {
            "action": interface.actions[name],
            "probabilities": interface.probabilities[name],
            "mask": interface.masks[name] if head.masked else None,
            "previous": interface.previous[name] if interface.previous[name] in model.input else None,
            "given": interface.given[name] if interface.given[name] in model.input else None,
            "size": head.size,
            "first": interface.first_actions[name],
            "labels": None if isinstance(head, Spatial) else list(head.labels) or None,
            "grid": grid and list(grid),
            "used_by": used_by,
        }
    return described | {
        "observations": interface.observations,
        "heads": heads,
        # How the heads' actions make up the game's own, and which inputs are the counts of a text's words.
        "action": json.loads(json.dumps(interface.translation.actions.to_json())),
        "texts": [
            interface.observations[name] for name, each in interface.conversions.items() if each.is_text
        ],
        "channels": list(spec.channels),
    }


def _swap_in(scratch: Path, folder: Path) -> None:
    """An earlier export goes whole, so that no format is left with older weights. A failure puts it back."""
    moves = [(folder / file, scratch / f"old-{file}") for file in _OWN_FILES if (folder / file).exists()]
    moves += [(scratch / file, folder / file) for file in _OWN_FILES if (scratch / file).exists()]
    with contextlib.ExitStack() as undo:
        for source, target in moves:
            move(source, target)
            undo.callback(move, target, source)
        undo.pop_all()
