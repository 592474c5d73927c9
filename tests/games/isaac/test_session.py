"""The window's keys, pause screen and console, without a window."""

import numpy as np
import pytest

from playloop.games.isaac import screen
from playloop.games.isaac.fight import window
from playloop.games.isaac.fight.session import Session
from playloop.games.isaac.settings import BogwickSettings
from playloop.plugins import UserError
from playloop.plugins.screen import Hold, Tap, Type, Wait


def run(session, macro):
    def wait(seconds, held=()):
        for _ in range(round(30 * seconds)):
            session.tick(held)

    for step in macro:
        match step:
            case Hold(keys, seconds):
                wait(seconds, keys)
            case Tap(key):
                session.press("return" if key == "enter" else key)
            case Type(text):
                for character in text:
                    session.press(character, character)
            case Wait(seconds):
                wait(seconds)


def fighting(seed=0):
    session = Session(seed)
    session.press("return")
    session.press("return")
    return session


@pytest.mark.parametrize("seconds_idle", [0, 25])
@pytest.mark.parametrize("paused", [False, True])
def test_isaacs_restart_brings_a_fresh_fight_from_life_death_or_pause(seconds_idle, paused):
    session = fighting()
    run(session, [Hold(("up",), 1), Wait(seconds_idle), *[Tap("escape")] * paused])
    assert session.fight.boss.health < 2500 and session.over == bool(seconds_idle)
    run(session, screen.restart_steps("Monstro"))
    assert (session.place, session.paused, session.typed) == ("fight", False, None)
    assert (session.fight.hero.health, session.fight.boss.health, session.fight.tick) == (6, 2500, 21)


def test_items_are_given_before_going_to_the_boss():
    typed = [step.text for step in screen.restart_steps("Wrath", (1, 245)) if isinstance(step, Type)]
    assert typed == ["giveitem c1", "giveitem c245", "goto s.miniboss.2000"]


@pytest.mark.parametrize("key", ["escape", "`"])
def test_the_pause_screen_and_the_console_stop_the_fight(key):
    session = fighting()
    run(session, [Wait(0.1), Tap(key), Wait(1), Tap(key), Wait(0.1)])
    assert session.fight.tick == 6


def test_a_short_press_of_r_does_not_restart():
    session = fighting()
    run(session, [Hold(("r",), 0.6), Wait(0.1), Hold(("r",), 0.6)])
    assert session.place == "fight"


def test_an_unknown_command_changes_nothing_and_names_the_known_one():
    session = Session()
    run(session, [Tap("`"), Type("goto s.boss.1020"), Tap("enter")])
    assert session.place == "start" and "goto s.boss.1010" in session.log[-1]


def test_opposite_walking_keys_cancel_and_the_later_arrow_aims():
    session = fighting()
    session.tick(["a", "d", "w", "up", "left"])
    assert np.sign(session.fight.hero.velocity).tolist() == [0, -1]
    assert np.sign(session.fight.tears.velocity[0]).tolist() == [-1, 0]


def test_a_seed_repeats_its_fights():
    assert fighting(1).fight.seed == fighting(1).fight.seed != fighting(2).fight.seed


def test_without_a_display_the_game_says_so(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with pytest.raises(UserError, match="no display"):
        window.play(BogwickSettings())
