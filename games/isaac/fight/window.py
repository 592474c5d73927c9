"""Bogwick in a real window: `playloop bogwick`, or `python -m playloop.games.isaac.fight.window [SEED]`."""

import os
import sys
import time
from pathlib import Path
from typing import Any

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
# SDL would otherwise show frames through OpenGL, which a virtual display emulates at great cost.
os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")

import pygame

from playloop.games.isaac import layout
from playloop.games.isaac.fight import art, scene
from playloop.games.isaac.fight.session import Session
from playloop.games.isaac.settings import BOGWICK_TITLE, BogwickSettings
from playloop.plugins import UserError

_TEXT = (235, 228, 205)
_HELP = "W A S D walk    arrows fire    Escape pauses    hold R for a new run"
_UNSEEN_DRIVERS = ("offscreen", "dummy")  # What SDL falls back on where there is no display.


class Painter:
    """Draws a session on a surface."""

    def __init__(self, screen: pygame.Surface) -> None:
        pygame.font.init()
        self._screen = screen
        self._large, self._small = pygame.font.Font(None, 72), pygame.font.Font(None, 28)
        self._room = screen.copy()  # In the screen's own format, so that drawing it is a plain copy.
        pygame.surfarray.blit_array(self._room, art.room().swapaxes(0, 1))
        self._sprites = {
            name: [pygame.image.frombytes(rgba.tobytes(), rgba.shape[1::-1], "RGBA") for rgba in variants]
            for name, variants in art.sprites().items()
        }

    def draw(self, session: Session) -> None:
        if session.place == "intro":
            self._draw_intro()
        else:
            self._screen.blit(self._room, (0, 0))
            for name, variant, left, top in scene.visible(session.scene()):
                self._screen.blit(self._sprites[name][variant], (left, top))
        if session.paused:
            self._screen.fill((90, 90, 90), special_flags=pygame.BLEND_RGB_MULT)
            self._announce("Paused", _HELP)
        elif session.place == "start":
            self._announce("Enter to fight", _HELP)
        elif session.over:
            self._announce(
                "The bog is quiet" if session.fight.hero.health else "Snuffed out", "Enter to retry"
            )
        if session.typed is not None:
            self._draw_console([*session.log, f"> {session.typed}_"])

    def _draw_intro(self) -> None:
        self._screen.fill((30, 44, 38))
        for name, variant, x in (("hero", art.HERO_LOOKS.index((1, 0)), 270), ("boss", 0, 650)):
            portrait = pygame.transform.scale_by(self._sprites[name][variant], 3)
            self._screen.blit(portrait, portrait.get_rect(midbottom=(x, 500)))
        self._announce("Wick  vs  Old Grubble", "Enter to begin", top=90)

    def _draw_console(self, lines: list[str]) -> None:
        self._screen.fill((40, 40, 40), special_flags=pygame.BLEND_RGB_MULT)
        for row, line in enumerate(reversed(lines)):
            self._screen.blit(self._small.render(line, True, _TEXT), (40, 460 - 30 * row))

    def _announce(self, headline: str, detail: str, top: int = 170) -> None:
        for font, text, y in ((self._large, headline, top), (self._small, detail, top + 70)):
            words = font.render(text, True, _TEXT)
            self._screen.blit(words, words.get_rect(midtop=(layout.WIDTH // 2, y)))


def play(settings: BogwickSettings, output_dir: Path | None = None) -> dict[str, Any]:
    """Show the window until it is closed."""
    screen = _open_window()
    painter, session, held = Painter(screen), Session(settings.seed), list[str]()
    due = time.monotonic()
    try:
        while _take_events(session, held):
            session.tick(held)
            painter.draw(session)
            pygame.display.flip()
            # After a stall the game carries on from now, rather than racing to catch up.
            due = max(due + 1 / layout.TICKS_PER_SECOND, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))
    finally:
        pygame.quit()
    return {}


def _open_window() -> pygame.Surface:
    try:
        pygame.display.init()
        if pygame.display.get_driver() in _UNSEEN_DRIVERS:
            raise pygame.error("there is no display")
        pygame.display.set_caption(BOGWICK_TITLE)
        return pygame.display.set_mode((layout.WIDTH, layout.HEIGHT))
    except pygame.error as error:
        raise UserError(f"Bogwick cannot open its window: {error}. Run it on a desktop.") from None


def _take_events(session: Session, held: list[str]) -> bool:
    """Pass presses on, and keep `held` current. Returns False once the window is closed."""
    for event in pygame.event.get():
        if event.type == pygame.QUIT:
            return False
        if event.type in (pygame.KEYDOWN, pygame.KEYUP):
            key = pygame.key.name(event.key)
            held[:] = [other for other in held if other != key]
            if event.type == pygame.KEYDOWN:
                held.append(key)
                session.press(key, event.unicode)
    return True


if __name__ == "__main__":
    play(BogwickSettings(seed=int(sys.argv[1]) if sys.argv[1:] else None))
