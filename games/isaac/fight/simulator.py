"""Bogwick as a `JaxGame`: what the screen bridge would see and pay while playing the window."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.isaac import layout, rewards
from playloop.games.isaac.fight import art, looks, players, rules, scene
from playloop.games.isaac.fight.frames import draw_frames
from playloop.games.isaac.settings import SimulatorSettings, require_default_boss
from playloop.plugins import JaxGame, Launch, Outcome
from playloop.plugins.contract import Array, Arrays
from playloop.plugins.screen.description.game import OBSERVATION

_HISTORY = (layout.FRAMES - 1) * layout.FRAME_GAP + 1
# In the window, the fight has run for about a second by the time the restart is over.
_TICKS_MISSED = rules.OPENING_REST_TICKS[0]
_MOST_TICKS = -(-layout.TICKS_PER_SECOND // layout.DECISIONS_PER_SECOND)


class State(NamedTuple):
    """A fight, with what its pictures and rewards need from earlier ticks."""

    fight: rules.Fight
    held: Array  # [2, 2] The walk and the aim of the keys that are down.
    scenes: scene.Scene  # The last few ticks', oldest first.
    tally: rewards.Tally
    look: looks.Look | None = None  # None is Bogwick's own.


class Simulator(JaxGame):
    """The fight, drawn and judged in JAX."""

    spec = rewards.SPEC
    reset_ratio = 16

    def __init__(self, settings: SimulatorSettings, evaluation: bool = False) -> None:
        self.settings = settings
        self._looks = settings.evaluation_looks if evaluation else settings.training_looks

    def reset(self, key: Array) -> State:
        fight = rules.new_fight(jnp, jax.random.bits(key, dtype=jnp.uint32))
        missed = jnp.int32(_TICKS_MISSED)
        fight = fight._replace(boss=fight.boss._replace(age=missed), tick=missed)
        scenes = jax.tree.map(lambda now: jnp.stack([now] * _HISTORY), scene.arrange(jnp, fight))
        tally = rewards.Tally(fight.hero.health, jnp.int32(layout.FULL_BAR), jnp.int32(0))
        state = State(fight, jnp.zeros((2, 2), jnp.int32), scenes, tally)
        if self._looks == "own":
            return state
        return state._replace(look=looks.random_look(jax.random.fold_in(key, 1), self._looks == "unseen"))

    def step(self, key: Array, state: State, actions: Arrays) -> tuple[State, Outcome]:
        walk, aim = jnp.asarray(players.WALKS)[actions["move"]], jnp.asarray(players.AIMS)[actions["attack"]]
        chosen = jnp.stack([walk, aim])
        delay = jax.random.choice(key, jnp.array(self.settings.input_delay))
        # A decision lasts 3.75 ticks: three in four last 4, and the other 3.
        ticks = _ticks_after(state.tally.decisions + 1) - _ticks_after(state.tally.decisions)

        def play_tick(fight: rules.Fight, index: Array) -> tuple[rules.Fight, scene.Scene]:
            after = rules.tick(jnp, fight, *jnp.where(index < delay, state.held, chosen))
            return rules.select(jnp, index < ticks, after, fight), scene.arrange(jnp, after)

        def latest(old: Array, new: Array) -> Array:
            both = jnp.concatenate([old, new])
            return jnp.where(ticks == _MOST_TICKS, both[-_HISTORY:], both[-_HISTORY - 1 : -1])

        fight, scenes = jax.lax.scan(play_tick, state.fight, jnp.arange(_MOST_TICKS))
        bar = scene.bar_columns(fight.boss) * (layout.FULL_BAR // art.BAR_COLUMNS)
        hud = rewards.Hud(fight.hero.health, bar, fight.boss.health > 0)
        tally, outcome = rewards.judge(jnp, state.tally, hud)
        return State(fight, chosen, jax.tree.map(latest, state.scenes, scenes), tally, state.look), outcome

    def observe(self, state: State) -> Arrays:
        shown = jax.tree.map(lambda scenes: scenes[:: layout.FRAME_GAP], state.scenes)
        return {OBSERVATION: draw_frames(shown, state.look)}

    def draw(self, state: State) -> np.ndarray:
        return scene.paint({name: scenes[-1] for name, scenes in state.scenes.items()}, state.look)

    def keys(self, state: State) -> dict[str, bool]:
        return {
            key: bool(np.dot(heading, layout.DIRECTIONS[direction]) > 0)
            for heading, keys in zip(state.held, (layout.MOVE_KEYS, layout.ATTACK_KEYS), strict=True)
            for direction, key in keys.items()
        }

    def scripted(self, key: Array, state: State) -> Arrays:
        return {"dodge": players.dodge, "stand": players.stand}[self.settings.script](state.fight)


def build(launch: Launch) -> Simulator:
    require_default_boss(launch.map_name)
    return Simulator(launch.backend_settings, launch.evaluation)


def _ticks_after(decisions: Array) -> Array:
    return decisions * layout.TICKS_PER_SECOND // layout.DECISIONS_PER_SECOND
