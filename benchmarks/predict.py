"""The time of one `predict` call on CartPole, beside Stable-Baselines3's. Run it on an idle machine.

pip install -r benchmarks/peers/requirements.txt
python benchmarks/predict.py

Each library has its default PPO network, in a process of its own.
"""

import multiprocessing
import statistics
import tempfile
import timeit
from pathlib import Path
from typing import Any

import gymnasium

GAME = "CartPole-v1"
_CALLS, _REPEATS = 1000, 7
_DEADLINE_SECONDS = 600


def playloop_agent(folder: Path) -> Any:
    import playloop

    playloop.train(game=GAME, agent_mode="ppo", num_updates=1, output_dir=folder, model_name="run")
    return playloop.load(folder / "models" / "run")


def stable_baselines_agent(folder: Path) -> Any:
    from stable_baselines3 import PPO

    return PPO("MlpPolicy", GAME, device="cpu")


AGENTS = {"Playloop": playloop_agent, "Stable-Baselines3": stable_baselines_agent}


def microseconds(library: str) -> float:
    observation, _ = gymnasium.make(GAME).reset(seed=0)
    with tempfile.TemporaryDirectory() as folder:
        agent = AGENTS[library](Path(folder))
        seconds = timeit.repeat(lambda: agent.predict(observation), number=_CALLS, repeat=_REPEATS)
    return 1e6 * statistics.median(seconds) / _CALLS


if __name__ == "__main__":
    for library in AGENTS:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            took = pool.apply_async(microseconds, [library]).get(_DEADLINE_SECONDS)
        print(f"{library}: {took:.0f} microseconds a call")
