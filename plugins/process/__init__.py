"""Play games that are stepped one at a time from Python, each in a worker process or all in this one.

Write a `SoloGame`, then hand its `Recipe` to `ProcessGames`.
"""

from typing import TYPE_CHECKING

from playloop.plugins.lazy import on_first_use
from playloop.plugins.process.solo import ProcessSettings, Recipe, SoloGame

if TYPE_CHECKING:
    from playloop.plugins.process.bridge import ProcessGames

__all__ = ["ProcessGames", "ProcessSettings", "Recipe", "SoloGame"]
__getattr__ = on_first_use(__name__, ProcessGames="bridge")
