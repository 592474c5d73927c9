"""Isaac and Bogwick's window, described to the screen bridge. They differ in how they are launched."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from playloop.games.isaac import hud, layout, rewards
from playloop.games.isaac.fight import art
from playloop.games.isaac.fight.rules import HALF_HEARTS
from playloop.games.isaac.settings import (
    BOGWICK_TITLE,
    BOSSES,
    DEFAULT_BOSS,
    RealSettings,
    require_default_boss,
)
from playloop.plugins import GameSpec, Launch, screen
from playloop.plugins.screen.description.actions import Macro
from playloop.plugins.screen.description.conditions import Readings
from playloop.plugins.screen.reading.readers import Reader
from playloop.plugins.screen.runtime.bridge import ScreenGames

_STEAM_ID = 250900
_ENTER, _ESCAPE = screen.Tap("enter"), screen.Tap("escape")
# These keep the bridge from starting an episode on such a frame. `_Referee` judges the episodes.
_ENDINGS = {
    "curse": screen.Ending(("curse == 1", "hearts unreadable"), "discard"),
    "death": screen.Ending(("hearts == 0",)),
    "kill": screen.Ending(("bar == 0", "skull == 0")),
}


class _BossFight(screen.ScreenGame):
    """A window whose observations, heads and rewards are the simulator's."""

    @property
    def spec(self) -> GameSpec:
        """The simulator's, so that one checkpoint fits every backend."""
        return rewards.SPEC


class _Referee(screen.Referee):
    """Judges with the function that the simulator uses."""

    def __init__(self, rules: screen.Rules, first: Readings) -> None:
        super().__init__(rules, first)
        start = _hud(first)
        self._tally = rewards.Tally(start.half_hearts, min(start.bar, layout.FULL_BAR), 0)

    def judge(self, readings: Readings) -> screen.Verdict:
        if None in readings.values():
            return screen.Verdict({}, truncated=_ENDINGS["curse"].shows(readings), valid=False)
        self._tally, outcome = rewards.judge(np, self._tally, _hud(readings))
        return screen.Verdict(
            terms={name: float(value) for name, value in outcome.terms.items()},
            score=float(outcome.score),
            terminated=bool(outcome.terminated),
            truncated=bool(outcome.truncated and not outcome.terminated),
            metrics={name: float(value) for name, value in outcome.metrics.items()},
        )


def bogwick() -> screen.ScreenGame:
    command = ("{python}", "-P", "-m", "playloop.games.isaac.fight.window", "{seed}")
    icon = art.sprites()["skull"][0]
    skull = screen.Sprite(hud.SKULL_BOX, icon)
    return _describe(BOGWICK_TITLE, screen.Program(command), skull, restart_steps(DEFAULT_BOSS), HALF_HEARTS)


def isaac(boss: str, settings: RealSettings) -> screen.ScreenGame:
    icon = settings.skull_icon
    skull = screen.Sprite(hud.SKULL_BOX, Path(icon).expanduser()) if icon else hud.RememberedSkull()
    steps = restart_steps(boss, settings.items)
    game = _describe(settings.window_title, screen.Program(steam_id=_STEAM_ID), skull, steps)
    # Steam is slow to start a game, and Isaac's pause menu takes a moment to slide away.
    return replace(game, window=replace(game.window, wait_seconds=120), resume=(_ESCAPE, screen.Wait(1)))


def restart_steps(boss: str, items: tuple[int, ...] = ()) -> Macro:
    """Start a new run, then give the items and go to the boss through the debug console."""
    wait = screen.Wait
    steps: Macro = (screen.Hold(("r",), 1.5), wait(1), screen.Tap("`"), wait(0.5))
    for command in (*(f"giveitem c{item}" for item in items), BOSSES[boss]):
        steps += (screen.Type(command), wait(0.1), _ENTER, wait(0.1))
    # The first closes the console, and the others skip the boss's introduction.
    steps += (_ENTER, wait(0.5), _ENTER, wait(0.5), _ENTER, wait(0.2))
    # Hush has a floor of its own, and waits in the room above.
    return (*steps, screen.Hold(("w",), 4)) if boss == "Hush" else steps


def build_window(launch: Launch) -> ScreenGames:
    require_default_boss(launch.map_name)
    return ScreenGames(bogwick(), launch.n_envs, launch.backend_settings, launch.seed)


def build_real(launch: Launch) -> ScreenGames:
    settings = launch.backend_settings
    return ScreenGames(isaac(launch.map_name, settings), launch.n_envs, settings, launch.seed)


def _describe(
    title: str, program: screen.Program, skull: Reader, restart: Macro, first_hearts: int = 1
) -> screen.ScreenGame:
    """A restart counts only with `first_hearts` half-hearts or more. Isaac's items can change how many he has."""
    height, width = layout.FRAME_SHAPE
    return _BossFight(
        window=screen.Window(title, layout.WIDTH, layout.HEIGHT),
        launch=program,
        picture=screen.Picture(width, height, layout.FRAMES, layout.FRAME_GAP / layout.TICKS_PER_SECOND),
        readers=hud.readers(skull),
        heads={
            "move": _buttons(layout.MOVES, layout.MOVE_KEYS),
            "attack": _buttons(layout.ATTACKS, layout.ATTACK_KEYS),
        },
        rules=screen.Rules(endings=_ENDINGS),
        restart=screen.Restart(
            restart, ready=(f"hearts >= {first_hearts}", f"bar >= {layout.NEARLY_FULL_BAR}")
        ),
        pause=(_ESCAPE,),
        decisions_per_second=layout.DECISIONS_PER_SECOND,
        referee=_Referee,
    )


def _buttons(choices: tuple[tuple[str, ...], ...], keys: dict[str, str]) -> screen.Buttons:
    actions = {layout.label(ways): screen.Action(tuple(keys[way] for way in ways)) for ways in choices}
    return screen.Buttons(actions)


def _hud(readings: Readings) -> rewards.Hud:
    return rewards.Hud(readings["hearts"], readings["bar"], bool(readings["skull"]))
