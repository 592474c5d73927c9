"""Games that learn in seconds and have known answers. This is also a user's game file: --game tests/toys.py"""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np

from playloop.plugins import (
    Backend,
    Categorical,
    GameSpec,
    JaxGame,
    Layer,
    Outcome,
    Plugin,
    RewardTerm,
    Spatial,
    UsedBy,
    Vector,
    setting,
)
from playloop.plugins.jax.batch import JaxGames


class Endless(JaxGame):
    """Pays 1 a step until a timer that it does not show cuts it, so every state is worth 1 / (1 - discount).

    Its first view is marked and pays nothing, so bootstrapping from after the restart gives less.
    """

    spec = GameSpec({"first": Vector((1,))}, {"act": Categorical(2)})

    def reset(self, key):
        return jnp.int32(0)

    def step(self, key, time, actions):
        return time + 1, Outcome(score=time > 0, terminated=False, truncated=time == 3)

    def observe(self, time):
        return {"first": jnp.array([time == 0])}


class Opposites(JaxGame):
    """Each channel pays for both hands' choices, and the two are opposite. Their sum teaches nothing."""

    spec = GameSpec(
        {"nothing": Vector((1,))},
        {"left": Categorical(2, channel="up"), "right": Categorical(2, channel="down")},
        {"ones": RewardTerm(1.0, ("up",)), "minus_ones": RewardTerm(-1.0, ("down",))},
        metrics=("left", "right"),
    )

    def reset(self, key):
        return jnp.int32(0)

    def step(self, key, state, actions):
        ones = actions["left"] + actions["right"]
        return state, Outcome(0.0, True, terms={"ones": ones, "minus_ones": ones}, metrics=actions)

    def observe(self, state):
        return {"nothing": jnp.ones(1)}


class Recall(JaxGame):
    """Shows a bit, then asks for it three steps later. Without memory the score is 0.5."""

    spec = GameSpec({"cue": Layer((), 4)}, {"answer": Categorical(2)})

    def reset(self, key):
        return jax.random.randint(key, (), 0, 2), jnp.int32(0)

    def step(self, key, state, actions):
        bit, time = state
        return (bit, time + 1), Outcome(score=(time == 3) & (actions["answer"] == bit), terminated=time == 3)

    def observe(self, state):
        bit, time = state
        return {"cue": jnp.where(time == 0, bit, jnp.where(time == 3, 3, 2))}


class Pointing(JaxGame):
    """Click the marked cell of a 5x7 board. Only `click` uses the cell, and `cheat` is never legal."""

    spec = GameSpec(
        {"board": Layer((5, 7), 2, grid="board")},
        {
            "verb": Categorical(3, masked=True, labels=("wait", "click", "cheat")),
            "cell": Spatial((5, 7), "board", used_by=UsedBy("verb", (1,))),
        },
        metrics=("cheated",),
    )

    def reset(self, key):
        return jax.random.randint(key, (), 0, 35), jnp.int32(0), jnp.bool_(False)

    def step(self, key, state, actions):
        target, time, cheated = state
        cheated |= actions["verb"] == 2
        hit = (actions["verb"] == 1) & (actions["cell"] == target)
        after = jax.random.randint(key, (), 0, 35), time + 1, cheated
        return after, Outcome(hit, False, truncated=time == 4, metrics={"cheated": cheated})

    def observe(self, state):
        return {"board": (jnp.arange(35) == state[0]).reshape(5, 7)}

    def masks(self, state):
        return {"verb": jnp.array([True, True, False])}

    def scripted(self, key, state):
        return {"verb": jnp.int32(1), "cell": state[0]}

    def describe(self, state):
        return {"target": [int(part) for part in divmod(state[0], 7)]}

    def draw(self, state):
        board = (np.arange(35) == state[0]).reshape(5, 7, 1) * np.array([255, 128, 0], np.uint8)
        return board.repeat(9, 0).repeat(9, 1)


class Locks(JaxGame):
    """One level in eight has a lock that pays for the right one of six keys. The others never pay."""

    spec = GameSpec({"level": Layer((), 64)}, {"key": Categorical(6)})

    def generate_level(self, key):
        return {"number": jax.random.randint(key, (), 0, 64)}

    def mutate_level(self, key, level):
        return {"number": (level["number"] + 1) % 64}

    def reset_to_level(self, key, level):
        return level["number"]

    def reset(self, key):
        return self.reset_to_level(key, self.generate_level(key))

    def step(self, key, number, actions):
        return number, Outcome((number < 8) & (actions["key"] == number % 6), True)

    def observe(self, number):
        return {"level": number}

    def draw(self, number):
        return np.full((8, 8, 3), 4 * number, np.uint8)


class Poisoned(Endless):
    """Goes wrong on its 20th step."""

    def __init__(self, poison):
        self.poison = poison

    def step(self, key, time, actions):
        score = jnp.where((time >= 19) & (self.poison == "reward"), jnp.inf, 0.0)
        return time + 1, Outcome(score, False)

    def observe(self, time):
        return {"first": jnp.where((time >= 20) & (self.poison == "observation"), jnp.nan, jnp.ones(1))}


class Restless(JaxGames):
    """Games on the host that cannot pause, and of which the first never has a readable frame."""

    def step(self, actions):
        step = super().step(actions)
        unreadable = np.arange(self.count) == 0
        return step._replace(
            valid=~unreadable, terms=np.where(unreadable[:, None], np.float32(1e6), step.terms)
        )

    def pause(self):
        return False

    def resume(self):
        return self.start()


@dataclass(frozen=True)
class ToySettings:
    poison: str = setting("reward", "What goes wrong in the poisoned map.")


GAMES = {"pointing": Pointing, "endless": Endless, "opposites": Opposites, "recall": Recall, "locks": Locks}


def build(launch):
    return Poisoned(launch.settings.poison) if launch.map_name == "poisoned" else GAMES[launch.map_name]()


graph = Backend("a toy", build)
plugin = Plugin(
    "toys",
    "Games with known answers.",
    (*GAMES, "poisoned"),
    {
        "sim": graph,
        "host": replace(graph, build=lambda launch: JaxGames(build(launch), launch.n_envs, launch.seed)),
        "restless": replace(graph, build=lambda launch: Restless(build(launch), launch.n_envs, launch.seed)),
    },
    ToySettings,
    preset=lambda choice: {
        "n_envs": 16,
        "num_steps": 8,
        "total_steps": 1024,
        "lr": 0.01,
        "shared_sizes": (16,),
        "num_minibatches": 2,
        "ppo_epochs": 2,
    },
)
