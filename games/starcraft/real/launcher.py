"""Check the installation and describe the games to the process bridge. pysc2 is imported only in the workers."""

import dataclasses
import functools
import logging
import math
import tempfile
from pathlib import Path

from playloop.games.starcraft.maps import MINIGAMES
from playloop.games.starcraft.real import compatibility, install
from playloop.games.starcraft.specs import game_spec
from playloop.plugins import Launch, UserError
from playloop.plugins.process import ProcessGames, Recipe

logger = logging.getLogger(__name__)

_GAME_BYTES = 600e6


def build(launch: Launch) -> ProcessGames:
    found, settings = install.find(), launch.backend_settings
    found.require_maps([launch.map_name])
    compatibility.require_pysc2()
    _warn_once(found.caution)
    spec = game_spec(MINIGAMES[launch.map_name], launch.settings)
    # The game shows nothing to count shaping terms from, so a weight for one is refused rather than ignored.
    spec = dataclasses.replace(spec, terms={"score": spec.terms["score"]})
    options = {
        "root": str(found.root),
        "version": found.version,
        "map_name": launch.map_name,
        "settings": dataclasses.asdict(launch.settings),
        # pysc2 has one timeout for everything, which must not come before the bridge's deadlines.
        "timeout": math.ceil(max(settings.step_timeout, settings.start_timeout)) + 1,
        "replay_dir": settings.replay_dir and _writable_folder(settings.replay_dir),
        "replay_interval": settings.save_replay_episodes,
    }
    return ProcessGames(
        spec, Recipe("playloop.games.starcraft.real.game:RealGame", options, _GAME_BYTES), launch
    )


@functools.cache
def _warn_once(caution: str) -> None:
    if caution:
        logger.warning(f"Warning: {caution}")


def _writable_folder(name: str) -> str:
    """Absolute, since pysc2 takes any other path to be within the game's folder."""
    folder = Path(name).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(
            f"Cannot save replays in {folder}: {error.strerror}. Choose another --replay_dir."
        ) from None
    return str(folder)
