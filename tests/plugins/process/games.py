"""Solo games and Gymnasium environments that misbehave on request."""

import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from playloop.plugins import Categorical, Continuous, GameSpec, Outcome, RewardTerm, UserError, Vector, View
from playloop.plugins.process import SoloGame

SPEC = GameSpec(
    {"state": Vector((4,), "int64")},  # Time, seed, process id, and whether TensorFlow is loaded.
    {"act": Categorical(5, masked=True)},
    {"score": RewardTerm(), "twice": RewardTerm(), "unpaid": RewardTerm()},
    metrics=("time", "unmeasured"),
)
WAIT, SCORE, WIN, RAISE, EXIT = range(5)


class Counter(SoloGame):
    """Its time limit is three steps. While the file `gate` is absent, it does not finish starting."""

    def __init__(self, index, seed, gate=None, refuse=False, child=False, closed=None):
        self.seed, self.closed = seed, closed
        if refuse:
            raise UserError("No such level. Choose another.")
        if child:
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        while gate and not Path(gate).exists():
            time.sleep(0.03)

    def reset(self):
        self.time = 0
        return self._view()

    def step(self, actions):
        self.time += 1
        if actions["act"] == RAISE:
            raise KeyError("the game's own bug")
        if actions["act"] == EXIT:
            print("out of cheese")
            os._exit(7)
        score = np.float32(actions["act"] == SCORE)
        outcome = Outcome(
            score, actions["act"] == WIN, self.time == 3, {"twice": 2 * score}, {"time": self.time}
        )
        return self._view(), outcome

    def draw(self):
        return np.full((600, 800, 3), self.time, np.uint8)  # More than a socket holds.

    def close(self):
        if self.closed:
            Path(self.closed).touch()

    def _view(self):
        state = np.array([self.time, self.seed, os.getpid(), "tensorflow" in sys.modules])
        return View({"state": state}, {"act": np.arange(5) != self.time})


class Mirror(SoloGame):
    """Shows its continuous action."""

    spec = GameSpec({"state": Vector((2,))}, {"push": Continuous((-1, 0), (1, 5))})

    def __init__(self, index, seed):
        pass

    def reset(self):
        return View({"state": np.zeros(2)})

    def step(self, actions):
        assert actions["push"].dtype == np.float32
        return View({"state": actions["push"]}), Outcome(0, False)


class Echo(gymnasium.Env):
    """Pays for repeating two numbers that it shows, among other observations, in spaces that start off 0."""

    def __init__(self, pay=1, delay=0):
        self.pay, self.delay = pay, delay
        self.action_space = spaces.MultiDiscrete([2, 3], start=[5, -1])
        shown = {
            "first": spaces.Discrete(2, start=5),
            "inner": spaces.Dict({"second": spaces.Box(-1, 1, (), np.int64)}),
            "picture": spaces.Box(0, 255, (2, 3), np.uint8),
        }
        self.observation_space = spaces.Dict(shown)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted = self.np_random.integers([5, -1], [7, 2])
        return self._observation(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        time.sleep(self.delay)
        return self._observation(), self.pay * float((action == self.wanted).all()), True, False, {}

    def _observation(self):
        first, second = self.wanted
        return {"first": first, "inner": {"second": np.array(second)}, "picture": np.zeros((2, 3), np.uint8)}


if "tests/Echo-v0" not in gymnasium.registry:
    gymnasium.register("tests/Echo-v0", Echo)
