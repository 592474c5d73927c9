"""Read a command line and run it. Nothing here imports JAX or TensorFlow until a command needs them."""

import json
import math
from dataclasses import dataclass, replace
from typing import Any, Literal, get_origin

from playloop import __version__
from playloop.cli.help_text import help_text
from playloop.config import flags
from playloop.config.commands import COMMANDS, CommandSpec, all_commands
from playloop.config.flags import Catalogue, Given
from playloop.config.resolution import resolve
from playloop.config.selection import Selection
from playloop.config.settings import OutputSettings
from playloop.plugins import registry
from playloop.plugins.errors import match
from playloop.plugins.settings import setting
from playloop.system import environment


@dataclass(frozen=True)
class _Mode:
    """How the published systems ask for an evaluation."""

    mode: Literal["train", "eval"] = setting("train", "Write train or eval.")
    training: bool = setting(True, "--notraining evaluates.")

    @property
    def evaluates(self) -> bool:
        return self.mode == "eval" or not self.training


@dataclass(frozen=True)
class _Label:
    """The run's label"""

    machine: str | None = setting(None, "As given when it was trained.")


# For a training command with --mode eval or --notraining added. It keeps training's --machine, -n and -d.
_EVAL_OF_TRAINING_LINE = replace(
    COMMANDS["eval"],
    own_sections=(*COMMANDS["eval"].own_sections, _Label),
    aliases={**COMMANDS["eval"].aliases, **COMMANDS["train"].aliases},
)


def run_command(arguments: list[str]) -> int:
    """Returns the exit code of a command that raised nothing."""
    environment.prepare()
    word, arguments = "train", list(arguments)
    if arguments and not arguments[0].startswith("-"):
        word = arguments.pop(0)
    commands = COMMANDS if word in COMMANDS else all_commands()
    word = match("command", word, commands)
    given = _read(arguments, commands[word])
    given, mode = _take_mode(given) if word == "train" else (given, _Mode())
    word, command = ("eval", _EVAL_OF_TRAINING_LINE) if mode.evaluates else (word, commands[word])

    spellings = {item.spelling for item in given}
    if "version" in spellings:
        print(f"playloop {__version__}")
        return 0
    passed_on: list[Given] = []
    if command.passes_on:
        own = Catalogue(command.sections, command.aliases)
        given, passed_on = (
            [item for item in given if item in own],
            [item for item in given if item not in own],
        )
    if spellings & {"help", "h"}:
        others = [item for item in given if item.spelling not in ("help", "h")]
        print(help_text(word, command, resolve(command, others, find_source=False, lenient=mode.evaluates)))
        return 0

    config = resolve(command, given, lenient=mode.evaluates)
    if config.selection:
        _mention_installed(config.selection)
    run = registry.load(command.run)
    if command.standalone:
        result = run(config.section(command.sections[0]), config.output_dir)
    else:
        result = run(config, passed_on) if command.passes_on else run(config)
    if config.section(OutputSettings).json:
        print(json.dumps(_without_nan(result)), flush=True)
    return 2 if result.get("problems") else 0


def _read(arguments: list[str], command: CommandSpec) -> list[Given]:
    if not command.operand:
        return flags.from_arguments(arguments)
    settings = Catalogue(command.sections).settings
    switches = [name for name, declared in settings.items() if declared.kind is bool]
    several = get_origin(settings[command.operand[0]].kind) is tuple
    return flags.from_arguments(arguments, command.operand[0], switches, several)


def _mention_installed(selection: Selection) -> None:
    for name, backend in selection.plugin.backends.items():
        if name != selection.choice.backend and (found := backend.detect()):
            environment.say(f"Found {found}. This run does not use it; --backend {name} would.")


def _take_mode(given: list[Given]) -> tuple[list[Given], _Mode]:
    modes, command = Catalogue([_Mode]), _EVAL_OF_TRAINING_LINE
    mode, rest = _Mode(**modes.read(given)), [item for item in given if item not in modes]
    typed = Catalogue(command.sections, command.aliases).read(rest) if mode.mode == "eval" else {}
    if mode.mode == "eval" and "episodes" not in typed:
        # It plays the fixed levels, with JaxUED's defaults for whatever was not typed.
        defaults = {"n_eval_levels": 5, "num_eval_steps": 2048}
        rest += [Given(name, value, "--mode eval") for name, value in defaults.items() if name not in typed]
    return rest, mode


def _without_nan(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
