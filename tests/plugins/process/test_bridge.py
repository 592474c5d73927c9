"""The process bridge, on a game that misbehaves on request."""

import contextlib
import logging
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
from helpers import ROOT
from process.games import EXIT, RAISE, SCORE, SPEC, WAIT, WIN, Mirror
from screen.toy import is_running, wait_for

from playloop.plugins import Launch, Outcome, RunError, UserError, Vector, View
from playloop.plugins.process import ProcessGames, ProcessSettings, Recipe, solo
from playloop.plugins.process.channel import Channel

TIME, SEED, PID, TENSORFLOW = range(4)
both_ways = pytest.mark.parametrize("inline", [True, False], ids=["inline", "workers"])


def counters(count, inline=False, spec=SPEC, launch=None, timeouts=None, **options):
    launch = Launch("", None, ProcessSettings(**timeouts or {}), count, **launch or {})
    return contextlib.closing(ProcessGames(spec, Recipe("process.games:Counter", options), launch, inline))


def act(games, *choices):
    return games.step({"act": np.array(choices, np.int32)})


def column(view, which):
    return view.observation["state"][:, which].tolist()


@pytest.fixture
def warnings(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("playloop"), "handlers", [caplog.handler])
    return caplog


@both_ways
def test_steps_are_batched_and_episodes_restart(inline, tmp_path):
    with counters(2, inline, closed=str(tmp_path / "closed")) as games:
        view = games.start()
        assert inline or column(view, TENSORFLOW) == [0, 0]
        step = act(games, SCORE, WIN)
        assert (column(step.last_view, TIME), column(step.view, TIME)) == ([1, 1], [1, 0])
        assert step.view.masks["act"].argmin(1).tolist() == [1, 0]
        assert (step.score.tolist(), step.terms.tolist()) == ([1, 0], [[1, 2, 0], [0, 0, 0]])
        assert (step.terminated.tolist(), step.truncated.tolist()) == ([False, True], [False, False])
        np.testing.assert_array_equal(step.metrics[1], [1, np.nan])
        assert games.draw(0).shape == (600, 800, 3) and (games.draw(0) == 1).all()
        act(games, WAIT, WAIT)
        assert act(games, WAIT, WAIT).truncated.tolist() == [True, False]
        step = act(games, WAIT, WIN)  # Won on the very step of the time limit.
        assert (step.terminated.tolist(), step.truncated.any(), step.valid.all()) == (
            [False, True],
            False,
            True,
        )
    assert (tmp_path / "closed").exists()


@both_ways
def test_a_continuous_action_arrives_as_an_array(inline):
    pushes, launch = np.float32([[-0.5, 4], [1, 0.25]]), Launch("", n_envs=2)
    with contextlib.closing(
        ProcessGames(Mirror.spec, Recipe("process.games:Mirror"), launch, inline)
    ) as games:
        games.start()
        np.testing.assert_array_equal(games.step({"push": pushes}).view.observation["state"], pushes)


def test_seeds_differ_by_game_run_and_purpose():
    def seeds(**launch):
        with counters(2, True, launch=launch) as games:
            return column(games.start(), SEED)

    assert seeds() == seeds()
    assert len({*seeds(), *seeds(seed=1), *seeds(evaluation=True)}) == 6


@pytest.mark.parametrize(
    ("harm", "choice", "message"),
    [
        (psutil.Process.kill, WAIT, "was ended by signal 9"),
        (psutil.Process.suspend, WAIT, "did not answer within --step_timeout 3 seconds"),
        (None, EXIT, "exited with code 7, after printing: out of cheese"),
        (None, RAISE, 'KeyError: "the game\'s own bug" at '),
    ],
    ids=["killed", "frozen", "exits", "raises"],
)
def test_a_broken_game_loses_one_episode_while_the_other_plays(harm, choice, message, tmp_path, warnings):
    gate = tmp_path / "gate"
    gate.touch()
    with counters(2, timeouts={"step_timeout": 3}, gate=str(gate)) as games:
        first = games.start()
        victim = psutil.Process(column(first, PID)[0])
        act(games, WAIT, WAIT)
        gate.unlink()
        picture = games.draw(0)
        if harm:
            harm(victim)
        step = act(games, choice, SCORE)
        assert (step.valid.tolist(), step.truncated.tolist()) == ([False, True], [True, False])
        assert message in warnings.text
        for _ in range(5):  # The new launch is held at the gate.
            step = act(games, WAIT, SCORE)
            assert (step.valid.tolist(), step.score.tolist(), step.truncated[0]) == (
                [False, True],
                [0, 1],
                False,
            )
        assert games.draw(0) is picture
        gate.touch()
        step = wait_for(lambda: (step := act(games, WAIT, WAIT)).valid[0] and step)
        assert column(step.view, TIME)[0] == 1
        assert [
            old == new for old, new in zip(column(first, SEED), column(step.view, SEED), strict=True)
        ] == [False, True]
        wait_for(lambda: not is_running(victim))


