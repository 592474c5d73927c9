"""A game in which the right cell depends on the verb: `feed` needs the mark 1, and `pat` the mark 2."""

import jax
import jax.numpy as jnp

from playloop.plugins import Backend, Categorical, GameSpec, JaxGame, Layer, Outcome, Plugin, Spatial, UsedBy
from playloop.plugins.jax.batch import JaxGames


class Verbs(JaxGame):
    spec = GameSpec(
        {"board": Layer((4, 6), 3, one_hot=(1, 2))},
        {
            "verb": Categorical(2, labels=("feed", "pat")),
            "cell": Spatial((4, 6), used_by=UsedBy("verb", (0, 1))),
        },
    )

    def reset(self, key):
        return jax.random.permutation(key, 24)[:2], jnp.int32(0)

    def step(self, key, state, actions):
        cells, time = state
        return (self.reset(key)[0], time + 1), Outcome(actions["cell"] == cells[actions["verb"]], time == 9)

    def observe(self, state):
        return {"board": jnp.zeros(24, jnp.uint8).at[state[0]].set(jnp.uint8([1, 2])).reshape(4, 6)}

    def scripted(self, key, state):
        verb = jax.random.randint(key, (), 0, 2)
        return {"verb": verb, "cell": state[0][verb]}


backends = {
    "sim": Backend("a toy", lambda launch: Verbs()),
    "host": Backend("a toy", lambda launch: JaxGames(Verbs(), launch.n_envs, launch.seed)),
}
plugin = Plugin("verbs", "Two verbs, each with a cell of its own.", ("verbs",), backends)
