"""A desktop game as one TOML file. docs/screen-games.md describes the format."""

import math
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from playloop.plugins.contract import HostGames
from playloop.plugins.errors import UserError, unknown
from playloop.plugins.plugin import Backend, Choice, Launch, Plugin
from playloop.plugins.screen.description.actions import Action, Buttons, Pointer
from playloop.plugins.screen.description.checks import located
from playloop.plugins.screen.description.game import Program, ScreenGame, ScreenSettings
from playloop.plugins.screen.description.picture import Box
from playloop.plugins.screen.description.rules import Rules
from playloop.plugins.screen.description.tables import Builder, table
from playloop.plugins.screen.reading.digits import Digits
from playloop.plugins.screen.reading.readers import Bar, Icons, Reader, Sprite
from playloop.plugins.settings import read_toml, setting

_READERS = {"bar": Bar, "icons": Icons, "sprite": Sprite, "digits": Digits}
# The tables that hold fields of the game itself, or of its rules.
_GAME_FIELDS = {
    "timing": ("decisions_per_second", "tap_seconds", "unreadable_seconds", "frozen_seconds", "clock"),
    "macros": ("start", "pause", "resume"),
}
_EPISODE_FIELDS = ("score", "max_steps")
_GAME_TABLES = ("window", "picture", "restart")
_RULE_TABLES = ("rewards", "endings", "keep")
_NAMED_TABLES = ("regions", "readers", "heads", "pointers", "rewards", "endings")
_OTHER_KEYS = ("name", "summary", "launch", "episode", "training")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")

# What a game file's [picture] leaves out. Two frames show motion, and averaging loses no small sprite.
_PICTURES = {"colour": {"frames": 2, "color": True, "resize": "area"}, "grey": {}}
_FORESIGHT_SECONDS = 4.0  # The discount looks about this far ahead.


@dataclass(frozen=True)
class GameFileSettings:
    """The game file"""

    picture_defaults: Literal["colour", "grey"] = setting(
        "colour",
        "For what [picture] leaves out: two averaged colour frames, or four sampled grey ones.",
        fixed=True,
        formerly="grey",
    )


def load_plugin(path: Path) -> Plugin:
    document = read_toml(path)
    games = {defaults: _game(document, path, defaults) for defaults in _PICTURES}
    game = games["colour"]
    builder = Builder(path.parent)
    with located(path):
        name = builder.value(str, document.get("name", re.sub(r"[^\w-]+", "_", path.stem)), "name")
        if not re.fullmatch(r"[\w-]+", name):
            raise UserError(f"name is used for folders, so {name!r} must be letters, digits, - and _ only.")
        summary = builder.value(str, document.get("summary", f"The window {game.window.title!r}."), "summary")
        agent_mode, training = _training(builder, document.get("training", {}))

    def build(launch: Launch) -> HostGames:
        from playloop.plugins.screen.runtime.bridge import ScreenGames

        # A `Launch` without the game's settings gets the picture that `load_game` gives.
        played = games[getattr(launch.settings, "picture_defaults", "grey")]
        with located(path):
            return ScreenGames(played, launch.n_envs, launch.backend_settings, launch.seed, launch.evaluation)

    def preset(choice: Choice) -> Mapping[str, Any]:
        if choice.preset != "fast":
            raise UserError(
                f"A game file has no {choice.preset} preset. Put settings in its [training] table."
            )
        discount = round(math.exp(-1 / (_FORESIGHT_SECONDS * game.decisions_per_second)), 4)
        return {"discount": discount, "gae_lambda": 0.85} | training

    backend = Backend("its own window, through pixels and keys", build, ScreenSettings)
    return Plugin(
        name,
        summary,
        maps=(name,),
        backends={"window": backend},
        settings=GameFileSettings,
        agent_mode=agent_mode,
        preset=preset,
        pretrained=path.absolute().parent / "pretrained",
        tuned=False,
    )


def load_game(path: str | Path, picture_defaults: Literal["colour", "grey"] = "grey") -> ScreenGame:
    """The file's game, for Python to add to with `dataclasses.replace`."""
    return _game(read_toml(Path(path)), Path(path), picture_defaults)


