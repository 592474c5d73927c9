"""The demonstrate command, and a person in the viewer, whose keys come from XTEST."""

import contextlib
import json
import time
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import TOYS, refusal, run, spawn
from screen.helpers import needs_programs
from screen.toy import wait_for
from toys import Pointing

from playloop.agents.imitation import layout
from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.demonstrating.bindings import bind
from playloop.demonstrating.panel import Panel
from playloop.plugins import Categorical, Continuous, GameSpec, UserError, Vector
from playloop.plugins.screen.description.picture import Point
from playloop.plugins.screen.desktop.x11 import X11Desktop
from playloop.plugins.screen.runtime.processes import VirtualDisplay

POINTING = SimpleNamespace(spec=Pointing.spec)


def test_scripted_episodes_are_added_without_repeating(tmp_path):
    flags = {"game": TOYS, "policy": "scripted", "episodes": 3, "out_path": tmp_path}
    run("demonstrate", **flags)
    result = run("demonstrate", **flags)
    assert (result["mean_score"], result["total_episodes"], result["total_steps"]) == (5, 6, 30)
    episodes = list(Demonstrations(tmp_path, POINTING).pieces(9))
    assert len({tuple(episode.actions["cell"]) for episode in episodes}) == 6
    for episode in episodes:
        shown = episode.views.observation["board"].reshape(6, -1).argmax(-1)
        assert shown[:-1].tolist() == episode.actions["cell"].tolist()


def test_a_scripts_slips_are_played_and_not_learnt_from(tmp_path):
    result = run("demonstrate", game=TOYS, policy="scripted", slips=0.3, episodes=100, out_path=tmp_path)
    episodes = list(Demonstrations(tmp_path, POINTING).pieces(9))
    valid = np.concatenate([episode.valid for episode in episodes])
    hits = np.concatenate(
        [
            each.views.observation["board"][:-1].reshape(-1, 35).argmax(-1) == each.actions["cell"]
            for each in episodes
        ]
    )
    assert hits[valid].all() and hits[~valid].mean() < 0.2
    assert result["mean_score"] == pytest.approx(1 + 0.7 * 4, abs=0.5) and result["total_steps"] == 500


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"policy": "scripted", "map_name": "recall"}, "no scripted player"),
        ({"policy": "scripted", "pace": 3}, "--pace would be ignored"),
        ({"policy": "random", "slips": 0.1}, "--slips would be ignored"),
        ({"keys": "clack=a"}, "Unknown choice in --keys 'clack'"),
        ({}, "needs a display"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, monkeypatch, flags, words):
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert words in refusal("demonstrate", game=TOYS, out_path=tmp_path / "shown", **flags)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_kill_loses_only_the_episodes_in_progress(tmp_path):
    flags, kept = {"game": TOYS, "policy": "scripted", "out_path": tmp_path}, 0
    for more in (3, 17, 30):
        with spawn("demonstrate", episodes=1_000_000, **flags) as process:
            try:
                deadline = time.monotonic() + 300
                while not layout.episode_file(tmp_path / "data", kept + more).exists():
                    assert time.monotonic() < deadline and process.poll() is None
                    time.sleep(0.002)
            finally:
                process.kill()
        scores = [episode.score.sum() for episode in Demonstrations(tmp_path, POINTING).pieces(9)]
        assert len(scores) > kept + more and set(scores) == {5}
        kept = len(scores)
    assert run("demonstrate", episodes=1, **flags)["total_episodes"] == kept + 1
    assert not list(tmp_path.rglob("*.partial"))


def keys_of(wanted=(), **heads):
    return bind(GameSpec({"x": Vector((1,))}, heads), dict(wanted))


def test_keys_follow_the_labels():
    move = Categorical(3, labels=("none", "up-left", "jump"))
    aim = Categorical(2, labels=("NOOP", "RIGHTFIRE"))
    assert keys_of(move=move, aim=aim) == {
        "move": {0: (), 1: ("w", "a"), 2: ("0",)},
        "aim": {0: (), 1: ("right", " ")},
    }
    assert keys_of({"jump": "Space"}, move=move)["move"] == {0: (), 1: ("up", "left"), 2: (" ",)}
    assert keys_of(push=Categorical(2)) == {"push": {0: ("left",), 1: ("right",)}}
    assert keys_of(torque=Continuous((-2,), (2,))) == {"torque": {0: (), 1: ("left",), 2: ("right",)}}
    with pytest.raises(UserError, match="two choices"):
        keys_of({"jump": "a", "none": "a"}, move=move)


@pytest.mark.window
def test_a_person_plays_in_the_viewer(tmp_path, monkeypatch):
    needs_programs("Xvfb")
    with contextlib.ExitStack() as stack:
        display = stack.enter_context(contextlib.closing(VirtualDisplay()))
        display.open((700, 1100))
        monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
        monkeypatch.setenv("DISPLAY", display.name)
        desktop = stack.enter_context(contextlib.closing(X11Desktop(display.name)))
        flags = {
            "game": TOYS,
            "episodes": 1,
            "pace": 0,
            "keys": "wait=w,click=c,cheat=x",
            "out_path": tmp_path,
        }
        process = stack.enter_context(spawn("demonstrate", "--json", **flags))
        stack.callback(process.kill)
        wait_for(lambda: process.poll() is not None or (tmp_path / "data").exists() or time.sleep(1))
        (window,) = wait_for(desktop.windows)
        desktop.focus(window.handle)
        pad = Panel(Pointing.spec, bind(Pointing.spec, {})).pads["cell"]

        for key, cell in zip("cwcxc", (3, 3, 34, 9, 20), strict=True):
            row, column = pad.action(cell).point
            desktop.move_pointer(Point(0, 0), Point(window.box.top + row, window.box.left + column), False)
            desktop.key(key, True)
            desktop.key(key, False)
            desktop.pointer()  # Once the display has answered, it has stamped those events.
            time.sleep(0.05)  # SDL takes a key that comes down again at once for auto-repeat.
        out, err = process.communicate(timeout=200)
    assert json.loads(out.splitlines()[-1])["misfits"] == {"x": 1}, err
    episode = Demonstrations(tmp_path, POINTING).read(0)
    assert episode.actions["verb"].tolist() == [1, 0, 1, 0, 1]  # Cheating is never legal.
    assert episode.actions["cell"].tolist() == [3, 3, 34, 9, 20]
