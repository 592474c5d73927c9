"""The games command."""

from typing import Any

from playloop.config.resolution import Config
from playloop.plugins import registry
from playloop.runs.lookup import shipped_files
from playloop.system.environment import say
from playloop.system.tables import print_table


def list_games(config: Config) -> dict[str, Any]:
    games: dict[str, Any] = {
        name: {
            "summary": plugin.summary,
            "maps": list(plugin.maps),
            "backends": {backend_name: backend.label for backend_name, backend in plugin.backends.items()},
            "pretrained": [map_name for map_name in plugin.maps if shipped_files(plugin, map_name)],
        }
        for name, plugin in registry.available().items()
    }
    rows = [
        [
            f"{name}\n{game['summary']}",
            "\n".join(map_name + " *" * (map_name in game["pretrained"]) for map_name in game["maps"]),
            "\n".join(f"{backend}: {label}" for backend, label in game["backends"].items()),
        ]
        for name, game in games.items()
    ]
    print_table(["game", "maps (* has --pretrained weights)", "backends"], rows)
    for name in sorted(set(registry.game_names()) - games.keys()):
        say(f"The installed game {name} does not load. `playloop doctor` says why.")
    return {"games": games}
