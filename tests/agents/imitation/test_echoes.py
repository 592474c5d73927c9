"""A clone cannot read its pointer's last place from the picture, and still sees what the player saw."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.agents.imitation.echoes import find_echoes
from playloop.agents.imitation.losses import as_fitted, cloning_sums
from playloop.agents.imitation.minibatches import Examples, Minibatches, Span
from playloop.agents.imitation.settings import CloningSettings
from playloop.demonstrating.recorder import Recorder
from playloop.models.distributions import Heads
from playloop.plugins import Categorical, GameSpec, Image, View
from playloop.plugins.contract import Step

CELLS, STEPS = 8, 1200
BALL_ROW, PADDLE_ROW = 0, 5
POINTER = Categorical(CELLS, cells=(1, CELLS))
GAME = SimpleNamespace(spec=GameSpec({"screen": Image((6, 4 * CELLS, 1))}, {"paddle": POINTER}))


def play(delay=0):
    """A ball stays over one cell for three steps, and the paddle follows it `delay` + 1 steps later."""
    balls = np.random.default_rng(0).integers(CELLS, size=STEPS // 3).repeat(3)
    paddles = np.roll(balls, delay + 1)
    pictures = np.zeros((STEPS, 6, 4 * CELLS, 1), np.uint8)
    pictures[range(STEPS), BALL_ROW, 4 * balls] = pictures[range(STEPS), PADDLE_ROW, 4 * paddles] = 255
    return pictures, paddles, balls


def test_the_paddle_is_an_echo_and_the_ball_is_not():
    pictures, paddles, balls = play()
    moves = paddles != balls
    echoes = find_echoes(pictures[moves], paddles[moves], balls[moves], CELLS)
    np.testing.assert_array_equal(echoes[:, PADDLE_ROW, ::4], np.eye(CELLS))
    assert not echoes[:, : PADDLE_ROW - 1].any()
    assert not find_echoes(pictures[:0], paddles[:0], balls[:0], CELLS).any()


@pytest.mark.parametrize(
    ("hidden", "delay", "given_away"),
    [(True, 0, 1 / CELLS), (True, 1, 1 / CELLS), (False, 0, 2 / 3 + 1 / 3 / CELLS)],
)
def test_in_a_minibatch_only_the_ball_tells_the_action(tmp_path, hidden, delay, given_away):
    pictures, _, balls = play(delay)
    origin = dict.fromkeys(("game", "map_name", "backend"), "")
    with Recorder(tmp_path, GAME, origin, "human", 0.1 / (delay + 1)) as recorder:
        for time in range(STEPS):
            view, after = (View({"screen": pictures[now % STEPS, None]}) for now in (time, time + 1))
            flags = np.array([[time == STEPS - 1], [False], [True]])
            step = Step(after, after, np.zeros((1, 1)), np.zeros(1), *flags, None)
            recorder.add(0, view, {"paddle": [balls[time - delay]]}, step)
    settings = CloningSettings(hide_previous_action=hidden)
    source = Minibatches(Demonstrations(tmp_path, GAME), [Span(0, 0, STEPS)], settings, (1, STEPS), False, 0)
    (examples,) = source.epoch(0)
    seen = examples.timestep.view.observation["screen"][examples.valid][:, :, ::4, 0]
    actions = examples.actions["paddle"][examples.valid]
    assert (seen[:, BALL_ROW].argmax(-1) == actions).all()
    assert np.mean(seen[:, PADDLE_ROW].argmax(-1) == actions) == pytest.approx(given_away, abs=0.04)


def test_a_pointer_is_fitted_softer_than_it_plays_and_its_changes_count_once():
    spec = GameSpec(GAME.spec.observations, {"paddle": POINTER, "key": Categorical(CELLS)})
    logits = tf.math.log([[49.0] + [1.0] * (CELLS - 1)])
    heads = Heads(spec, as_fitted(spec, dict.fromkeys(spec.heads, logits), 0.5), {})
    actions, changed = (dict.fromkeys(spec.heads, tf.constant([value])) for value in (0, True))
    sums = cloning_sums(spec, heads, Examples(None, actions, changed, tf.constant([True])), change_weight=3)
    assert sums["loss"].numpy() == pytest.approx([-np.log(7 / 14), -3 * np.log(49 / 56)], rel=1e-5)


def test_finding_echoes_takes_less_memory_than_the_pictures():
    pictures, cells = np.zeros((800, 32, 32, 1), np.uint8), np.arange(800) % CELLS
    tracemalloc.start()
    find_echoes(pictures, cells, np.roll(cells, 1), CELLS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pictures.nbytes
