"""Write and add to a game file, leaving what its author wrote as it is."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from playloop.plugins import UserError
from playloop.plugins.moving import delete, move
from playloop.plugins.screen.description.game_file import load_game
from playloop.plugins.settings import read_text


def toml(value: Any) -> str:
    """Text, a number, or a list or table of them, as TOML writes it on one line."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {toml(item)}' for key, item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def table(name: str, note: str = "", /, **values: Any) -> str:
    """A table, with `note` as its comment. Values that are None are left out."""
    lines = [f"{key} = {toml(value)}\n" for key, value in values.items() if value is not None]
    return f"[{name}]{f'  # {note}' if note else ''}\n{''.join(lines)}"


def relative(path: Path, game_file: Path) -> str:
    """A path as the game file must give it."""
    return Path(os.path.relpath(path, game_file.parent)).as_posix()


def game_flag(game_file: Path | str) -> str:
    """The file's part of a command for the user to type next."""
    return f"--game {shlex.quote(Path(game_file).as_posix())}"


def save(path: Path, text: str) -> None:
    """Replace the file, but only with one that loads."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        try:
            load_game(draft)
            move(draft, path)
        finally:
            delete(draft)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from None
    except UserError as error:
        raise UserError(str(error).replace(str(draft), path.name)) from None


def append(path: Path, tables: list[str]) -> None:
    added = "\n".join(tables)
    try:
        save(path, f"{read_text(path).rstrip()}\n\n{added}")
    except UserError as error:
        raise UserError(f"{error}\nThe file is unchanged. Add this to it yourself:\n\n{added}") from None
    print(f"Added to {path}:\n\n{added}")
