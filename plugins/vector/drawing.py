"""Pictures of an environment that may have been made without a render mode."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from playloop.plugins.errors import reason

logger = logging.getLogger(__name__)

RENDER_MODE = "rgb_array"


class Painter:
    """Some games do extra work at every step while they have a render mode, so it is set only for drawing."""

    def __init__(self) -> None:
        self._has_failed = False

    def draw(self, env: Any) -> Any:
        """A picture, or for a vector environment one for each game. None if it draws none."""
        game = env.unwrapped
        modes = game.metadata.get("render_modes", ())
        if self._has_failed or not (RENDER_MODE in modes or game.render_mode == RENDER_MODE):
            return None
        try:
            _require_graphics(game)
            with _off_screen(), _render_mode(game):
                picture = np.array(env.render(), np.uint8)
            return picture[..., :3] if picture.ndim > 2 else np.stack([picture] * 3, axis=-1)
        except Exception as error:  # Many games need more packages to draw than to play.
            logger.warning(f"The game cannot draw, so there will be no pictures: {reason(error)}.")
            self._has_failed = True
            return None


def _require_graphics(game: Any) -> None:
    """Without a display, MuJoCo may end the whole process instead of raising."""
    has_graphics = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL")))
    if hasattr(game, "mujoco_renderer") and sys.platform == "linux" and not has_graphics:
        raise RuntimeError("MuJoCo needs a display, or MUJOCO_GL set to egl or osmesa.")


@contextlib.contextmanager
def _render_mode(game: Any) -> Iterator[None]:
    if (own := game.render_mode) == RENDER_MODE:
        yield
        return
    game.render_mode = RENDER_MODE
    try:
        yield
    finally:
        game.render_mode = own


@contextlib.contextmanager
def _off_screen() -> Iterator[None]:
    """Games that draw with pygame would look for a display, and complain where there is none."""
    added = [name for name in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER") if name not in os.environ]
    os.environ.update(dict.fromkeys(added, "dummy"))
    try:
        yield
    finally:
        for name in added:  # The window of --visualize must not inherit them.
            del os.environ[name]
