"""Play games that are stepped one at a time from Python, each in a worker process or all in this one.

Write a `SoloGame`, then hand its `Recipe` to `playloop.plugins.process.bridge.ProcessGames`.
"""

from playloop.plugins.process.solo import ProcessSettings, Recipe, SoloGame

__all__ = ["ProcessSettings", "Recipe", "SoloGame"]
