"""The HUD readers, on Bogwick's frames and on crops of the real game."""

import os
from pathlib import Path

import cv2
import numpy as np
import pygame
import pytest
from isaac.helpers import staged, with_health

from playloop.games.isaac import hud, screen
from playloop.games.isaac.fight import scene
from playloop.games.isaac.fight.session import Session
from playloop.games.isaac.fight.window import Painter
from playloop.games.isaac.settings import RealSettings
from playloop.plugins.screen import Box
from playloop.plugins.screen.reading.pixels import load_image

GAME = screen.bogwick()


def sample(name):
    if "PLAYLOOP_SAMPLES" not in os.environ:
        pytest.skip("PLAYLOOP_SAMPLES is unset, and Isaac's own pixels cannot be shipped")
    return Path(os.environ["PLAYLOOP_SAMPLES"], "isaac", name)


def frame(hero=6, boss=2500):
    return scene.paint(scene.arrange(np, with_health(staged(), hero, boss)))


def shown(session):
    surface = pygame.Surface((960, 540))
    Painter(surface).draw(session)
    return pygame.surfarray.array3d(surface).swapaxes(0, 1)


@pytest.mark.slow
def test_readings_agree_with_the_true_state_on_2000_frames_at_three_brightnesses():
    random, session = np.random.default_rng(0), Session(seed=0)
    surface = pygame.Surface((960, 540), depth=32)
    painter, wrong, seen = Painter(surface), [], set()
    for index in range(2000):
        if index % 100 == 0:  # A new fight, part of the way through, so that all healths turn up.
            session.place = "start"
            session.press("return")
            session.press("return")
            session.fight = with_health(session.fight, random.integers(1, 7), 2500 - 35 * random.integers(72))
        session.tick(random.choice(["w", "a", "s", "d", "up"], 3).tolist())
        if index % 500 == 490:
            session.fight = with_health(session.fight, *((0, 70) if index % 1000 == 490 else (2, 0)))
        painter.draw(session)
        hero, boss = int(session.fight.hero.health), int(session.fight.boss.health)
        truth = {"hearts": hero, "bar": 3 * np.ceil(218 * boss / 2500), "skull": boss > 0, "curse": 0}
        seen.add((hero, boss > 0))
        pixels = np.asarray(surface.get_view("0")).view(np.uint8).reshape(540, 960, 4)
        for gain in (0.9, 1.0, 1.1):
            if GAME.read(Brightened(pixels, gain)) != truth:
                wrong.append((index, gain))
        del pixels  # It locks the surface.
    assert seen >= {(health, True) for health in range(7)} | {(2, False)}
    assert not wrong


class Brightened:
    """A BGRA frame as RGB at another brightness, working out only the pixels that are read."""

    def __init__(self, pixels, gain):
        self.pixels, self.gain = pixels, gain

    def __getitem__(self, place):
        return np.minimum(np.round(self.pixels[place][..., 2::-1] * self.gain), 255).astype(np.uint8)


def test_each_tear_takes_something_off_the_bar():
    counts = [GAME.read(frame(boss=health))["bar"] for health in (*range(2500, 0, -35), 0)]
    assert (counts[0], counts[-1]) == (654, 0)
    assert np.diff(counts).max() < 0


@pytest.mark.parametrize("keys", [("return",), ("return", "return", "escape"), ("return", "return", "`")])
def test_the_introduction_pause_screen_and_console_are_unreadable_rather_than_death_or_a_kill(keys):
    session = Session(seed=0)
    for key in keys:
        session.press(key)
    assert GAME.read(shown(session))["hearts"] is None


@pytest.mark.parametrize(
    "spoil", [np.zeros_like, lambda rgb: rgb // 3, lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)]
)
@pytest.mark.parametrize("health", [0, 3, 6])
def test_black_dimmed_and_swapped_frames_are_unreadable(spoil, health):
    assert GAME.read(spoil(frame(hero=health)))["hearts"] is None


def test_soul_and_black_hearts_count_into_the_second_row():
    pixels = frame(hero=5)
    soul, black = ((97, 117, 163), (72, 87, 121)), ((63, 63, 63), (48, 48, 48))
    for index, (left, right) in enumerate((soul, soul, black, black), start=3):
        row, column = 15 + 20 * (index // 6), 84 + 24 * (index % 6)
        pixels[row, column + 5], pixels[row, column + 17] = left, right
    assert GAME.read(pixels)["hearts"] == 13


@pytest.mark.parametrize(
    ("name", "halves"),
    [("4", 4), ("3_a", 3), ("3_b", 3), ("3_dimmed", None), ("4_channels_swapped", None)],
)
def test_real_heart_strips(name, halves):
    # They come from a later edition at another scale, so only the geometry differs.
    reader = hud.Hearts(Box(0, 15, 76, 315), columns=5, rows=1, probes=((15, 15), (15, 45)))
    assert reader(load_image(sample(f"hearts_{name}.jpg"))[..., :3]) == halves


@pytest.mark.parametrize("from_file", [False, True])
def test_the_real_skull_is_told_from_its_absence(from_file):
    icon = sample("boss_skull.png")
    game = screen.isaac("Monstro", RealSettings(skull_icon=str(icon) if from_file else None))
    full, blank, gone = frame(), frame(boss=0), frame(boss=0)
    for pixels in (full, blank):
        hud.SKULL_BOX.cut(pixels)[:] = load_image(icon)[..., :3]
    hud.SKULL_BOX.cut(gone)[:] = load_image(icon)[0, 0, :3]  # The room behind it.
    assert [game.read(pixels)["skull"] for pixels in (full, blank, gone)] == [1, 1, 0]
