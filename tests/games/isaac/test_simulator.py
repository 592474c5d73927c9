"""The simulator against the window's own code, and the baselines that results are set against."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pygame
import pytest

from playloop.games.isaac import layout, plugin, rewards, screen
from playloop.games.isaac.fight import players, rules
from playloop.games.isaac.fight.session import Session
from playloop.games.isaac.fight.simulator import Simulator
from playloop.games.isaac.fight.window import Painter
from playloop.games.isaac.settings import SimulatorSettings
from playloop.plugins import Launch, UserError, registry
from playloop.plugins.screen.description.game import OBSERVATION

DELAY = 1
GAME = Simulator(SimulatorSettings(input_delay=(DELAY,)))
WINDOW = screen.bogwick()
RANDOM, STAND, DODGE = range(3)


@jax.jit
def decide_and_step(key, state, player):
    """One compilation serves every test here."""
    random = {
        name: jax.random.bits(jax.random.fold_in(key, head.size)) % head.size
        for name, head in GAME.spec.heads.items()
    }
    choices = random, players.stand(state.fight), GAME.scripted(key, state)
    actions = {name: jnp.array([each[name].astype(jnp.int32) for each in choices])[player] for name in random}
    state, outcome = GAME.step(key, state, actions)
    return state, actions, outcome


reset, observe = jax.jit(GAME.reset), jax.jit(GAME.observe)


def episode(seed, player):
    """The first state, then the state, actions and outcome of each decision."""
    keys = np.random.default_rng(seed).integers(2**32, size=(layout.MAX_DECISIONS + 1, 2), dtype=np.uint32)
    yield (state := reset(keys[0]))
    for key in keys[1:]:
        state, actions, outcome = decide_and_step(key, state, player)
        yield state, actions, outcome
        if outcome.terminated or outcome.truncated:
            return


@pytest.mark.slow
@pytest.mark.parametrize(("player", "wins"), [(RANDOM, False), (DODGE, True)])
def test_a_whole_fight_has_the_frames_and_rewards_that_the_bridge_gets_from_the_window(player, wins):
    steps = episode(1, player)
    session, surface = Session(), pygame.Surface((960, 540), depth=32)
    session.place, session.fight = "fight", rules.new_fight(np, int(next(steps).fight.seed))
    painter = Painter(surface)

    def capture():
        painter.draw(session)
        return pygame.surfarray.pixels3d(surface).swapaxes(0, 1)

    for _ in range(30):
        session.tick([])
    referee = WINDOW.referee(WINDOW.rules, WINDOW.read(capture()))
    frames, held, ticks, score = [WINDOW.picture.shrink(capture())] * 7, [], 0, 0
    for decision, (state, actions, outcome) in enumerate(steps, start=1):
        chosen = [key for name, head in WINDOW.heads.items() for key in head.action(int(actions[name])).keys]
        for index in range(int(decision * 3.75) - ticks):
            session.tick(held if index < DELAY else chosen)
            frames, ticks = [*frames[-6:], WINDOW.picture.shrink(capture())], ticks + 1
        held, verdict = chosen, referee.judge(WINDOW.read(capture()))

        if not session.over:  # The window then writes how the fight ended across the room.
            assert np.array_equal(observe(state)[OBSERVATION], np.concatenate(frames[::2], -1))
        assert verdict.terms == {name: float(value) for name, value in outcome.terms.items()}
        assert verdict.terminated == bool(outcome.terminated)
        score += float(outcome.score)
        if decision == 50:
            assert np.array_equal(GAME.draw(jax.device_get(state)), capture())

    assert all(jax.tree.leaves(jax.tree.map(np.array_equal, state.fight, session.fight)))
    assert verdict.metrics == pytest.approx({name: float(value) for name, value in outcome.metrics.items()})
    assert verdict.metrics["win_rate"] == wins
    assert score == pytest.approx(100 - verdict.metrics["boss_health_left"], abs=1e-3)


@pytest.mark.parametrize(
    ("player", "fights", "low", "high"), [(RANDOM, 25, 0, 0.04), (STAND, 25, 0, 0.24), (DODGE, 5, 0.8, 1)]
)
def test_only_dodging_wins(player, fights, low, high):
    last_outcomes = [list(episode(seed, player))[-1][2] for seed in range(fights)]
    assert low <= np.mean([outcome.metrics["win_rate"] for outcome in last_outcomes]) <= high


def test_every_backend_has_one_spec_so_that_checkpoints_move():
    for name, backend in plugin.backends.items():
        launch = Launch("Monstro", backend_settings=backend.settings())
        assert registry.build(plugin, name, launch).spec == rewards.SPEC
    for name, head in WINDOW.heads.items():
        assert head.head(name) == rewards.SPEC.heads[name]
    assert WINDOW.picture.image == rewards.SPEC.observations[OBSERVATION]


@pytest.mark.parametrize("name", ["sim", "window"])
def test_other_bosses_need_the_real_game(name):
    with pytest.raises(UserError, match="--backend real"):
        registry.build(plugin, name, Launch("Gurdy", backend_settings=plugin.backends[name].settings()))


def test_the_keys_that_are_held_are_those_of_the_real_game():

    state = SimpleNamespace(held=np.array([layout.heading(("up", "left")), layout.heading(("right",))]))
    keys = GAME.keys(state)
    assert len(keys) == 8 and [key for key in keys if keys[key]] == ["w", "a", "right"]
