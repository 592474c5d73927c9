"""The description of paced_game.py."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from playloop.plugins.screen import (
    Action,
    Bar,
    Box,
    Buttons,
    Picture,
    Program,
    Restart,
    Reward,
    Rules,
    ScreenGame,
    Tap,
    Window,
)

SCRIPT = str(Path(__file__).with_name("paced_game.py"))


def paced_game(folder, way="sleep", launcher=(), **changes):
    game = ScreenGame(
        Window("Paced", 500, 20, wait_seconds=40),
        Program((*launcher, "{python}", SCRIPT, way, str(folder), "{index}")),
        Picture(8, 8, frames=3),
        readers={
            name: Bar(Box(row, 0, row + 1, 500), ((255, 0, 0),))
            for row, name in enumerate(("frames", "held"))
        },
        heads={"key": Buttons({"none": Action(), "a": Action(("a",))})},
        rules=Rules({"held": Reward(per="rise of held")}),
        restart=Restart((Tap("r"),)),
        decisions_per_second=10,
    )
    return replace(game, **changes)


def step(games, hold=False):
    return games.step({"key": np.full(games.count, int(hold))})


def opening(folder, index=0):
    """The game's process, the date that it saw, and how long opening the display seemed to take."""
    pid, date, age = Path(folder, f"{index}.opened").read_text().split()
    return psutil.Process(int(pid)), float(date), float(age)
