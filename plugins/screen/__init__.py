"""Play a desktop game through its pixels, keys and mouse. Importing this loads no capture or input library.

Describe the game as a `ScreenGame`, or read one with `load_game`, then hand it to `ScreenGames`.
"""

from typing import TYPE_CHECKING

from playloop.plugins.lazy import on_first_use
from playloop.plugins.screen.description.actions import (
    Action,
    Buttons,
    Click,
    Hold,
    Pointer,
    Tap,
    Type,
    Until,
    Wait,
    When,
)
from playloop.plugins.screen.description.game import Program, Restart, ScreenGame, ScreenSettings, Window
from playloop.plugins.screen.description.picture import Box, Picture
from playloop.plugins.screen.description.rules import Ending, Reward, Rules
from playloop.plugins.screen.reading.digits import Digits
from playloop.plugins.screen.reading.readers import Bar, Icons, Sprite
from playloop.plugins.screen.reading.referee import Referee, Verdict

if TYPE_CHECKING:
    from playloop.plugins.screen.description.game_file import load_game
    from playloop.plugins.screen.runtime.bridge import ScreenGames

__getattr__ = on_first_use(__name__, ScreenGames="runtime.bridge", load_game="description.game_file")

__all__ = [
    "Action",
    "Bar",
    "Box",
    "Buttons",
    "Click",
    "Digits",
    "Ending",
    "Hold",
    "Icons",
    "Picture",
    "Pointer",
    "Program",
    "Referee",
    "Restart",
    "Reward",
    "Rules",
    "ScreenGame",
    "ScreenGames",
    "ScreenSettings",
    "Sprite",
    "Tap",
    "Type",
    "Until",
    "Verdict",
    "Wait",
    "When",
    "Window",
    "load_game",
]
