"""The new-game command: write a small working plugin, its test and its packaging."""

import importlib.util
import keyword
import re
from pathlib import Path
from string import Template
from typing import Any

from playloop.authoring.settings import NewGameSettings
from playloop.plugins import registry
from playloop.plugins.errors import UserError
from playloop.system.files import make_folder, replacing

_TEMPLATES = Path(__file__).with_name("template")
_FILES = {"game.txt": "$name.py", "test.txt": "test_$name.py", "packaging.txt": "pyproject.toml"}


def new_game(settings: NewGameSettings, output_dir: Path) -> dict[str, Any]:
    name = _module_name(settings.name)
    folder = Path(name)
    paths = {source: folder / Template(target).substitute(name=name) for source, target in _FILES.items()}
    if taken := [path for path in paths.values() if path.exists()]:
        raise UserError(f"{taken[0]} already exists. Choose another name, or move it away.")
    make_folder(folder)
    for source, path in paths.items():
        text = Template((_TEMPLATES / source).read_text(encoding="utf-8")).substitute(name=name)
        with replacing(path) as partial:
            partial.write_text(text, encoding="utf-8")
    game = paths["game.txt"].as_posix()
    print(f"Wrote {', '.join(map(str, paths.values()))}. Next:")
    print(f"  playloop --game {game}\n  playloop check --game {game}\n  pytest {name}")
    return {"name": name, "files": list(map(str, paths.values()))}


def _module_name(typed: str | None) -> str:
    if not typed:
        raise UserError("Name the game, as in: playloop new-game my_game")
    name = re.sub(r"[ -]+", "_", typed.strip().lower())
    if not re.fullmatch(r"[a-z]([a-z0-9_]{0,48}[a-z0-9])?", name) or keyword.iskeyword(name):
        raise UserError(
            f"{typed!r} cannot name a Python module. Use up to 50 letters a to z, digits and _, starting with a letter."
        )
    # A bare folder of that name is found too, but has no origin.
    if name in registry.game_names() or getattr(importlib.util.find_spec(name), "origin", None):
        raise UserError(f"{name} is the name of an installed game or Python module. Choose another.")
    return name
