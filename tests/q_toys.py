"""Games for the Q-learning agents: --game tests/q_toys.py"""

import time
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from playloop.plugins import (
    Backend,
    Categorical,
    GameSpec,
    Image,
    JaxGame,
    Outcome,
    Plugin,
    RewardTerm,
    Vector,
    setting,
)
from playloop.plugins.jax.batch import JaxGames

_WALLPAPER = np.random.default_rng(0).integers(100, size=(48, 48, 1), dtype=np.uint8)


class Gallery(JaxGame):
    """A lamp hangs in one of three columns and two rows. Each head names one, for rewards of very unlike sizes.

    The fourth column would pay most, and is never legal. An episode of four steps scores 8 at best.
    """

    spec = GameSpec(
        {"wall": Image((48, 48, 1))},
        {"column": Categorical(4, masked=True, channel="across"), "row": Categorical(2, channel="down")},
        {"column": RewardTerm(1e4, ("across",)), "row": RewardTerm(1e-4, ("down",))},
        metrics=("cheated",),
    )

    def reset(self, key):
        return jax.random.randint(key, (), 0, 6), jnp.int32(0), jnp.bool_(False)

    def step(self, key, state, actions):
        lamp, time, cheated = state
        cheats = actions["column"] == 3
        terms = {"column": (actions["column"] == lamp % 3) + 5.0 * cheats, "row": actions["row"] == lamp // 3}
        outcome = Outcome(sum(terms.values()), time == 3, terms=terms, metrics={"cheated": cheated | cheats})
        return (jax.random.randint(key, (), 0, 6), time + 1, cheated | cheats), outcome

    def observe(self, state):
        rows, columns = jnp.indices((48, 48, 1))[:2]
        is_lamp = (abs(rows - 12 - 24 * (state[0] // 3)) < 5) & (abs(columns - 8 - 16 * (state[0] % 3)) < 5)
        return {"wall": jnp.where(is_lamp, 255, _WALLPAPER)}

    def masks(self, state):
        return {"column": jnp.arange(4) < 3}


class Lock(JaxGame):
    """Pays `unit` for turning a dial to 1, 2, 3, 1, 2, 3 and ends at the first slip. It shows the count in `unit`s."""

    spec = GameSpec({"turns": Vector((7,))}, {"dial": Categorical(4)})

    def __init__(self, unit):
        self.unit = unit

    def reset(self, key):
        return jnp.int32(0)

    def step(self, key, turns, actions):
        is_right = actions["dial"] == turns % 3 + 1
        opens = is_right & (turns == 5)
        return turns + 1, Outcome(opens, opens | ~is_right, terms={"score": self.unit * opens})

    def observe(self, turns):
        return {"turns": self.unit * (3 + (jnp.arange(7) == turns))}

    def scripted(self, key, turns):
        return {"dial": turns % 3 + 1}


class Sign(Lock):
    """Pays `unit` for naming the sign of a number that is shown in `unit`s, far from zero."""

    spec = GameSpec({"number": Vector((1,))}, {"sign": Categorical(2)})

    def reset(self, key):
        return jax.random.normal(key)

    def step(self, key, number, actions):
        is_right = actions["sign"] == (number > 0)
        return number, Outcome(is_right, True, terms={"score": self.unit * is_right})

    def observe(self, number):
        return {"number": self.unit * (number[None] + 50)}

    def scripted(self, key, number):
        return {"sign": number > 0}


class ByTheClock(JaxGames):
    """Games that run in real time, must never be paused, and fail on the step that `fails_at` names."""

    real_time, steps, fails_at = True, 0, None

    def step(self, actions):
        time.sleep(0.002)
        self.steps += 1
        if self.steps == self.fails_at:
            raise RuntimeError("The window is gone.")
        return super().step(actions)

    def pause(self):
        raise AssertionError("The game was paused.")


@dataclass(frozen=True)
class ToySettings:
    unit: float = setting(1.0, "The size of observations and rewards.")


def build(launch):
    if launch.map_name == "gallery":
        return Gallery()
    return {"sign": Sign, "lock": Lock}[launch.map_name](launch.settings.unit)


plugin = Plugin(
    "q_toys",
    "Games with known answers.",
    ("gallery", "sign", "lock"),
    {
        "sim": Backend("a toy", build),
        "clock": Backend("a toy", lambda launch: ByTheClock(build(launch), launch.n_envs, launch.seed)),
    },
    ToySettings,
)
