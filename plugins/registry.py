"""Find games: built in, installed through the `playloop.games` entry point, or in a user's file."""

import hashlib
import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import inspect
import os
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from playloop.plugins import passed
from playloop.plugins.contract import Game, HostGames, JaxGame
from playloop.plugins.errors import UserError, how_to_install, unknown
from playloop.plugins.plugin import Launch, Plugin
from playloop.plugins.specs import GameSpec, SpecError

DEFAULT_GAME = "starcraft"
_GAMES = "playloop.games"  # Both the package of built-in games and the entry point group.
_OPEN_FAMILY = "gym"  # It takes the games that were not written for Playloop.
_USERS_PACKAGES: set[str] = set()
_USERS_FOLDERS: list[Path] = []  # Of the files that were loaded, the latest first.


def load(reference: str) -> Any:
    """The object named by `module:name` or `file.py:name`."""
    if (function := passed.find_function(reference)) is not None:
        return function
    source, _, name = reference.rpartition(":")
    module = _import_file(Path(source)) if source.lower().endswith(".py") else _import_module(source)
    if not hasattr(module, name):
        raise UserError(f"{source} defines nothing called {name!r}.")
    return getattr(module, name)


def located(reference: str) -> str:
    """A game's own `file.py:name`, with a relative path taken from the game's folder if the file is there."""
    source, _, name = reference.rpartition(":")
    found = [folder / source for folder in _USERS_FOLDERS if is_file(source) and (folder / source).is_file()]
    return f"{found[0]}:{name}" if found else reference


def absolute(reference: str) -> str:
    """`module:name` or `file.py:name` as a run stores it, meaning the same from any folder."""
    source, _, name = reference.rpartition(":")
    return f"{os.path.realpath(source) if is_file(source) else source}:{name}"


def load_function(reference: str, *parameters: str) -> Callable[..., Any]:
    """As `load`, for a function of the user's that must take these parameters."""
    function = load(reference)
    try:
        inspect.signature(function).bind(*parameters)
    except (TypeError, ValueError):
        raise UserError(f"{reference} must be a function of ({', '.join(parameters)}).") from None
    return function


def is_users(module_name: str) -> bool:
    """Whether a module is part of a game or network that was loaded from outside Playloop."""
    return module_name.partition(".")[0] in _USERS_PACKAGES - {"playloop"}


def game_names() -> list[str]:
    return list(_references())


def is_file(game: str) -> bool:
    """Whether `--game` names a user's file, which can run code or commands of its own."""
    return game.lower().endswith((".py", ".toml"))


def names_code(game: str) -> bool:
    """Whether `--game` names a file, or a module as in `FAMILY:module:ID`."""
    return is_file(game) or _with_family(game).count(":") > 1


def canonical(game: str) -> str:
    """`--game` as a run stores it, meaning the same from any folder."""
    name, colon, member = _with_family(game).partition(":")
    if is_file(game):
        return os.path.realpath(game)
    return name.lower() + colon + (absolute(member) if ":" in member else member)


def name_of(game: Any) -> str:
    """`--game` for an environment, or for a class or function that makes one."""
    return load(f"{_GAMES}.{_OPEN_FAMILY}.passed:name_of")(game)


def may_be_renamed(game: str, other: str) -> bool:
    """Whether two members of a family may be one game, because one of them names code or an object."""
    families = {name.partition(":")[0] for name in (game, other)}
    is_own = any(":@" in name or name.count(":") > 1 for name in (game, other))
    return is_own and len(families) == 1 and not (is_file(game) or is_file(other))


def find(game: str) -> Plugin:
    """The plugin for a game's NAME or NAME:ID, a Python file that defines `plugin`, or a TOML screen game."""
    game = _with_family(game)
    if game.lower().endswith(".toml"):
        return load("playloop.plugins.screen.description.game_file:load_plugin")(Path(game))
    name, colon, member = game.partition(":")
    if colon and (name.lower() == _OPEN_FAMILY or not (is_file(game) or is_file(name))):
        if (family := find(name)).member is None:
            raise UserError(f"{family.name} takes no :{member}. Choose among its maps with --map_name.")
        return family.member(member)
    if name.lower().endswith(".py") and not is_file(game):
        raise UserError(f"For a Gymnasium game, write gym:{game}. For a plugin, write only the file: {name}.")
    references = _references()
    if not is_file(game) and game.lower() not in references:
        raise unknown("game", game, references, "FILE.py or FILE.toml")
    reference = f"{game}:plugin" if is_file(game) else references[game.lower()]
    plugin = load(reference)
    if not isinstance(plugin, Plugin):
        raise UserError(f"{reference} must be a playloop.plugins.Plugin, not {type(plugin).__name__}.")
    return plugin


