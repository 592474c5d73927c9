"""Refuse a screen game that cannot be played here, before TensorFlow takes its seconds to load."""

from playloop.config.resolution import Config
from playloop.plugins.screen import ScreenSettings
from playloop.system import signals


def require_screen(config: Config, windows: int = 1) -> None:
    """Other games pass."""
    if issubclass(config.selected.backend.settings, ScreenSettings):
        from playloop.plugins.screen.runtime.bridge import ScreenGames

        if isinstance(games := config.build_game(windows, evaluation=False), ScreenGames):
            if games.is_on_desktop:
                signals.must_clean_up.set()
            games.check_display()
            games.facts()  # It settles the clock, and refuses one that was asked for and does not work.
