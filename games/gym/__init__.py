"""Any Gymnasium environment, as `--game gym:ID`, `gym:MODULE:NAME` or `gym:FILE.py:NAME`."""

import functools
import re
from dataclasses import replace
from pathlib import Path

from playloop.games.gym import passed
from playloop.games.gym.settings import GymSettings, WorkerSettings, preset
from playloop.plugins import Backend, Launch, Plugin, UserError, registry
from playloop.plugins.contract import Game

_EXAMPLE = "CartPole-v1"


def _backends(env_id: str) -> dict[str, Backend]:
    thing = passed.latest(env_id)  # Taken now, since a later call may pass another of the same name.

    @functools.cache  # An origin remembers what has been found out about its game.
    def origin() -> object:
        return registry.load("playloop.games.gym.origins:find")(env_id, thing)

    def build(launch: Launch) -> Game:
        return registry.load("playloop.games.gym.game:build")(origin(), launch)

    return {"real": Backend("Gymnasium", build, WorkerSettings, extra="gym")}


def _member(env_id: str) -> Plugin:
    found = re.fullmatch(r"(?:\w[\w.]*:|.+\.(?i:py):|@)?(\w[\w./-]*)", env_id)
    if not found or registry.is_file(env_id):
        raise UserError(
            f"{env_id!r} is no Gymnasium id. Write one such as gym:{_EXAMPLE}, or gym:MODULE:NAME or "
            "gym:FILE.py:NAME for an id, a class or a function from there."
        )
    # Runs and files are named after the map, so it cannot hold a namespace's slash.
    return replace(plugin, maps=(found[1].replace("/", "-"),), backends=_backends(env_id))


plugin = Plugin(
    name="gym",
    summary="Any Gymnasium game, as --game gym:ID or gym:FILE.py:NAME",
    maps=(_EXAMPLE,),
    backends=_backends(_EXAMPLE),
    settings=GymSettings,
    preset=preset,
    pretrained=Path(__file__).parent / "pretrained",
    member=_member,
)
