"""What surrounds the fight in the window: Isaac's keys, pause screen and debug console. No pygame here."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from playloop.games.isaac import layout
from playloop.games.isaac.fight import rules, scene
from playloop.games.isaac.settings import BOSSES, DEFAULT_BOSS

NEW_RUN_TICKS = 30  # How long R must be held.
_INTRO_TICKS = 60
_CONSOLE_KEY = "`"
_CONSOLE_WIDTH, _CONSOLE_LINES = 60, 6


class Session:
    """Call `press` for each key as it goes down, and `tick` 30 times a second with those held."""

    place: Literal["start", "intro", "fight"]
    fight: rules.Fight

    def __init__(self, seed: int | None = None) -> None:
        self._seeds = np.random.default_rng(seed)
        self.paused = False
        self.typed: str | None = None  # The console's line, or None while it is closed.
        self.log: list[str] = []
        self._new_run_held = self._intro_left = 0
        self._new_run()

    @property
    def over(self) -> bool:
        return self.place == "fight" and (self.fight.hero.health == 0 or self.fight.boss.health == 0)

    def press(self, key: str, character: str = "") -> None:
        """`key` is the key's name, and `character` what it types."""
        if self.typed is not None:
            self._type(self.typed, key, character)
        elif key == _CONSOLE_KEY:
            self.typed = ""
        elif key == "escape":
            self.paused = not self.paused
        elif key == "return" and not self.paused:
            if self.place == "intro":
                self.place = "fight"
            elif self.place == "start" or self.over:
                self._new_run()
                self._meet_boss()

    def tick(self, held: Sequence[str]) -> None:
        """`held` is in the order pressed. Of two arrow keys, the later one aims."""
        if self.typed is not None:
            return
        self._new_run_held = self._new_run_held + 1 if "r" in held else 0
        if self._new_run_held == NEW_RUN_TICKS:
            self._new_run()
        if self.paused:
            return
        if self.place == "intro":
            self._intro_left -= 1
            self.place = "intro" if self._intro_left else "fight"
            return
        walks = tuple(way for way, key in layout.MOVE_KEYS.items() if key in held)
        aims = [way for pressed in held for way, key in layout.ATTACK_KEYS.items() if key == pressed]
        walk, aim = layout.heading(walks), layout.heading(tuple(aims[-1:]))
        self.fight = rules.tick(np, self.fight, np.array(walk), np.array(aim))

    def scene(self) -> scene.Scene:
        return scene.arrange(np, self.fight)

    def _new_run(self) -> None:
        """An empty room, which is a fight whose boss is already gone."""
        fight = rules.new_fight(np, 0)
        self.fight = fight._replace(boss=fight.boss._replace(health=np.int32(0)))
        self.place = "start"
        self.paused = False

    def _meet_boss(self) -> None:
        fight = rules.new_fight(np, self._seeds.integers(2**32))
        # As in Isaac, changing rooms heals nobody.
        self.fight = fight._replace(hero=fight.hero._replace(health=self.fight.hero.health))
        self.place, self._intro_left = "intro", _INTRO_TICKS

    def _type(self, line: str, key: str, character: str) -> None:
        if key in (_CONSOLE_KEY, "escape") or (key == "return" and not line):
            self.typed = None
        elif key == "return":
            self.log = [*self.log, f"> {line}", self._run(line)][-_CONSOLE_LINES:]
            self.typed = ""
        elif key == "backspace":
            self.typed = line[:-1]
        elif character.isprintable():
            self.typed = (line + character)[:_CONSOLE_WIDTH]

    def _run(self, line: str) -> str:
        if line.lower().split() != BOSSES[DEFAULT_BOSS].split():
            return f"The only command here is: {BOSSES[DEFAULT_BOSS]}"
        self._meet_boss()
        return "Changed room."
