"""Craftax and Craftax-Classic (Matthews et al., 2024), from the `craftax` package."""

from pathlib import Path

from playloop.games.craftax.presets import preset
from playloop.games.craftax.settings import MAPS, CraftaxSettings
from playloop.plugins import Backend, Plugin

plugin = Plugin(
    name="craftax",
    summary="Survive, gather and craft in a new world each episode",
    maps=MAPS,
    backends={"real": Backend("the craftax package", "playloop.games.craftax.game:build", extra="craftax")},
    settings=CraftaxSettings,
    preset=preset,
    default_maps={"reference": "Craftax-Symbolic-v1"},
    pretrained=Path(__file__).parent / "pretrained",
)
