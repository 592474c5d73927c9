"""kill -9 at random moments, some of them in the middle of a save."""

import random
import re
import time

import psutil
import pytest
from helpers import QUICK, ROOT, TOYS, assert_same_training, charts, run, saved, spawn, train
from screen.helpers import needs_programs
from screen.toy import is_running

from playloop.runs.run_folder import RunFolder

STEPS_BETWEEN_SAVES = 2 * 128
FLAGS = {"game": TOYS, "checkpoint_interval": 2}
# Without a budget, dqn would choose other defaults than with one.
DQN = {"agent_mode": "dqn", "n_envs": 4, "warm_up": 64, "epsilon_decay_steps": 1000, "replay_size": 1000}
DQN |= {"learning_rate_schedule": "constant"}


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline and process.poll() is None, process.stderr.read()
        time.sleep(0.0005)


@pytest.mark.slow
@pytest.mark.timeout(2400)  # Thirty starts of TensorFlow.
@pytest.mark.parametrize(("agent", "loss"), [({}, "loss/total"), (DQN, "loss/q")], ids=["ppo", "dqn"])
def test_30_kills_each_lose_one_interval_at_most_and_change_nothing(tmp_path, agent, loss):
    folder, chance = RunFolder(tmp_path / "models" / "run"), random.Random(0)
    flags = FLAGS | agent | {"output_dir": tmp_path, "model_name": "run", "if_output_exists": "continue"}
    kept, torn_saves = 0, 0
    for kill in range(30):
        with spawn(total_steps="none", **flags, **QUICK) as process:
            try:
                if kill % 10 == 9:  # While it starts.
                    time.sleep(chance.uniform(0, 10))
                else:
                    wait_for(lambda kept=kept: max(folder.saved_steps(), default=0) > kept, process)
                    time.sleep(chance.uniform(0, 0.3))
                    if kill % 2:
                        wait_for(lambda: any(folder.path.glob("*.partial")), process)
            finally:
                process.kill()
            err = process.stderr.read()
        assert not re.search("damaged|Traceback|playloop:", err), err
        assert (
            re.findall(r"Continuing from ([\d,]+) steps\.", err) == [f"{kept:,}"]
            or not kept
            or kill % 10 == 9
        )

        torn_saves += any(folder.path.glob("*.partial"))
        reached = [
            int(steps) for path in folder.path.iterdir() for steps in re.findall(r"-(\d{12})\.", path.name)
        ]
        reached += [event.step for event in charts(tmp_path, "run").Scalars(loss)]
        kept = saved(tmp_path, "run").header["steps"]
        assert max(reached) - kept <= STEPS_BETWEEN_SAVES
    assert torn_saves >= 3

    budget = kept + STEPS_BETWEEN_SAVES
    run(total_steps=budget, **flags)
    train(tmp_path, model_name="unbroken", total_steps=budget, **FLAGS, **agent)
    assert_same_training(
        saved(tmp_path, "unbroken").parts["weights"], saved(tmp_path, "run").parts["weights"]
    )
    assert not list(folder.path.glob("*.partial"))


@pytest.mark.slow
@pytest.mark.parametrize("case", ["continuous", "clone", "stepped"])
def test_a_killed_run_goes_on_from_its_checkpoint_and_leaves_no_process(tmp_path, case):
    flags = {"game": "gym:Pendulum-v1", "n_envs": 2, "n_steps_per_batch": 32, "normalize_observations": True}
    if case == "clone":
        run("demonstrate", game=flags["game"], policy="random", episodes=10, out_path=tmp_path / "shown")
        flags |= {"agent_mode": "clone", "demonstrations": tmp_path / "shown", "clone_patience": 1_000_000}
    if case == "stepped":
        needs_programs("Xvfb", "cc", "madbomber")
        flags |= {"game": ROOT / "examples" / "madbomber" / "madbomber.toml", "headless": True}
    flags |= {"output_dir": tmp_path, "model_name": "run", "if_output_exists": "continue"} | QUICK
    folder, kept = RunFolder(tmp_path / "models" / "run"), 0
    for _ in range(2):
        with spawn(total_steps=10**8, checkpoint_interval=1, **flags) as process:
            try:
                wait_for(lambda kept=kept: max(folder.saved_steps(), default=0) > kept, process)
                children = psutil.Process(process.pid).children(recursive=True)
                wait_for(lambda: any(folder.path.glob("*.partial")), process)
            finally:
                process.kill()
            assert not any(map(is_running, psutil.wait_procs(children, timeout=20)[1]))
            err = process.stderr.read()
        assert not re.search("damaged|Traceback|playloop:", err), err
        assert not kept or f"Continuing from {kept:,} steps" in err
        kept = saved(tmp_path, "run").header["steps"]
    assert children or case != "stepped"
    assert run(total_steps=kept + 1, **flags)["steps"] > kept
    assert not list(folder.path.glob("*.partial"))
