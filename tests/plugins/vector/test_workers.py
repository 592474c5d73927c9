"""Several games in each worker process."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import psutil
import pytest
from gymnasium import spaces
from screen.toy import wait_for
from vector.envs import Counting, act, games, play, registered, variant

from playloop.games.gym.settings import WorkerSettings
from playloop.plugins import UserError


def workers():
    """Each guardian's command also names the worker that it runs."""
    family = psutil.Process().children(recursive=True)
    return [each for each in family if "playloop.plugins.process.worker" in each.cmdline()[:4]]


def test_workers_play_the_same_games_as_this_process():
    def played(**placing):
        with games("vector.envs:MaskMethod", 5, **placing) as batch:
            steps = play(batch, 8)
            assert len(workers()) == (0 if batch.inline else 2)
            return steps

    np.testing.assert_equal(played(), played(workers="on", per_worker=3))


def test_a_dead_worker_loses_its_own_games_episodes(said):
    with games("Pendulum-v1", 4, "on", per_worker=2) as batch:
        batch.start()
        push = {"action": np.ones((4, 1), np.float32)}
        assert batch.draw(3).shape == (500, 500, 3)
        workers()[0].kill()
        step = batch.step(push)
        assert step.valid.tolist() in ([False, False, True, True], [True, True, False, False])
        assert (step.truncated == ~step.valid).all() and "Restarting worker" in said.text
        wait_for(lambda: batch.step(push).valid.all())


def test_a_workers_game_is_made_from_a_script_without_running_the_rest_of_it(tmp_path):
    script = """
        import sys
        import gymnasium
        from vector.envs import Counting, games, play

        PAY = {"each": 1}
        PAY["each"] = int(sys.argv[1])
        log = open("log", "a")
        print("ran", file=log, flush=True)

        class Own(Counting):
            def pay(self, action):
                log = PAY["each"] * len(self.length)
                return log

        gymnasium.register("Own-v0", Own, kwargs={"length": (1, 2)})
        if __name__ == "__main__":
            for game in (
                "Own-v0",
                lambda: gymnasium.make("Own-v0", length=(1,)),
            ):
                with games(game, 1, "on") as batch:
                    print(batch.inline, play(batch, 1)[0].score)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    environment = os.environ | {"PYTHONPATH": os.path.dirname(os.path.dirname(__file__))}
    command = [sys.executable, "script.py", "7"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
    assert done.stdout.splitlines() == ["False [14.]", "False [7.]"], done.stderr
    assert (tmp_path / "log").read_text() == "ran\n"


def test_a_game_that_only_this_process_has_stays_in_it(monkeypatch):
    monkeypatch.setattr("playloop.games.gym.settings._WORK_OF_A_WORKER", 1e-12)
    with registered("Odd-v0", Counting, kwargs={"length": spaces.Discrete(3)}) as env_id:
        for game in (Counting(), variant(), env_id):
            with pytest.raises(UserError, match="A worker process cannot make"):
                games(game, workers="on")
            with games(game, workers="auto") as batch:
                batch.start()
                assert batch.inline and act(batch, 0, 1).valid.all()


@pytest.mark.parametrize(
    ("settings", "cores", "step_seconds", "waits", "expected"),
    [
        ({}, 2, 1e-4, False, 0),
        ({}, 2, 1e-2, False, 2),
        ({}, 1, 1e-2, False, 0),
        ({}, 64, 1e-3, False, 3),
        ({}, 2, 1e-2, True, 16),
        ({"workers": "off"}, 8, 1, False, 0),
        ({"workers": "on"}, 2, 1e-6, False, 2),
        ({"step_timeout": 5}, 1, 1e-6, False, 1),
        ({"games_per_worker": 5}, 2, 1e-6, False, 4),
    ],
)
def test_there_are_no_more_workers_than_help(settings, cores, step_seconds, waits, expected, monkeypatch):
    monkeypatch.setattr("playloop.games.gym.settings.usable_cores", lambda: cores)
    assert WorkerSettings(**settings).worker_count(16, step_seconds, waits) == expected
