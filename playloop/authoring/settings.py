"""The settings of the new-game and check commands."""

from dataclasses import dataclass

from playloop.plugins.settings import setting


@dataclass(frozen=True)
class NewGameSettings:
    """The new game"""

    name: str | None = setting(None, "Its name, which is also its folder's and its Python module's.")


@dataclass(frozen=True)
class CheckSettings:
    """Checking"""

    n_steps: int = setting(300, "Steps of random play on each map.", at_least=1, at_most=1_000_000)
    n_envs: int = setting(2, "Games played at once, unless the game's preset says.", at_least=1, at_most=4096)
