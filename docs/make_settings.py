"""Write docs/settings.md from the declared settings: python docs/make_settings.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from playloop.agents import registry as agents
from playloop.config.commands import all_commands
from playloop.config.flags import as_typed
from playloop.plugins import registry
from playloop.plugins.settings import Setting, declared

PAGE = Path(__file__).with_name("settings.md")
_INTRODUCTION = """# Settings

`python docs/make_settings.py` writes this page from the declared settings. It gives each one's own default, which a
game's preset may change: `playloop COMMAND --help --game NAME` shows the values in force.
[Training](training.md#settings) says how to write them.
A run cannot continue with another value of one marked †.
"""
_MOST_CHOICES = 8


def page() -> str:
    """Each setting stands once, under all that take it."""
    takers: dict[str, list[str]] = {}
    for taker, section in _sections():
        for setting in declared(section).values():
            takers.setdefault(_row(setting), []).append(taker)
    tables: dict[str, list[str]] = {}
    for row, names in takers.items():
        tables.setdefault(", ".join(f"`{name}`" for name in dict.fromkeys(names)), []).append(row)
    head = "| Setting | Default | Values | Meaning |\n|---|---|---|---|\n"
    return _INTRODUCTION + "".join(f"\n## {title}\n\n{head}{''.join(rows)}" for title, rows in tables.items())


def _sections() -> Iterator[tuple[str, type]]:
    for word, command in all_commands().items():
        yield from ((word, section) for section in command.sections)
    for name, agent in agents.available().items():
        yield f"--agent_mode {name}", agent.settings
    plugins = registry.available() | {
        "FILE.toml": registry.find(str(PAGE.parents[1] / "examples/xgalaga/xgalaga.toml"))
    }
    for name, plugin in plugins.items():
        yield f"--game {name}", plugin.settings
        for backend, way in plugin.backends.items():
            yield f"--game {name}" + f" --backend {backend}" * (len(plugin.backends) > 1), way.settings


def _row(setting: Setting) -> str:
    names = ", ".join(f"`--{name}`" for name in (setting.name, *setting.aliases)) + " †" * setting.fixed
    default = as_typed(setting.default)
    cells = (names, default and f"`{default}`", _values(setting), setting.help)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def _values(setting: Setting) -> str:
    choices = get_args(setting.kind) if get_origin(setting.kind) is Literal else setting.choices
    if choices:
        return ", ".join(choices[:_MOST_CHOICES]) + ", …" * (len(choices) > _MOST_CHOICES)
    bounds = {"≥": setting.at_least, ">": setting.above, "≤": setting.at_most}
    return ", ".join(f"{sign} {bound:,}" for sign, bound in bounds.items() if bound is not None)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
