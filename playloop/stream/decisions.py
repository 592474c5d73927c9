"""Describe one step of the watched game: its observation, its actions, and the network's outputs."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from playloop.models.timestep import Timestep, blank_timestep
from playloop.plugins.contract import Array, Arrays, View
from playloop.plugins.specs import Categorical, Continuous, GameSpec, Layer
from playloop.stream.scene import ContinuousHead, DiscreteHead, Head, Observation

if TYPE_CHECKING:
    from playloop.models.policy import Policy


class WatchedStep(NamedTuple):
    """One step of a batch of games. The first game is the one that is shown."""

    frame: np.ndarray | None  # The picture that the timestep came from.
    timestep: Timestep
    memory: np.ndarray | None  # The network's memory before this step.
    actions: Arrays
    keys: dict[str, bool]


class NetworkOutputs(NamedTuple):
    """What the network predicts at one step. Axes: A actions, D numbers, C reward channels."""

    heads: dict[str, np.ndarray]  # [A] probabilities or Q-values, or a [2, D] mean and deviation.
    are_q_values: bool
    values: np.ndarray  # [C]


class Predictor:
    """Runs the network again on the steps that are shown, so that acting need not keep its outputs."""

    def __init__(self, policy: "Policy") -> None:
        import tensorflow as tf

        from playloop.agents.host_function import HostFunction
        from playloop.models.distributions import Gaussian, Softmax

        def predict(timestep: Timestep, memory: Array, actions: Arrays) -> tuple[Arrays, Array]:
            prediction = policy.predict(timestep, memory, actions)
            if policy.q_network:
                return policy.q_values(timestep, memory)[0], prediction.values
            heads = {}
            for name, head in prediction.heads.items():
                if isinstance(head, Gaussian):
                    heads[name] = tf.stack([head.mean, head.deviation], axis=1)
                elif isinstance(head, Softmax):
                    heads[name] = tf.exp(head.log_probs)
            return heads, prediction.values

        self._are_q_values = policy.q_network
        blank = blank_timestep(policy.spec, 1)
        self._predict = HostFunction(predict, (blank, policy.first_memory(1), blank.previous_actions))

    def __call__(self, step: WatchedStep) -> NetworkOutputs:
        def first(arrays: Arrays) -> Arrays:
            return {name: array[:1] for name, array in arrays.items()}

        assert step.memory is not None
        view, previous_actions, episode_start = step.timestep
        timestep = Timestep(View(*map(first, view)), first(previous_actions), episode_start[:1])
        heads, values = self._predict(timestep, step.memory[:1], first(step.actions))
        return NetworkOutputs({name: each[0] for name, each in heads.items()}, self._are_q_values, values[0])


def observations(spec: GameSpec, step: WatchedStep) -> list[Observation]:
    return [
        Observation(
            name=name,
            values=step.timestep.view.observation[name][0],
            classes=kind.classes if isinstance(kind, Layer) else 0,
            high=1.0 if isinstance(kind, Layer) else kind.high,
        )
        for name, kind in spec.observations.items()
    ]


def heads(
    spec: GameSpec, step: WatchedStep, outputs: NetworkOutputs | None, earned: dict[str, float]
) -> list[Head]:
    """`earned` is each channel's reward in this episode."""

    def is_used(name: str) -> bool:
        user = spec.heads[name].used_by
        return user is None or (int(step.actions[user.head][0]) in user.choices and is_used(user.head))

    def describe(name: str) -> Head:
        head, action, masks = spec.heads[name], step.actions[name][0], step.timestep.view.masks
        predicted = outputs.heads.get(name) if outputs else None
        own_reward = earned[head.channel] if len(earned) > 1 else None
        if isinstance(head, Continuous):
            centre, reach = head.centre_and_reach
            return ContinuousHead(
                kind="continuous",
                name=name,
                labels=list(head.labels),
                used=is_used(name),
                earned=own_reward,
                action=action,
                low=np.fmin(centre - reach, action),
                high=np.fmax(centre + reach, action),
                mean=None if predicted is None else predicted[0],
                deviation=None if predicted is None else predicted[1],
            )
        labels, cells = (head.labels, head.cells) if isinstance(head, Categorical) else ((), head.shape)
        return DiscreteHead(
            kind="discrete",
            name=name,
            labels=list(labels),
            used=is_used(name),
            earned=own_reward,
            cells=list(cells) if cells else None,
            chosen=int(action),
            legal=masks[name][0] if name in masks else np.ones(head.size, bool),
            scores=predicted,
            are_q_values=bool(outputs and outputs.are_q_values),
        )

    return list(map(describe, spec.heads))
