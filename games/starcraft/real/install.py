"""Find StarCraft II and its minigame maps where pysc2 would, without importing it."""

import importlib.metadata
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from playloop.games.starcraft.maps import MINIGAMES
from playloop.plugins import UserError

_OLDEST_BUILD = 55958  # Version 3.16.1, the first with the API.
VERSION, BUILD = "4.1.2", 60321  # Later builds changed the minigames.
_MAPS_ADDRESS = "https://github.com/deepmind/pysc2/releases/download/v1.2/mini_games.zip"


class _System(NamedTuple):
    """Where one operating system keeps the game."""

    root: str
    program: str  # Within a build's folder.
    source: str
    notes: str | None = None  # Where the game writes its own path whenever it runs.


_BATTLE_NET = "with Battle.net (the free edition will do) and run it once"
_DOWNLOADS = "https://github.com/Blizzard/s2client-proto#downloads"
_LINUX = _System("~/StarCraftII", "SC2_x64", f"from {_DOWNLOADS} (choose version {VERSION})")
_SYSTEMS = {
    "win32": _System("C:/Program Files (x86)/StarCraft II", "SC2_x64.exe", _BATTLE_NET, "~/Documents"),
    "darwin": _System(
        "/Applications/StarCraft II",
        "SC2.app/Contents/MacOS/SC2",
        _BATTLE_NET,
        "~/Library/Application Support/Blizzard",
    ),
}


class Install(NamedTuple):
    """A copy of the game that was found on this machine."""

    root: Path
    build: int

    def __str__(self) -> str:
        return f"StarCraft II (build {self.build}) in {self.root}"

    @property
    def version(self) -> str | None:
        """What to ask pysc2 for. None is its newest installed."""
        return VERSION if self.build == BUILD else None

    @property
    def caution(self) -> str:
        if self.build == BUILD:
            return ""
        return (
            f"This StarCraft II is build {self.build}, not version {VERSION} (build {BUILD}). The minigames "
            f"differ between builds, so scores may not compare with published ones. For Linux, {VERSION} is at "
            f"{_DOWNLOADS}."
        )

    def require_maps(self, names: Iterable[str]) -> None:
        folder = self.root / "Maps" / "mini_games"
        if missing := [name for name in names if not os.path.isfile(folder / f"{name}.SC2Map")]:
            raise UserError(
                f"{folder} has no {', '.join(f'{name}.SC2Map' for name in missing)}. "
                f"Download {_MAPS_ADDRESS} and unzip it in {folder.parent}."
            )


def find() -> Install:
    system = _SYSTEMS.get(sys.platform, _LINUX)
    root = Path(
        os.path.expanduser(os.environ.get("SC2PATH") or _noted_root(system) or system.root)
    ).absolute()
    builds = []
    with suppress(OSError):
        builds = [
            int(name[4:]) for name in os.listdir(root / "Versions") if re.fullmatch(r"Base[0-9]+", name)
        ]
    if not builds:
        raise UserError(
            f"StarCraft II is not in {root}. Install it there {system.source}, or set SC2PATH to the folder "
            f"that holds its Versions folder. Then unzip {_MAPS_ADDRESS} in its Maps folder."
        )
    build = BUILD if BUILD in builds else max(builds)
    program = root / "Versions" / f"Base{build:05d}" / system.program
    if build < _OLDEST_BUILD:
        raise UserError(f"StarCraft II in {root} is older than 3.16.1. Install a newer one {system.source}.")
    if not os.path.isfile(program):
        raise UserError(f"{program} is missing. Install StarCraft II again {system.source}.")
    if not os.access(program, os.X_OK):
        raise UserError(f"{program} is not executable. Give it that permission with chmod +x.")
    return Install(root, build)


def detect() -> str | None:
    try:
        return str(find())
    except UserError:
        return None


def check() -> str:
    install = find()
    install.require_maps(MINIGAMES)
    from playloop.games.starcraft.real import compatibility

    compatibility.require_pysc2()
    compatibility.prepare()
    importlib.import_module("pysc2.env.sc2_env")
    found = f"{install}, with {len(MINIGAMES)} maps; pysc2 {importlib.metadata.version('pysc2')}"
    return f"{found}. {install.caution}" if install.caution else found


def _noted_root(system: _System) -> str | None:
    if system.notes:
        with suppress(OSError):
            notes = Path(os.path.expanduser(system.notes), "StarCraft II", "ExecuteInfo.txt").read_bytes()
            if found := re.search(
                r"executable\s*=\s*(.+?)[\\/]Versions[\\/]", notes.decode(errors="replace")
            ):
                return found[1]
    return None