def available() -> dict[str, Plugin]:
    """Every game that loads. A broken package must not take the others down; `find` names its fault."""
    plugins = {}
    for name in game_names():
        try:
            plugins[name] = find(name)
        except Exception:
            continue
    return plugins


def owner(map_name: str) -> str:
    """The name of the game that has this map."""
    maps = {name: plugin.maps for name, plugin in available().items()}
    owners = [name for name in maps if map_name.lower() in map(str.lower, maps[name])]
    if len(owners) > 1:
        raise UserError(f"{' and '.join(owners)} each have a map {map_name!r}. Choose one with --game.")
    if not owners:
        raise unknown("map", map_name, [name for names in maps.values() for name in names])
    return owners[0]


def build(plugin: Plugin, backend_name: str, launch: Launch) -> Game:
    backend = plugin.backends[backend_name]
    try:
        make = backend.build
        game = (load_function(located(make), "launch") if isinstance(make, str) else make)(launch)
    except (ModuleNotFoundError, UserError) as error:
        missing = error if isinstance(error, ModuleNotFoundError) else error.__cause__
        if backend.extra is None or not isinstance(missing, ModuleNotFoundError):
            raise
        raise UserError(
            f"{plugin.name} needs the package {missing.name!r}. {how_to_install(backend.extra)}"
        ) from None
    if not isinstance(game, JaxGame | HostGames):
        raise SpecError(f"{plugin.name} must build a JaxGame or HostGames, not {type(game).__name__}.")
    if not isinstance(getattr(game, "spec", None), GameSpec):
        raise SpecError(f"{type(game).__name__} declares no specs. Give it a GameSpec as its `spec`.")
    if isinstance(game, HostGames) and not hasattr(game, "count"):
        raise SpecError(
            f"{type(game).__name__} does not say how many games it plays. Set `count` to launch.n_envs."
        )
    return game


def _with_family(game: str) -> str:
    """A Gymnasium id, such as CartPole-v1, may be given without its `gym:`."""
    registered = getattr(sys.modules.get("gymnasium"), "registry", ())
    is_id = re.search(r"\w-v\d+$", game) or game in registered
    if not is_id or game.partition(":")[0].lower() in _references():
        return game
    return f"{_OPEN_FAMILY}:{game}"


def _references() -> dict[str, str]:
    folders = pkgutil.iter_modules(importlib.import_module(_GAMES).__path__)
    built_in = {folder.name: f"{_GAMES}.{folder.name}:plugin" for folder in folders if folder.ispkg}
    installed = {entry.name.lower(): entry.value for entry in importlib.metadata.entry_points(group=_GAMES)}
    return dict(sorted((installed | built_in).items()))


def _import_module(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise UserError(f"Cannot load {name!r}: it is no module's name. Give module:name or file.py:name.")
    _USERS_PACKAGES.add(name.partition(".")[0])
    try:
        return importlib.import_module(name)
    except (ModuleNotFoundError, SyntaxError) as error:
        fix = "Mend it there." if isinstance(error, SyntaxError) else "Install it, or give file.py:name."
        raise UserError(f"Cannot load {name}: {error}. {fix}") from error


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check the path.")
    folder = path.resolve().parent
    _USERS_FOLDERS[:] = dict.fromkeys([folder, *_USERS_FOLDERS])
    name = "playloop_user_" + hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    if name not in sys.modules:
        loader = importlib.machinery.SourceFileLoader(name, str(path.absolute()))
        spec = importlib.util.spec_from_file_location(name, loader.path, loader=loader)
        assert spec
        _USERS_PACKAGES.add(name)
        # Dataclasses look their module up while it is still being executed.
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        sys.path.append(str(folder))  # Last, so that its neighbours hide no library.
        try:
            loader.exec_module(module)
        except Exception as error:
            del sys.modules[name]
            raise UserError(f"{path} failed to load: {_describe(error, path)}") from None
        finally:
            sys.path.remove(str(folder))
    return sys.modules[name]


def _describe(error: Exception, path: Path) -> str:
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).name == path.name
    ]
    line = f" (line {frames[-1].lineno})" if frames else ""
    return f"{error}{line}" if isinstance(error, UserError) else f"{type(error).__name__}: {error}{line}"
