"""Small Gymnasium environments with the habits that people's have, and a way to play them."""

import contextlib

import gymnasium
import numpy as np
from gymnasium import spaces

from playloop.agents.actor import random_actions
from playloop.games.gym import origins
from playloop.games.gym.game import build
from playloop.games.gym.settings import GymSettings, WorkerSettings
from playloop.plugins import Launch


class Counting(gymnasium.Env):
    """Shows its step number and a secret of the episode, and pays the action. Action 2 wins."""

    observation_space, action_space = spaces.Box(0, 100, (2,)), spaces.Discrete(3)

    def __init__(self, length=3):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.secret = 0, self.np_random.random()
        return self.show(), self.info()

    def step(self, action):
        self.time += 1
        return self.show(), self.pay(action), bool(action == 2), self.time == self.length, self.info()

    def show(self):
        return np.float32([self.time, self.secret])

    def pay(self, action):
        return float(action)

    def info(self):
        return {}


class Masked(Counting):
    """A different action is illegal at each step."""

    def legal(self):
        return np.arange(3) != self.time % 3

    def step(self, action):
        assert self.legal()[action], "an illegal action was played"
        return super().step(action)


class MaskMethod(Masked):
    def action_masks(self):
        return self.legal().tolist()


class MaskInObservation(Masked):
    observation_space = spaces.Dict(seen=Counting.observation_space, action_mask=spaces.Box(0, 1, (3,)))

    def show(self):
        return {"seen": super().show(), "action_mask": self.legal().astype(np.float32)}


class MaskInInfo(Masked):
    def info(self):
        return {"action_mask": self.legal().astype(np.int8)}


class MaskOnlyAtSteps(Masked):
    def legal(self):
        return super().legal() | (self.time == 0)

    def info(self):
        return {"action_masks": self.legal()} if self.time else {}


class MaskOnlyAtReset(Masked):
    def legal(self):
        return np.arange(3) != int(3 * self.secret)

    def info(self):
        return {} if self.time else {"action_mask": self.legal()}


def variant(base=Counting, **members):
    return type("Variant", (base,), members)


def showing(space, value):
    return variant(observation_space=space, show=lambda self: value)


def games(game, count=2, workers="off", per_worker=None, pictures=False, evaluation=False, **settings):
    """A batch of an id, or of whatever `game=` takes."""
    placing = WorkerSettings(workers=workers, games_per_worker=per_worker)
    launch = Launch("", GymSettings(**settings), placing, count, 0, evaluation, pictures)
    return contextlib.closing(build(game if isinstance(game, str) else origins.find("@game", game), launch))


def act(batch, *choices):
    return batch.step({"action": np.array(choices, np.int32)})


def play(batch, steps):
    """The steps of random legal play."""
    view, random, played = batch.start(), np.random.default_rng(0), []
    for _ in range(steps):
        played.append(batch.step(random_actions(batch.spec, batch.count, view.masks, random)))
        view = played[-1].view
    return played


def times(view):
    return view.observation["observation"][:, 0].tolist()


@contextlib.contextmanager
def registered(env_id, *arguments, **options):
    gymnasium.register(env_id, *arguments, **options)
    try:
        yield env_id
    finally:
        del gymnasium.registry[env_id]
