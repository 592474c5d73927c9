"""Play a desktop game through its pixels, keys and mouse. Importing this loads no capture or input library.

Describe the game as a `ScreenGame`, then hand it to `playloop.plugins.screen.bridge.ScreenGames`.
"""

from playloop.plugins.screen.actions import Action, Buttons, Click, Hold, Pointer, Tap, Type, Until, Wait
from playloop.plugins.screen.description import Program, Restart, ScreenGame, ScreenSettings, Window
from playloop.plugins.screen.picture import Box, Picture
from playloop.plugins.screen.readers import Bar, Digits, Icons, Sprite
from playloop.plugins.screen.rules import Ending, Referee, Reward, Rules, Verdict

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
    "ScreenSettings",
    "Sprite",
    "Tap",
    "Type",
    "Until",
    "Verdict",
    "Wait",
    "Window",
]
