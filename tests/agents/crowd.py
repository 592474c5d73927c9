"""A picture in which the player is one dim dot, among brighter ones that wander by themselves."""

import jax
import jax.numpy as jnp

from playloop.plugins import Backend, Categorical, GameSpec, Image, JaxGame, Outcome, Plugin

SIDE = 12
MOVES = jnp.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
COLOURS = jnp.array([(255, 255, 255), (255, 220, 0), (0, 255, 255), (40, 30, 110)], jnp.uint8)


class Crowd(JaxGame):
    """The state is each dot's row and column, with the player's last."""

    spec = GameSpec({"picture": Image((SIDE, SIDE, 3))}, {"move": Categorical(4)})

    def reset(self, key):
        return jax.random.randint(key, (len(COLOURS), 2), 0, SIDE)

    def step(self, key, state, actions):
        moves = jax.random.randint(key, (len(COLOURS),), 0, 4).at[-1].set(actions["move"])
        return jnp.clip(state + MOVES[moves], 0, SIDE - 1), Outcome(jnp.float32(0), jnp.bool_(False))

    def observe(self, state):
        return {"picture": jnp.zeros((SIDE, SIDE, 3), jnp.uint8).at[state[:, 0], state[:, 1]].set(COLOURS)}


plugin = Plugin("crowd", "Dots.", ("crowd",), {"sim": Backend("a toy", lambda launch: Crowd())})
