"""A person at a real window. Their keys and mouse come from XTEST, on a connection of their own."""

import contextlib
import threading
from types import SimpleNamespace

import pytest
from helpers import QUICK, refusal, run
from screen.toy import SCRIPT, TITLE, events, toy_game, wait_for

import playloop
from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.plugins.screen import Action, Box, Buttons, Pointer
from playloop.plugins.screen.description.picture import Point
from playloop.plugins.screen.desktop.x11 import X11Desktop
from playloop.plugins.screen.person.choices import Input, fit
from playloop.plugins.screen.person.listening import Listener, listening
from playloop.plugins.screen.person.window import PersonAtWindow
from playloop.plugins.screen.runtime.bridge import ScreenGames

GAME_FILE = """
[launch]
command = ["{{python}}", '{script}', '{folder}', "0", "0"]
[window]
title = "{title}"
width = 160
height = 120
wait_seconds = 40
[heads.key]
none = []
score = ["a"]
die = ["x"]
[pointers.aim]
box = [0, 0, 120, 160]
rows = 2
columns = 4
[readers.points]
kind = "bar"
box = [10, 10, 11, 110]
colors = [255, 0, 0]
[readers.alive]
kind = "bar"
box = [20, 10, 24, 14]
colors = [0, 255, 0]
full = 1
[endings.death]
when = "alive == 0"
[rewards.point]
per = "rise of points"
[episode]
score = "change of points"
[restart]
steps = [{{ tap = "r" }}]
ready = ["alive == 1", "points == 0"]
[macros]
pause = [{{ tap = "p" }}]
[timing]
decisions_per_second = 3
"""


def test_input_fits_the_choice_that_holds_most_of_it():
    move = Buttons(
        {
            "none": Action(),
            "left": Action(("left",)),
            "dash": Action(("left", "shift")),
            "right": Action(("right",)),
        }
    )
    look = Buttons({"still": Action(), "turn": Action(move=Point(0, 20)), "zoom": Action(scroll=1)})
    heads = {"move": move, "look": look, "aim": Pointer(Box(100, 0, 110, 80), 1, 8, ("mouse_left",))}

    def chosen(*keys, **rest):
        choices, unexplained = fit(heads, Input(frozenset(keys), **rest))
        return [*choices.values(), *unexplained]

    assert chosen() == [0, 0, 0]
    assert chosen("left", "shift", "mouse_left", pointer=Point(5, 35), moved=Point(1, 14)) == [2, 1, 3]
    assert chosen("shift", pointer=Point(105, 500), scrolled=1) == [0, 2, 7, "shift"]
    assert chosen("left", pressed=frozenset({"right"})) == [3, 0, 0, "left"]


def test_other_systems_are_asked_only_about_the_named_keys():
    asked = set()
    desktop = SimpleNamespace(is_down=lambda name: asked.add(name) or name == "a")
    listener = Listener({"a", "b"}, lambda: True, lambda: Point(0, 0))
    with listening(desktop, listener):
        wait_for(lambda: len(asked) == 2 and listener.take().held == {"a"})
    assert asked == {"a", "b"}


class Hands:
    """Someone at the desktop."""

    def __init__(self, display):
        self.desktop = X11Desktop(display)

    def tap(self, *keys):
        for down in (True, False):
            for key in keys:
                self.desktop.key(key, down)

    def point(self, row, column):
        (box,) = [window.box for window in self.desktop.windows() if window.title == TITLE]
        self.desktop.move_pointer(Point(0, 0), Point(box.top + row, box.left + column), False)


@pytest.fixture
def hands(desktop):
    hands = Hands(desktop)
    with contextlib.closing(hands.desktop):
        yield hands


@pytest.fixture
def game_file(tmp_path):
    path = tmp_path / "toy.toml"
    path.write_text(GAME_FILE.format(script=SCRIPT, folder=tmp_path, title=TITLE))
    return path


def before_each_step(monkeypatch, method, act):
    """Act just before the games' steps, so that the test does not depend on the machine's speed."""
    original, seen = getattr(ScreenGames, method), []

    def step(games, *arguments, **options):
        seen.append(games)
        act(len(seen) - 1)
        return original(games, *arguments, **options)

    monkeypatch.setattr(ScreenGames, method, step)
    return seen


