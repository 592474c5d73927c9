"""Whole episodes, against published scores from the real game."""

import jax
import numpy as np
import pytest
from starcraft.helpers import BEACON, KEY, SHARDS, Scene, at, quick_jit, step_function

from playloop.games.starcraft.settings import StarCraftSettings
from playloop.games.starcraft.simulator import Simulator
from playloop.plugins.jax.batch import game_keys

GAMES = 128
RANDOM_BAND = {BEACON: (0.5, 1.6), SHARDS: (14, 21)}
SCRIPTED_BAND = {BEACON: (24, 28), SHARDS: (88, 115)}


class Episodes:
    def __init__(self, map_name):
        self.game = game = Simulator(map_name, StarCraftSettings())
        self.start = jax.device_get(quick_jit(jax.vmap(game.reset))(game_keys(0, GAMES)))
        self._step, self._masks = quick_jit(jax.vmap(step_function(game))), quick_jit(jax.vmap(game.masks))
        self._scripted = quick_jit(jax.vmap(game.scripted, (None, 0)))
        self._random = np.random.default_rng(0)

    def random(self, worlds):
        actions = {
            name: self._random.integers(head.size, size=GAMES) for name, head in self.game.spec.heads.items()
        }
        legal = np.asarray(self._masks(worlds)["function"])
        return actions | {"function": (self._random.random(legal.shape) * legal).argmax(1)}

    def scripted(self, worlds):
        return self._scripted(KEY, worlds)

    def play(self, player):
        worlds, scores = self.start, 0
        for step in range(1, 241):
            worlds, outcome = jax.device_get(self._step(game_keys(step, GAMES), worlds, player(worlds)))
            scores += outcome.score
            assert (outcome.truncated == (step == 240)).all() and not outcome.terminated.any()
            assert ((worlds.position > (21.99, 19.99)) & (worlds.position < (44.01, 36.01))).all()
        return scores.mean(), worlds


@pytest.fixture(scope="module", params=[BEACON, pytest.param(SHARDS, marks=pytest.mark.slow)])
def episodes(request):
    return Episodes(request.param)


def test_random_play_scores_as_in_the_real_game(episodes):
    low, high = RANDOM_BAND[episodes.game.map_name]
    assert low <= episodes.play(episodes.random)[0] <= high


def test_scripted_play_scores_as_in_the_real_game(episodes):
    low, high = SCRIPTED_BAND[episodes.game.map_name]
    assert low <= episodes.play(episodes.scripted)[0] <= high


def test_where_units_start(episodes):
    worlds, own = episodes.start, episodes.game.minigame.own_count
    marines, pickups = worlds.position[:, :own], worlds.position[:, own:]
    nearest = np.linalg.norm(marines[:, :, None] - pickups[:, None], axis=-1).min()
    assert worlds.alive.all() and not worlds.selected.any()
    if episodes.game.map_name == BEACON:
        assert 5 <= nearest < 5.5
        assert 4 <= np.linalg.norm(pickups - (33, 28), axis=-1).min() < 4.5
        assert (abs(pickups - (33, 28)) <= (9.5, 6.5)).all()
    else:
        assert 2 <= nearest < 2.1 and pickups.shape[1] == 20
        assert (abs(pickups - (33, 28)) <= (10, 7)).all()


def test_the_picture_shows_the_game(episodes):
    world = jax.tree.map(lambda leaf: leaf[0], episodes.start)
    picture = episodes.game.draw(world)
    assert (picture.shape, picture.dtype) == ((336, 384, 3), np.uint8)
    changes = {
        "selected": ~world.selected,
        "score": 7,
        "loop": 900,
        "orders": world.orders + 1,
        "position": world.position + 1,
    }
    for name, value in changes.items():
        assert (episodes.game.draw(world._replace(**{name: value})) != picture).any(), name


@pytest.mark.parametrize(("step_mul", "steps"), [pytest.param(1, 1920, marks=pytest.mark.slow), (50, 39)])
def test_game_time_is_the_same_at_any_step_mul(step_mul, steps):
    scene = Scene(BEACON, [at(5, 10), at(50, 40)], step_mul=step_mul, arguments="spatial")
    scene.call("select_army").call("Move_screen", point=(58, 10))
    assert scene.world.position[0] - at(5, 10) == pytest.approx((2.25 * step_mul / 16, 0), abs=1e-3)
    scene.wait(steps - 3)
    assert not scene.outcome.truncated
    assert scene.call("no_op").outcome.truncated and scene.world.loop == 1920


def test_a_beacon_passed_in_the_middle_of_a_long_step_scores():
    scene = Scene(BEACON, [at(5, 10), at(14, 13)], step_mul=50, arguments="spatial")
    assert scene.call("select_army").call("Move_screen", point=(58, 10)).outcome.score == 1
    assert scene.world.alive.all() and scene.world.position[1] != pytest.approx(at(14, 13))


def test_the_scripted_player_can_use_the_shared_point():
    scene = Scene(BEACON, [at(5, 10), at(50, 40)], step_mul=50, arguments="spatial").call("select_army")
    assert quick_jit(scene.game.scripted)(KEY, scene.world) == {"function": 331, "point": 40 * 64 + 50}
