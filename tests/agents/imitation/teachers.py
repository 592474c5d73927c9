"""Games whose scripted players have known scores. They have no preset, so the general defaults apply."""

import jax
import jax.numpy as jnp
from toys import Pointing, Recall

from playloop.plugins import Backend, Continuous, GameSpec, JaxGame, Outcome, Plugin, Vector
from playloop.plugins.jax.batch import JaxGames


class Remembering(Recall):
    def scripted(self, key, state):
        bit, time = state
        return {"answer": jnp.where(time == 3, bit, 0)}


class Steering(JaxGame):
    """Match a number that is shown in awkward units. The script is always 2 too high, and scores 8 of 10."""

    spec = GameSpec({"target": Vector((1,))}, {"steer": Continuous((-10,), (10,))})

    def reset(self, key):
        return jax.random.uniform(key, (), minval=-6, maxval=6), jnp.int32(0)

    def step(self, key, state, actions):
        target, time = state
        score = 1 - jnp.abs(actions["steer"][0] - target) / 10
        return (self.reset(key)[0], time + 1), Outcome(score, time == 9)

    def observe(self, state):
        return {"target": 5000 + state[0][None] / 100}

    def scripted(self, key, state):
        return {"steer": state[0][None] + 2}


GAMES = {"pointing": Pointing, "remembering": Remembering, "steering": Steering}
plugin = Plugin(
    "teachers",
    "Games with scripted players.",
    tuple(GAMES),
    {
        "sim": Backend("a toy", lambda launch: GAMES[launch.map_name]()),
        "host": Backend(
            "a toy", lambda launch: JaxGames(GAMES[launch.map_name](), launch.n_envs, launch.seed)
        ),
    },
)
