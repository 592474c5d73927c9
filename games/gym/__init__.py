"""Any Gymnasium environment with discrete actions, as `--game gym:ID`."""

import re
from dataclasses import replace
from pathlib import Path

from playloop.games.gym.settings import GymSettings, WorkerSettings, preset
from playloop.plugins import Backend, Launch, Plugin, UserError, registry
from playloop.plugins.contract import Game

_EXAMPLE = "CartPole-v1"


def _backends(env_id: str) -> dict[str, Backend]:
    def build(launch: Launch) -> Game:
        return registry.load("playloop.games.gym.game:build")(env_id, launch)

    return {"real": Backend("Gymnasium", build, WorkerSettings, extra="gym")}


def _member(env_id: str) -> Plugin:
    found = re.fullmatch(r"(?:\w[\w.]*:)?(\w[\w./-]*)", env_id)
    if not found:
        raise UserError(
            f"{env_id!r} is no Gymnasium id. Write one such as gym:{_EXAMPLE}, "
            "or gym:MODULE:ID to import the module that registers it."
        )
    # Runs and files are named after the map, so it cannot hold a namespace's slash.
    return replace(plugin, maps=(found[1].replace("/", "-"),), backends=_backends(env_id))


plugin = Plugin(
    name="gym",
    summary="Any Gymnasium game with discrete actions, as --game gym:ID",
    maps=(_EXAMPLE,),
    backends=_backends(_EXAMPLE),
    settings=GymSettings,
    preset=preset,
    pretrained=Path(__file__).parent / "pretrained",
    member=_member,
)
