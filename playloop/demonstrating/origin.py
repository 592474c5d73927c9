"""Which game a recording is of. Two games can have the same specs, so their names are compared too."""

import json

from playloop.agents.imitation import layout
from playloop.config.resolution import Config
from playloop.system.environment import say


def origin_of(config: Config) -> dict[str, str]:
    choice = config.selected.choice
    return {"game": config.selected.plugin.name, "map_name": choice.map_name, "backend": choice.backend}


def check_origin(config: Config) -> None:
    """Refuse --demonstrations that are missing or of another game, before TensorFlow takes its seconds to load."""
    path, here = config.demonstrations, origin_of(config)
    if path is None or (config.continues and "demonstrations" not in config.typed):
        return
    metadata = layout.read_metadata(path)
    if there := metadata.get("playloop"):
        if there["game"] != here["game"]:
            layout.refuse_misfit(path, [f"it was recorded on {there['game']}, not {here['game']}"])
        recorded_on = there["map_name"]
    else:
        try:
            recorded_on = str(json.loads(metadata["env_spec"])["id"])
        except (ValueError, LookupError, TypeError):
            return
    if recorded_on != here["map_name"]:
        say(f"Warning: {path} was recorded on {recorded_on}, and this run plays {here['map_name']}.")
