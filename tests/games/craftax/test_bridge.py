import jax
import numpy as np
import pytest
import tensorflow as tf

from playloop.plugins.jax.batch import game_keys
from playloop.plugins.jax.bridge import JaxBridge

GAMES, STEPS = 4, 600


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "time_limit"), [("Craftax-Classic-Symbolic-v1", 170), ("Craftax-Symbolic-v1", 250)]
)
def test_the_bridge_matches_craftax_stepped_directly(make, original, flatten, name, time_limit):
    game, env = make(name, reset_ratio=GAMES), original(name)
    # About a random player's lifetime, so that both kinds of ending occur.
    params = game.edition.params = env.default_params.replace(max_timesteps=time_limit)
    actions = np.random.default_rng(0).integers(env.num_actions, size=(STEPS, GAMES), dtype=np.int32)

    bridge, steps = JaxBridge(game), []
    state, first_view = bridge.start(game_keys(0, GAMES))
    for choices in actions:
        state, step = bridge.step(state, {"action": choices}, [])
        steps.append(tf.nest.map_structure(np.asarray, step))

    def assert_shows(view, index, vector):
        observation = {key: array[index] for key, array in view.observation.items()}
        np.testing.assert_allclose(flatten(game.spec, observation), vector, rtol=0, atol=1e-6)

    endings = set()
    for index, key in enumerate(game_keys(0, GAMES)):
        key, reset_key = jax.random.split(key)
        vector, world = env.reset(reset_key, params)
        assert_shows(first_view, index, vector)
        for action, step in zip(actions[:, index], steps, strict=True):
            key, step_key, reset_key = jax.random.split(key, 3)
            # As NumPy arrays, states lose the weak types that would compile a second program.
            vector, world, reward, done, info = jax.device_get(
                env.step(step_key, jax.device_get(world), action, params)
            )
            assert_shows(step.last_view, index, vector)
            assert step.score[index] == step.terms[index, 0] == pytest.approx(reward, abs=1e-6)
            ending = (step.terminated[index], step.truncated[index])
            assert ending == (world.player_health <= 0, done and world.player_health > 0)
            if done:
                earned = [info[f"Achievements/{metric.split('/')[0]}"] / 100 for metric in game.spec.metrics]
                assert step.metrics[index].tolist() == earned
                endings.add(ending)
                vector, world = env.reset(reset_key, params)
            assert_shows(step.view, index, vector)
    assert endings == {(True, False), (False, True)}