@pytest.mark.window
def test_the_recorded_actions_are_those_pressed_at_their_frames(tmp_path, game_file, hands, monkeypatch):
    script = [((), 0), (("a",), 3), (("w",), 3), (("a",), 6), ((), 5), (("a",), 5), (("a", "x"), 1)]

    def act(index):
        if index < len(script):
            keys, cell = script[index]
            hands.point(30 + 60 * (cell // 4), 20 + 40 * (cell % 4))
            hands.tap(*keys)

    seen = before_each_step(monkeypatch, "step_hands_off", act)
    result = run("demonstrate", game=game_file, policy="human", episodes=1, out_path=tmp_path / "shown")
    assert (result["mean_score"], result["misfits"]) == (4, {"a+x": 1})
    demonstrations = Demonstrations(tmp_path / "shown", seen[0])
    episode = demonstrations.read(0)
    assert episode.actions["key"][:6].tolist() == [0, 1, 0, 1, 0, 1]
    assert episode.actions["aim"][:7].tolist() == [cell for _, cell in script]
    assert episode.score[:6].tolist() == [0, 1, 0, 1, 0, 1]  # Read from the frame that each action led to.
    assert episode.valid[:7].tolist() == [True] * 6 + [False]
    assert demonstrations.entries[0][3:] == ("human", pytest.approx(1 / 3))
    assert events(tmp_path).count("down a") == 4  # Playloop itself pressed none.


@pytest.mark.window
def test_nothing_is_heard_without_the_focus(tmp_path, start, hands):
    games = start(toy_game(tmp_path), headless=False)
    with contextlib.closing(PersonAtWindow(games)) as person:
        person.listen()
        hands.tap("left")
        wait_for(lambda: person.listen().pressed == {"left"})
        heard, (window,) = threading.Event(), hands.desktop.windows()
        listener, original = person._listener, person._listener.key
        listener.key = lambda name, down: (original(name, down), down or heard.set())
        hands.desktop.focus(hands.desktop._root.id)
        hands.tap("a")
        assert heard.wait(40)
        hands.desktop.focus(window.handle)
        wait_for(lambda: hands.desktop.has_focus(window.handle))
        assert person.listen().keys == set()


@pytest.mark.window
@pytest.mark.slow
def test_a_person_takes_over_from_ppo_and_hands_back(tmp_path, game_file, hands, monkeypatch):
    shown = tmp_path / "shown"
    with monkeypatch.context() as patch:
        before_each_step(patch, "step_hands_off", lambda index: hands.tap("x") if index == 9 else None)
        run("demonstrate", game=game_file, episodes=1, out_path=shown)
    script = {1: "a", 2: "a", 4: "f8"}
    seen = before_each_step(monkeypatch, "step", lambda index: hands.tap("f8") if index == 1 else None)
    before_each_step(
        monkeypatch, "step_hands_off", lambda index: index in script and hands.tap(script[index])
    )

    class Watch(playloop.Callback):
        valid, control = [], set()

        def on_step(self, training, *played):
            self.control.add(training.game.in_control)

        def on_rollout(self, training):
            self.valid.append(training.report.outcomes.valid.sum())

    sizes = {
        "total_steps": 12,
        "n_steps_per_batch": 8,
        "num_minibatches": 1,
        "clone_steps": 400,
        "clone_batch_size": 8,
    }
    playloop.train(
        game=game_file, demonstrations=shown, output_dir=tmp_path, callbacks=[Watch()], **sizes | QUICK
    )
    turn = Demonstrations(shown, seen[0]).read(1)
    assert turn.actions["key"].tolist() == [1, 1, 0, 0] and turn.truncated[-1]
    assert [count for count in Watch.valid if count] == [
        7,
        8,
    ]  # The person's turn stands as one invalid step.
    assert Watch.control == {"agent", "person"}


def test_a_person_cannot_play_an_invisible_window(tmp_path, game_file):
    assert "on the desktop" in refusal(
        "demonstrate", "--headless", game=game_file, out_path=tmp_path / "shown"
    )
