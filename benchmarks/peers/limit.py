"""Only what PPO cannot do without: the game's steps, a forward pass for each, and a gradient for each minibatch.

Nothing is sampled, stored, shuffled, estimated, optimised or charted. Each part loops in compiled code.
"""

import time
import timeit
from collections.abc import Callable
from typing import Any

import gymnasium
import jax
import numpy as np
from contestant import Sizes, Turns

from playloop.config.resolution import Config
from playloop.games.gym.suites import make_atari
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import first_timestep
from playloop.plugins.contract import HostGames, JaxGame, View
from playloop.plugins.jax import batch as jax_batch
from playloop.system import environment

environment.load_tensorflow()
import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

from playloop.models.policy import Policy  # noqa: E402

Work = Callable[[], Any]


def train(config: Config, turns: Turns) -> None:
    sizes, xla = Sizes.of(config), config.values["xla"] == "on"
    game = config.build_game(sizes.games, evaluation=False)
    steps, view = _jax_steps(game, sizes) if isinstance(game, JaxGame) else _gym_steps(config, game, sizes)
    policy = Policy(game.spec, config.section(NetworkSettings), config.values["precision"])
    assert not policy.memory_size, "The limit does not unroll a recurrent network."
    turns.facts["parameters"] = policy.model.count_params()
    # Each pass takes its own faster form. XLA's convolutions can be too slow even to time.
    convolves = any(isinstance(layer, keras.layers.Conv2D) for layer in policy.model.layers)
    compilations = [xla] if convolves else [False, True]

    def forward(*inputs: Any) -> list[tf.Tensor]:
        prediction = policy.predict(*inputs)
        return [*(head.log_probs for head in prediction.heads.values()), prediction.values]

    def gradients(*inputs: Any) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            # One column of each output, so that the loss itself costs next to nothing.
            loss = sum(tf.reduce_sum(tf.square(output[:, 0])) for output in forward(*inputs))
        found = tape.gradient(loss, policy.model.trainable_variables, unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in found]

    def looped(function: Callable[..., list[tf.Tensor]], batch: int, count: int) -> Work:
        tiled = jax.tree.map(lambda array: np.resize(array, (batch, *array.shape[1:])), view)
        inputs = tf.nest.map_structure(
            tf.identity, (first_timestep(game.spec, tiled), policy.first_memory(batch))
        )
        forms = [tf.function(function, jit_compile=choice, autograph=False) for choice in compilations]
        fastest = min(forms, key=lambda form: _seconds(_repeated(form, inputs, 4))) if forms[1:] else forms[0]
        return _repeated(fastest, inputs, count)

    parts = {
        "game": steps,
        "acting": looped(forward, sizes.games, sizes.length),
        "learning": looped(gradients, sizes.steps // sizes.minibatches, sizes.epochs * sizes.minibatches),
    }
    for update in range(2**62):
        if update < 2:  # The first includes compilation.
            turns.facts["parts"] = spent = {clock: dict.fromkeys(parts, 0.0) for clock in ("wall", "cpu")}
        for name, work in parts.items():
            began, cpu_began = time.perf_counter(), time.process_time()
            work()
            spent["wall"][name] += time.perf_counter() - began
            spent["cpu"][name] += time.process_time() - cpu_began
        turns.finished(sizes.steps)


def _repeated(function: Any, inputs: Any, count: int) -> Work:
    @tf.function(autograph=False)
    def loop(*inputs: Any) -> list[tf.Tensor]:
        blank = [
            tf.zeros(out.shape, out.dtype)
            for out in function.get_concrete_function(*inputs).structured_outputs
        ]
        return tf.while_loop(
            lambda index, _: index < count,
            lambda index, _: (index + 1, function(*inputs)),
            (0, blank),
            parallel_iterations=1,
        )[1]

    return lambda: loop(*inputs)[0].numpy()


def _seconds(work: Work) -> float:
    """The least of a few, of which the first compiles."""
    return min(timeit.repeat(work, number=1, repeat=4))


def _random_actions(game: Any, sizes: Sizes) -> dict[str, np.ndarray]:
    random, shape = np.random.default_rng(0), (sizes.length, sizes.games)
    return {
        name: random.integers(head.size, size=shape, dtype=np.int32) for name, head in game.spec.heads.items()
    }


def _jax_steps(game: JaxGame, sizes: Sizes) -> tuple[Work, View]:
    """In JAX itself, with no bridge. The view and the rewards are carried, so that they are computed."""

    def step(carry: Any, actions: Any) -> tuple[Any, None]:
        state, result = jax_batch.step(game, carry[0], actions)
        return (state, result.view, result.terms), None

    state, view = jax.jit(lambda keys: jax_batch.start(game, keys))(jax_batch.game_keys(0, sizes.games))
    carry = state, view, np.zeros((sizes.games, len(game.spec.terms)), np.float32)
    rollout = jax.jit(lambda carry, actions: jax.lax.scan(step, carry, actions)[0])

    def work() -> None:
        nonlocal carry
        carry = jax.block_until_ready(rollout(carry, _random_actions(game, sizes)))

    return work, jax.device_get(view)


def _gym_steps(config: Config, games: HostGames, sizes: Sizes) -> tuple[Work, View]:
    """Gymnasium's own `step`, with nothing read from what it returns but the ending."""
    env_id = config.selected.game.partition(":")[2]
    if env_id.startswith("ALE/"):
        return _atari_steps(env_id, games, sizes)
    envs = [gymnasium.make(env_id) for _ in range(sizes.games)]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    choices = _random_actions(games, sizes)["action"].tolist()

    def work() -> None:
        for actions in choices:
            for env, action in zip(envs, actions, strict=True):
                if any(env.step(action)[2:4]):
                    env.reset()

    return work, games.start()


def _atari_steps(env_id: str, games: HostGames, sizes: Sizes) -> tuple[Work, View]:
    """ale-py's own vector environment, which also shrinks and stacks the frames."""
    envs = make_atari(gymnasium.spec(env_id), sizes.games, {}, None, pictures=False)
    envs.reset(seed=0)
    choices = _random_actions(games, sizes)["action"]
    return lambda: [envs.step(actions) for actions in choices], games.start()
