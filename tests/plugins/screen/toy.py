"""The toy game's description, and ways to play it that wait for results rather than for the clock."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from playloop.plugins.screen import (
    Action,
    Bar,
    Box,
    Buttons,
    Ending,
    Picture,
    Program,
    Restart,
    Reward,
    Rules,
    ScreenGame,
    Tap,
    Window,
)

TITLE = "Toy (game)+"
SCRIPT = str(Path(__file__).with_name("toy_game.py"))
KEYS = ("none", "a", "x", "u", "f", "c", "left", "q")
PATIENCE = 40  # Seconds. Only a failing test waits this long.


def toy_game(folder, *arguments, **changes):
    game = ScreenGame(
        Window(TITLE, 160, 120, wait_seconds=PATIENCE),
        Program(("{python}", SCRIPT, str(folder), "{index}", "{seed}", *arguments)),
        Picture(16, 12, frames=3),
        readers={
            "points": Bar(Box(10, 10, 11, 110), ((255, 0, 0),), empty=((0, 0, 255),)),
            "alive": Bar(Box(20, 10, 24, 14), ((0, 255, 0),), full=1),
        },
        heads={"key": Buttons({name: Action(() if name == "none" else (name,)) for name in KEYS})},
        rules=Rules(
            rewards={"point": Reward(0.5, per="rise of points"), "death": Reward(-1, when=("death",))},
            endings={"death": Ending(("alive == 0",))},
            score="change of points",
        ),
        restart=Restart((Tap("r"),), ready=("alive == 1", "points == 0"), wait_seconds=0.5, attempts=80),
        pause=(Tap("p"),),
        decisions_per_second=10,
    )
    return replace(game, **changes)


def events(folder, index=0):
    path = Path(folder, f"{index}.log")
    return path.read_text().splitlines() if path.exists() else []


def launches(folder, index=0):
    """The process id and seed of each launch."""
    lines = [line.split()[1:] for line in events(folder, index) if line.startswith("launched")]
    return [tuple(int(part.partition("=")[2]) for part in line) for line in lines]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.03)
    return result


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def play(games, *keys, until):
    """Hold one key in each game until a step satisfies `until`. Returns every step."""
    actions, steps = {"key": np.array([KEYS.index(key) for key in keys])}, []

    def step():
        steps.append(games.step(actions))
        return until(steps[-1])

    wait_for(step)
    return steps
