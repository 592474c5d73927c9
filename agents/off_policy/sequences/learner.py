"""One gradient step on sequences from the replay. Axes: T steps, N samples, A actions, S numbers of state."""

from dataclasses import replace

import keras
import tensorflow as tf

from playloop.agents.contract import SavedState
from playloop.agents.off_policy import losses
from playloop.agents.off_policy.acting import Row
from playloop.agents.off_policy.drqn import DRQNSettings
from playloop.agents.off_policy.sequences.replay import Replay
from playloop.agents.optimizer import Optimizer
from playloop.models.inputs import Tensor
from playloop.models.policy import Policy
from playloop.models.timestep import Timestep
from playloop.plugins.contract import Arrays

DIAGNOSTICS = ("loss/q", "optimizer/gradient_norm")


class QLearner:
    """Build it within the strategy's scope."""

    def __init__(self, policy: Policy, replay: Replay, settings: DRQNSettings) -> None:
        self._policy, self._target, self._replay, self._settings = policy, policy.twin(), replay, settings
        weights = [
            variable
            for variable in policy.variables.values()
            if variable.trainable and variable is not policy.first_state
        ]
        self._optimizers = {"optimizer": Optimizer(weights, settings)}
        self._strategy = settings.hs_strategy if policy.memory_size else "stale"
        self._first_state = policy.first_state if self._strategy == "minimize" else None
        unclipped = replace(settings, max_gradient_norm=None)
        if self._strategy == "minimize":
            # The batch's start states are trained like weights. Their statistics belong to its slots, not to rows.
            slots = keras.Variable("zeros", (settings.batch_size, policy.memory_size), "float32")
            self._optimizers["slot_optimizer"] = Optimizer([slots], unclipped)
        if self._first_state is not None:
            self._optimizers["first_state_optimizer"] = Optimizer([self._first_state], unclipped)
        self._unused = {part: optimizer.state() for part, optimizer in self._optimizers.items()}

    def update(self, starts: Tensor, stored: Tensor) -> Tensor:
        """Inside `strategy.run`: learn from the sequences at `[N]` places, and return the `DIAGNOSTICS`."""
        settings, spec, optimizer = self._settings, self._policy.spec, self._optimizers["optimizer"]
        rows, places = self._replay.sequences(starts, settings.truncation)
        within = losses.within_episode(rows.ended, rows.timestep.episode_start, stored)
        counted = rows.valid & (losses.last_only(within) if settings.loss_steps == "last" else within)
        timesteps, first_memory = self._timesteps(rows), rows.memory[0]
        double = settings.lupdate == "DoubleQLearning"

        if self._target.first_state is not None:
            # Both networks go on from the same state, whether it is a stored one or an episode's first.
            self._target.first_state.assign(self._policy.first_state)
        next_q_values = _during(_unroll(self._target, timesteps, first_memory)[0], slice(1, None))
        with tf.GradientTape() as tape:
            tape.watch(first_memory)
            seen = timesteps if double else tf.nest.map_structure(lambda tensor: tensor[:-1], timesteps)
            q_values, memories = _unroll(self._policy, seen, first_memory, learning=True)
            targets = losses.q_targets(
                spec,
                self._policy.standardize_rewards(rows.rewards),
                tf.where(rows.terminated, 0.0, settings.discount),
                next_q_values,
                _during(q_values, slice(1, None)) if double else next_q_values,
                rows.next_view.masks,
            )
            errors, in_use = losses.td_errors(
                spec, _during(q_values, slice(settings.truncation)), rows.actions, targets
            )
            loss = (
                losses.td_loss(errors, counted[..., None] & in_use, settings.td_loss) + self._policy.penalty()
            )

        states = [first_memory] if self._first_state is None else [first_memory, self._first_state]
        sources = optimizer.variables, states if self._strategy == "minimize" else []
        gradients, state_gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
        norm = optimizer.apply([tf.convert_to_tensor(gradient) for gradient in gradients])
        if self._strategy == "minimize":
            self._minimize(rows, starts, *state_gradients)
        elif self._strategy == "refill":
            self._refill(places, within, memories)
        return tf.stack([loss, norm])

    def copy_target(self) -> None:
        self._target.copy_from(self._policy)

    def set_progress(self, progress: float) -> float:
        """Move along the schedule, and return the learning rate there."""
        rates = {part: optimizer.set_progress(progress) for part, optimizer in self._optimizers.items()}
        return rates["optimizer"]

    def state(self) -> SavedState:
        optimizers = {part: optimizer.state() for part, optimizer in self._optimizers.items()}
        return optimizers | {"target": self._target.get_weights()}

    def restore(self, saved: SavedState) -> None:
        """With nothing saved, be as new."""
        self._target.set_weights(saved.get("target") or self._policy.get_weights())
        for part, optimizer in self._optimizers.items():
            state = saved.get(part, self._unused[part])
            # The slots' statistics mean nothing to a batch of another size.
            is_stale = part == "slot_optimizer" and not optimizer.fits(state)
            optimizer.restore(self._unused[part] if is_stale else state)

    def _timesteps(self, rows: Row) -> Timestep:
        """`[T + 1, N]`: what the first row saw, then what each row's action led to."""
        following = Timestep(rows.next_view, rows.actions, tf.zeros_like(rows.ended))
        return tf.nest.map_structure(
            lambda first, later: tf.concat([first[:1], later], axis=0), rows.timestep, following
        )

    def _minimize(self, rows: Row, starts: Tensor, gradients: Tensor, first_gradient: Tensor = None) -> None:
        """Step each sample's stored state down its gradient, and the first state down the mean of its own."""
        (slots,) = self._optimizers["slot_optimizer"].variables
        slots.assign(rows.memory[0])
        self._optimizers["slot_optimizer"].apply([gradients])
        self._replay.set_memory(starts, tf.convert_to_tensor(slots))
        if first_gradient is not None:
            openings = tf.reduce_sum(tf.cast(rows.timestep.episode_start[0], tf.float32))
            optimizer = self._optimizers["first_state_optimizer"]
            tf.cond(openings > 0, lambda: optimizer.apply([first_gradient / openings]), lambda: 0.0)

    def _refill(self, places: Tensor, within: Tensor, memories: Tensor) -> None:
        """Store the states just computed in the later rows of each sample."""
        later = tf.where(within[1:], places[1:], self._replay.spare_place)
        fresh = tf.reshape(memories[: later.shape[0]], [-1, memories.shape[-1]])
        self._replay.set_memory(tf.reshape(later, [-1]), fresh)


def _unroll(
    network: Policy, timesteps: Timestep, memory: Tensor, learning: bool = False
) -> tuple[Arrays, Tensor]:
    """`[T, N, A]` Q-values by head, and the `[T, N, S]` memory after each step."""
    steps, samples = timesteps.episode_start.shape
    flat = tf.nest.map_structure(
        lambda tensor: tf.reshape(tensor, [steps * samples, *tensor.shape[2:]]), timesteps
    )
    outputs = network.q_values(flat, memory, learning, standardized=True)
    return tf.nest.map_structure(
        lambda tensor: tf.reshape(tensor, [steps, samples, tensor.shape[-1]]), outputs
    )


def _during(q_values: Arrays, steps: slice) -> Arrays:
    return {name: own[steps] for name, own in q_values.items()}
