"""The choices that decide which other settings exist: game, map, backend, preset and agent."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from playloop.agents import registry as agents
from playloop.config.commands import COMMANDS, CommandSpec
from playloop.config.flags import Catalogue, Given, concerning
from playloop.config.settings import PlaySettings, TrainSettings
from playloop.plugins import registry
from playloop.plugins.errors import match
from playloop.plugins.plugin import Backend, Choice, Plugin
from playloop.plugins.settings import declared


@dataclass(frozen=True)
class Selection:
    """The game that was chosen, with its map, backend, preset and agent."""

    game: str
    plugin: Plugin
    choice: Choice

    @property
    def backend(self) -> Backend:
        return self.plugin.backends[self.choice.backend]

    @property
    def agent(self) -> agents.AgentPlugin:
        return agents.find(self.choice.agent_mode)

    def sections(self, command: CommandSpec) -> tuple[type, ...]:
        agent = (self.agent.settings,) if TrainSettings in command.sections else ()
        return (*command.sections, *agent, self.plugin.settings, self.backend.settings)

    def catalogue(self, command: CommandSpec) -> Catalogue:
        return Catalogue(self.sections(command), {**self.plugin.aliases, **command.aliases})

    def values(self) -> dict[str, Any]:
        names = ("preset", "map_name", "backend", "agent_mode")
        return {"game": self.game} | {name: getattr(self.choice, name) for name in names}


def select(values: Mapping[str, Any]) -> Selection:
    game, map_name = values.get("game"), values.get("map_name")
    settings = declared(PlaySettings) | declared(TrainSettings)
    with concerning(settings["map_name"]):
        if game is None:
            game = registry.DEFAULT_GAME if map_name is None else registry.owner(map_name)
    with concerning(settings["game"]):
        plugin, preset = registry.find(game), values.get("preset", "fast")
    with concerning(settings["map_name"]):
        map_name = map_name or plugin.default_maps.get(preset, plugin.maps[0])
        map_name = match(f"{plugin.name} map", map_name, plugin.maps)
    with concerning(settings["backend"]):
        backend = values.get("backend") or next(iter(plugin.backends))
        backend = match(f"{plugin.name} backend", backend, plugin.backends)
    with concerning(settings["agent_mode"]):
        agent_mode = agents.canonical(values.get("agent_mode") or plugin.agent_mode)
    choice = Choice(preset, map_name, backend, agent_mode, values.get("network"))
    return Selection(registry.canonical(game), plugin, choice)


def owners(item: Given, selection: Selection | None = None) -> list[str]:
    """Every place where a setting does apply, in words."""
    places = {
        f"the {word} command": Catalogue(spec.sections, spec.aliases) for word, spec in COMMANDS.items()
    }
    for mode, agent in agents.available().items():
        places[f"training with --agent_mode {mode}"] = Catalogue([agent.settings])
    plugins = registry.available() | ({selection.game: selection.plugin} if selection else {})
    for game, plugin in plugins.items():
        places[f"--game {game}"] = Catalogue([plugin.settings])
        for name, backend in plugin.backends.items():
            places[f"--game {game} --backend {name}"] = Catalogue([backend.settings])
    aliased = [
        f"training --game {game}" for game, plugin in plugins.items() if item.spelling in plugin.aliases
    ]
    return [place for place, catalogue in places.items() if item in catalogue] or aliased
