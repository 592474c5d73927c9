"""PPO on Craftax with everything in JAX, the way its users train: one compiled call for each whole update.

It takes the package's own game and flat float32 observation, and has the usual savings: resets are
optimistic, and nothing returns to Python within an update. Axes: T steps, B games.
"""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from contestant import Sizes, Turns
from craftax.craftax_env import make_craftax_env_from_name

from playloop.config.resolution import Config

_RESET_RATIO = 16  # The games that share each step's new worlds, as in Craftax_Baselines.
Layers = list[tuple[jax.Array, jax.Array]]


class Experience(NamedTuple):
    observation: jax.Array
    action: jax.Array
    log_prob: jax.Array
    value: jax.Array


def new_layers(key: jax.Array, widths: list[int], last_gain: float) -> Layers:
    gains = [2**0.5] * (len(widths) - 2) + [last_gain]
    return [
        (jax.nn.initializers.orthogonal(gain)(own_key, shape), jnp.zeros(shape[1]))
        for gain, own_key, shape in zip(
            gains, jax.random.split(key, len(gains)), itertools.pairwise(widths), strict=True
        )
    ]


def predict(weights: dict[str, Layers], observation: jax.Array) -> tuple[jax.Array, jax.Array]:
    def through(layers: Layers) -> jax.Array:
        features = observation
        for kernel, bias in layers[:-1]:
            features = jnp.tanh(features @ kernel + bias)
        return features @ layers[-1][0] + layers[-1][1]

    return jax.nn.log_softmax(through(weights["actor"])), through(weights["critic"])[:, 0]


def chosen(log_probs: jax.Array, action: jax.Array) -> jax.Array:
    return jnp.take_along_axis(log_probs, action[:, None], axis=1)[:, 0]


def train(config: Config, turns: Turns) -> None:
    sizes, settings = Sizes.of(config), config.values
    env = make_craftax_env_from_name(config.selected.choice.map_name, auto_reset=False)
    rules, worlds, clip = env.default_params, max(1, sizes.games // _RESET_RATIO), settings["clip_eps"]
    optimizer = optax.chain(
        optax.clip_by_global_norm(settings["max_gradient_norm"]),
        optax.adam(settings["learning_rate"], eps=settings["adam_epsilon"]),
    )

    def reset(key: jax.Array, count: int) -> Any:
        return jax.vmap(env.reset_env, (0, None))(jax.random.split(key, count), rules)

    def step_games(key: jax.Array, state: Any, action: jax.Array) -> tuple[Any, jax.Array, jax.Array]:
        step_key, reset_key = jax.random.split(key)
        *games, reward, done, _ = jax.vmap(env.step_env, (0, 0, 0, None))(
            jax.random.split(step_key, sizes.games), state, action, rules
        )
        # Games that end together take the new worlds in turn.
        world = (jnp.cumsum(done) - 1) % worlds

        def restart(old: jax.Array, new: jax.Array) -> jax.Array:
            return jnp.where(done.reshape(-1, *[1] * (old.ndim - 1)), new[world], old)

        return jax.tree.map(restart, tuple(games), reset(reset_key, worlds)), reward, done

    def collect(weights: Any, games: Any, key: jax.Array) -> tuple[Any, Experience, jax.Array, jax.Array]:
        def play(games: Any, key: jax.Array) -> tuple[Any, Any]:
            (observation, state), (action_key, game_key) = games, jax.random.split(key)
            log_probs, value = predict(weights, observation)
            action = jax.random.categorical(action_key, log_probs)
            games, reward, done = step_games(game_key, state, action)
            return games, (Experience(observation, action, chosen(log_probs, action), value), reward, done)

        games, (experience, reward, done) = jax.lax.scan(play, games, jax.random.split(key, sizes.length))
        return games, experience, reward, done

    def advantages(value: jax.Array, last_value: jax.Array, reward: jax.Array, done: jax.Array) -> jax.Array:
        discount = settings["discount"] * (1 - done)
        errors = reward + discount * jnp.concatenate([value[1:], last_value[None]]) - value

        def back(later: jax.Array, now: Any) -> tuple[jax.Array, jax.Array]:
            advantage = now[0] + now[1] * settings["gae_lambda"] * later
            return advantage, advantage

        return jax.lax.scan(back, jnp.zeros_like(last_value), (errors, discount), reverse=True)[1]

    def loss(weights: Any, batch: Experience, advantage: jax.Array) -> jax.Array:
        log_probs, value = predict(weights, batch.observation)
        target, near = batch.value + advantage, batch.value + (value - batch.value).clip(-clip, clip)
        value_loss = 0.5 * jnp.maximum((value - target) ** 2, (near - target) ** 2).mean()
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        ratio = jnp.exp(chosen(log_probs, batch.action) - batch.log_prob)
        policy_loss = -jnp.minimum(ratio * advantage, ratio.clip(1 - clip, 1 + clip) * advantage).mean()
        entropy = -(jnp.exp(log_probs) * log_probs).sum(-1).mean()
        return policy_loss + settings["value_coef"] * value_loss - settings["entropy_coef"] * entropy

    def update(weights: Any, moments: Any, games: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        key, play_key, order_key = jax.random.split(key, 3)
        games, experience, reward, done = collect(weights, games, play_key)
        advantage = advantages(experience.value, predict(weights, games[0])[1], reward, done)
        flat = jax.tree.map(
            lambda array: array.reshape(sizes.steps, *array.shape[2:]), (experience, advantage)
        )
        orders = jax.vmap(jax.random.permutation, (0, None))(
            jax.random.split(order_key, sizes.epochs), sizes.steps
        )

        def learn(learner: Any, places: jax.Array) -> tuple[Any, None]:
            weights, moments = learner
            gradients = jax.grad(loss)(weights, *jax.tree.map(lambda array: array[places], flat))
            changes, moments = optimizer.update(gradients, moments)
            return (optax.apply_updates(weights, changes), moments), None

        minibatches = orders.reshape(sizes.epochs * sizes.minibatches, -1)
        (weights, moments), _ = jax.lax.scan(learn, (weights, moments), minibatches)
        return (weights, moments, games, key), reward.mean()

    @jax.jit
    def start(key: jax.Array) -> Any:
        key, game_key, actor_key, critic_key = jax.random.split(key, 4)
        games = jax.tree.map(
            lambda leaf: leaf.astype(leaf.dtype), reset(game_key, sizes.games)
        )  # No weak types.
        widths = [games[0].shape[1], *settings["tower_sizes"]]
        weights = {
            "actor": new_layers(actor_key, [*widths, env.action_space(rules).n], 0.01),
            "critic": new_layers(critic_key, [*widths, 1], 1.0),
        }
        return weights, optimizer.init(weights), games, key

    state = start(jax.random.PRNGKey(settings["seed"]))
    turns.facts["parameters"] = sum(leaf.size for leaf in jax.tree.leaves(state[0]))
    compiled = jax.jit(update, donate_argnums=(0, 1, 2)).lower(*state).compile()
    while True:
        # JAX returns before it has finished.
        state, reward = jax.block_until_ready(compiled(*state))
        turns.facts["reward_per_step"] = float(reward)
        turns.finished(sizes.steps)
