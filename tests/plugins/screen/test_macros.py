"""Macro steps that depend on what the window shows."""

import pytest
from screen.helpers import needs_programs
from screen.toy import events, toy_game, wait_for

from playloop.plugins import UserError
from playloop.plugins.screen import ScreenSettings, Tap, Until, When, load_game
from playloop.plugins.screen.runtime.macros import run_macro
from playloop.plugins.screen.runtime.session import Session


def start_steps(tmp_path, steps):
    (tmp_path / "game.toml").write_text(f"""
        window = {{ title = "Game", width = 100, height = 100 }}
        readers.menu = {{ kind = "bar", box = [0, 0, 4, 4], colors = [0, 255, 0] }}
        endings.death.when = "menu == 1 for 2"
        macros.start = [{steps}]
    """)
    return load_game(tmp_path / "game.toml").start


def test_any_step_takes_conditions_and_endings(tmp_path):
    steps = '{ tap = "y", when = "death" }, { until = "menu == 0", when = ["menu == 1", "death"] }'
    assert start_steps(tmp_path, steps) == (
        When(("death",), Tap("y")),
        When(("menu == 1", "death"), Until(("menu == 0",))),
    )


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ('{ tap = "y", when = "deth" }', "Did you mean 'death'"),
        ('{ tap = "y", when = "menus == 1" }', "Did you mean 'menu'"),
        ('{ tap = "y", when = "menu rose" }', "looks at one frame"),
        ('{ tap = "y", when = "menu == 1 for 2" }', "looks at one frame"),
        ('{ tap = "y", when = [] }', "at least one condition"),
        ('{ until = "lives == 1", when = "death" }', "Unknown reader 'lives'"),
        ('{ click = [5, 500], when = "death" }', "outside the frame"),
    ],
)
def test_a_faulty_conditional_step_is_refused(tmp_path, step, message):
    with pytest.raises(UserError, match=message):
        start_steps(tmp_path, step)


@pytest.mark.window
def test_a_step_is_taken_only_when_the_window_shows_its_conditions(tmp_path):
    needs_programs("Xvfb")
    steps = (When(("alive == 1",), Tap("a")), When(("death",), Tap("r")), Until(("alive == 1",)))
    with Session(toy_game(tmp_path), ScreenSettings(headless=True)) as session:
        session.regain()
        run_macro(session, 2 * steps)
        wait_for(lambda: "up a" in events(tmp_path))
    assert [line for line in events(tmp_path) if line.startswith("down")] == ["down r", "down a"]