def _game(document: dict[str, Any], path: Path, picture_defaults: str) -> ScreenGame:
    with located(path):
        _check_outline(document)
        document = document | {"picture": _picture(document, picture_defaults)}
        builder = Builder(path.absolute().parent)
        builder.regions = builder.value(Mapping[str, Box], document.get("regions", {}), "regions")

        def tables(kind: type, names: tuple[str, ...]) -> dict[str, Any]:
            return {
                name: builder.value(kind.__annotations__[name], document[name], name)
                for name in names
                if name in document
            }

        rules = tables(Rules, _RULE_TABLES)
        rules |= builder.fields(Rules, document.get("episode", {}), "episode", _EPISODE_FIELDS)
        game = tables(ScreenGame, _GAME_TABLES)
        for place, names in _GAME_FIELDS.items():
            game |= builder.fields(ScreenGame, document.get(place, {}), place, names)
        readers = document.get("readers", {}).items()
        return ScreenGame(
            launch=_program(builder, document["launch"]) if "launch" in document else None,
            readers={name: _reader(builder, value, f"readers.{name}") for name, value in readers},
            heads=_heads(builder, document),
            rules=Rules(**rules),
            regions=builder.regions,
            **game,
        )


def _picture(document: dict[str, Any], defaults: str) -> dict[str, Any]:
    """[picture] over the chosen defaults. [picture.grey] holds values that count only with the grey ones."""
    given = dict(table(document.get("picture", {}), "picture"))
    if_grey = given.pop("grey") if isinstance(given.get("grey"), dict) else {}
    return _PICTURES[defaults] | given | (if_grey if defaults == "grey" else {})


def _check_outline(document: dict[str, Any]) -> None:
    known = dict.fromkeys([*_GAME_TABLES, *_GAME_FIELDS, *_RULE_TABLES, *_NAMED_TABLES, *_OTHER_KEYS])
    homes = {
        name: place
        for place, names in (_GAME_FIELDS | {"episode": _EPISODE_FIELDS}).items()
        for name in names
    }
    for key in document:
        if key in homes:
            raise UserError(f"{key} belongs in the [{homes[key]}] table.")
        if key not in known:
            raise unknown("table", key, known)
    if "window" not in document:
        raise UserError('A game file needs a [window] table with title = "...".')
    for place in _NAMED_TABLES:
        for name in table(document.get(place, {}), place):
            if not _NAME.fullmatch(name):
                raise UserError(f"{place}: The name {name!r} must be a letter, then letters, digits, - or _.")


def _training(builder: Builder, value: Any) -> tuple[str, dict[str, Any]]:
    """The agent, and the settings that go over the preset."""
    agent_mode, settings = "ppo", {}
    for key, given in table(value, "training").items():
        name = key.lstrip("-").replace("-", "_").lower()
        if name in ("network", "agent_mode") and ":" in str(given):
            raise UserError(f"training.{key} names code, which a game file may not. Give it as --{name}.")
        if name == "agent_mode":
            agent_mode = builder.value(str, given, f"training.{key}")
        else:
            settings[key] = given
    return agent_mode, settings


def _program(builder: Builder, value: Any) -> Program:
    given = {"folder": "."} | table(value, "launch")
    if isinstance(given.get("command"), str):
        with located("launch.command"):
            given["command"] = command_words(given["command"])
    return builder.part(Program, given, "launch")


def command_words(command: str) -> list[str]:
    """Split as a shell would, but with backslashes left alone on Windows, where they are in every path."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", "" if os.name == "nt" else "\\"
    try:
        return list(words)
    except ValueError as error:
        raise UserError(
            f"{error}. Close the quote, or in a game file give a list of words instead."
        ) from None


def _reader(builder: Builder, value: Any, place: str) -> Reader:
    given = dict(table(value, place))
    if "kind" not in given:
        raise UserError(f"{place} needs a kind: one of {', '.join(_READERS)}.")
    kind = builder.value(str, given.pop("kind"), f"{place}.kind").lower()
    if kind not in _READERS:
        with located(place):
            raise unknown("kind", kind, _READERS)
    return builder.part(_READERS[kind], given, place)


def _heads(builder: Builder, document: dict[str, Any]) -> dict[str, Buttons | Pointer]:
    heads = builder.value(Mapping[str, Pointer], document.get("pointers", {}), "pointers")
    buttons = {}
    for name, value in document.get("heads", {}).items():
        actions = builder.value(Mapping[str, Action], value, f"heads.{name}")
        with located(f"heads.{name}"):
            if name in heads:
                raise UserError("A pointer has the same name. Rename one of them.")
            buttons[name] = Buttons(actions)
    return buttons | heads
