"""--help, written from the declared settings and showing the values that the command would use."""

import shutil
import textwrap
from typing import Literal, get_args, get_origin

from playloop.config.commands import CommandSpec, all_commands
from playloop.config.flags import as_typed
from playloop.config.resolution import Config
from playloop.plugins.settings import Setting, declared


def help_text(word: str, command: CommandSpec, config: Config) -> str:
    lines = [
        f"usage: playloop {'[train]' if word == 'train' else word}{command.usage} [--setting value ...]",
        "",
        command.summary,
    ]
    if word == "train":
        lines += ["", "Commands"] + [f"  {name:<10}{spec.summary}" for name, spec in all_commands().items()]
    titles = {section: (section.__doc__ or "").strip() for section in command.sections}
    if selection := config.selection:
        choice = selection.choice
        lines += [
            "",
            f"Values are those of {choice.map_name}'s {choice.preset} preset. For other settings, add",
            "--game, --map_name, --backend, --agent_mode or --preset. Turn a switch off with --no-NAME.",
        ]
        titles = dict.fromkeys(selection.sections(command), f"The agent {choice.agent_mode}") | titles
        titles[selection.plugin.settings] = f"The game {selection.plugin.name}"
        titles[selection.backend.settings] = f"The backend {choice.backend}"
    for section, title in titles.items():
        if settings := declared(section).values():
            lines += ["", title if "(" not in title and "\n" not in title else "Settings"]
            lines += [line for setting in settings for line in _entry(setting, config)]
    return "\n".join(lines)


def _entry(setting: Setting, config: Config) -> list[str]:
    aliases = [alias for alias, name in config.catalogue.spellings.items() if name == setting.name][1:]
    spellings = ", ".join(f"{'-' if len(name) <= 2 else '--'}{name}" for name in (setting.name, *aliases))
    choices = f" {'|'.join(get_args(setting.kind))}" if get_origin(setting.kind) is Literal else ""
    width = min(max(shutil.get_terminal_size().columns, 40), 110)
    value = config.value_of(setting)
    text = f"{setting.help} [{'hidden' if setting.secret and value else as_typed(value)}]"
    return [
        f"  {spellings}{choices}",
        *textwrap.wrap(text, width, initial_indent=" " * 6, subsequent_indent=" " * 6),
    ]