@both_ways
def test_a_game_that_keeps_failing_ends_the_run_with_its_own_lines(inline):
    with counters(1, inline) as games:
        games.start()
        # With no other game in play, each step waits for the new one. A finished episode clears the count.
        steps = [act(games, choice) for choice in (RAISE, WIN, RAISE, RAISE)]
        assert [step.valid[0] for step in steps] == [False, True, False, False]
        with pytest.raises(
            RunError, match=r"3 times.*the game's own bug. at \S*games\.py, line \d+, in step\. "
        ):
            act(games, RAISE)


@both_ways
def test_a_games_whole_traceback_is_shown_on_request(inline, monkeypatch, warnings):
    monkeypatch.setenv("PLAYLOOP_TRACEBACK", "1")
    with counters(1, inline) as games:
        games.start()
        act(games, RAISE)
    assert "Traceback" in warnings.text and "raise KeyError" in warnings.text


@pytest.mark.parametrize(
    ("returned", "words"),
    [(({}, 1.0, False), "not .dict, float, bool"), (({}, Outcome(0, False)), "a View, not dict")],
)
def test_a_step_that_returns_the_wrong_things_is_named(returned, words):
    with pytest.raises(UserError, match=words):
        solo.play(Mock(step=lambda actions: returned), {})


def test_a_game_that_never_starts_meets_its_deadline(tmp_path):
    with (
        counters(1, timeouts={"start_timeout": 0.05}, gate=str(tmp_path / "never")) as games,
        pytest.raises(RunError, match=r"--start_timeout 0\.05"),
    ):
        games.start()


@both_ways
def test_a_games_own_refusal_reaches_the_user(inline):
    with counters(1, inline, refuse=True) as games, pytest.raises(UserError, match="No such level"):
        games.start()


def test_what_cannot_work_is_refused():
    wrong = replace(SPEC, observations={"state": Vector((5,))})
    with counters(1, True, wrong) as games, pytest.raises(UserError, match=r"shape \(5,\) but gives \(4,\)"):
        games.start()
    with pytest.raises(UserError, match="Lower --n_envs"):
        counters(10**6)
    with pytest.raises(UserError, match=r"'gate' of process\.games:Counter cannot be sent"):
        counters(1, gate=ROOT)


def test_a_view_that_changes_shape_in_play_is_named(monkeypatch):
    with counters(2, inline=True) as games:
        view = games.start()
        short = View({"state": np.zeros(3)}, {"act": view.masks["act"][0]})
        monkeypatch.setattr("process.games.Counter.reset", lambda game: short)
        with pytest.raises(UserError, match=r"'state' with shape \(4,\) but gives \(3,\)"):
            act(games, WAIT, WIN)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_nothing_outlives_a_trainer(ending):
    code = (
        f"import signal, sys, time; sys.path.append({str(ROOT / 'tests' / 'plugins')!r})\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from process.games import SPEC\n"
        "from playloop.plugins import Launch\n"
        "from playloop.plugins.process import ProcessGames, Recipe\n"
        "games = ProcessGames(SPEC, Recipe('process.games:Counter', {'child': True}), Launch(''))\n"
        "games.start(); print(flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as trainer:
        try:
            trainer.stdout.readline()
            family = psutil.Process(trainer.pid).children(recursive=True)
            trainer.send_signal(ending)
            assert trainer.wait(60) == -ending
        finally:
            trainer.kill()
    assert len(family) == 3  # The guardian, the worker, and what its game launched.
    wait_for(lambda: not any(map(is_running, family)))


def test_a_channel_keeps_half_a_message_and_carries_no_objects():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as near,
    ):
        with server.accept()[0] as far:
            sender, receiver = Channel(near), Channel(far)
            sender.send({"grid": np.arange(6, dtype=np.int16).reshape(2, 3).T, "empty": np.zeros(0)})
            data = far.recv(4096)
            near.sendall(data[:-1])
            with pytest.raises(TimeoutError):
                receiver.receive(time.monotonic() + 0.1)
            near.sendall(data[-1:])
            message = receiver.receive(time.monotonic() + 60)
        assert (message["grid"].tolist(), message["grid"].dtype) == ([[0, 3], [1, 4], [2, 5]], np.int16)
        with pytest.raises(TypeError, match="not object"):
            sender.send(object())
