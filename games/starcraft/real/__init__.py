"""StarCraft II itself, through DeepMind's pysc2. Importing this loads neither."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from playloop.games.starcraft.real import install
from playloop.plugins import Backend, Choice, setting
from playloop.plugins.process import ProcessSettings

_MOST_PRESET_GAMES = 4  # Each takes a core, and most of a gigabyte.


@dataclass(frozen=True)
class RealSettings(ProcessSettings):
    """StarCraft II itself"""

    replay_dir: str | None = setting(None, "Save .SC2Replay files in this folder.", remembered=False)
    save_replay_episodes: int = setting(
        1, "Each game saves every this many episodes.", at_least=1, needs="replay_dir", remembered=False
    )


backend = Backend(
    "StarCraft II, through pysc2",
    f"{__name__}.launcher:build",
    RealSettings,
    extra="starcraft",
    detect=install.detect,
    check=install.check,
)


def adapt(choice: Choice, preset: Mapping[str, Any]) -> Mapping[str, Any]:
    """A preset for this backend has fewer games, and longer rollouts that keep an update's size."""
    if choice.backend != "real":
        return preset
    games = min(preset["n_envs"], _MOST_PRESET_GAMES)
    # Shaping terms are read from the simulator's state, which the game does not show.
    weights = {name: weight for name, weight in preset.get("reward_weights", {}).items() if name == "score"}
    steps = preset["n_steps_per_batch"] * preset["n_envs"] // games
    return {**preset, "n_envs": games, "n_steps_per_batch": steps, "reward_weights": weights}
