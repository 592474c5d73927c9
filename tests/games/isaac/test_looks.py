"""The simulator's varied looks."""

import jax
import numpy as np
import pytest

from playloop.games.isaac import plugin, screen
from playloop.games.isaac.fight import looks
from playloop.games.isaac.fight.simulator import Simulator
from playloop.games.isaac.settings import SimulatorSettings
from playloop.plugins import Launch, registry
from playloop.plugins.screen.description.game import OBSERVATION

KEYS = jax.random.split(jax.random.PRNGKey(0), 64)


def starts(evaluation, **settings):
    launch = Launch("Monstro", backend_settings=SimulatorSettings(**settings), evaluation=evaluation)
    return jax.device_get(jax.jit(jax.vmap(registry.build(plugin, "sim", launch).reset))(KEYS))


@pytest.fixture(scope="module")
def unseen():
    return starts(True, evaluation_looks="unseen")


def test_unseen_floors_never_show_in_training_and_no_look_changes_the_fight(unseen):
    varied, own = starts(False, training_looks="varied"), starts(True, training_looks="varied")
    assert own.look is None
    assert {looks.PATTERNS[index] for index in varied.look.pattern} == {"bands", "stripes", "checks"}
    assert {looks.PATTERNS[index] for index in unseen.look.pattern} == {"diagonals", "rings", "patches"}
    assert 8 <= (varied.look.brightness == 1).sum() <= 24 and (unseen.look.brightness != 1).all()
    for state in (varied, unseen):
        jax.tree.map(np.testing.assert_array_equal, state.fight, own.fight)


def test_the_agent_sees_the_look_that_people_are_shown(unseen):
    game, shrink = Simulator(SimulatorSettings()), screen.bogwick().picture.shrink
    observe = jax.jit(game.observe)
    for index in range(6):
        state = jax.tree.map(lambda leaf, index=index: leaf[index], unseen)
        seen = np.int32(observe(state)[OBSERVATION][..., -1:])
        # They differ by rounding, and at the few pixels where one of red, green and blue is too bright to show.
        assert (abs(seen - shrink(game.draw(state))) > 2).sum() < 20
        assert (abs(seen - shrink(game.draw(state._replace(look=None)))) > 2).sum() > 1000
