"""One decision in the watched game, and what the network made of it. Axes: A actions, C reward channels."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from playloop.models.timestep import Timestep, blank_timestep
from playloop.plugins.contract import Array, Arrays, View
from playloop.plugins.specs import Categorical, Continuous, GameSpec, Layer
from playloop.stream.scene import Choice, Seen

if TYPE_CHECKING:
    from playloop.models.policy import Policy


class Moment(NamedTuple):
    """Of a batch, whose first game is the one watched."""

    frame: np.ndarray | None  # The picture that the timestep came from.
    timestep: Timestep
    memory: np.ndarray | None  # The network's, before this decision.
    actions: Arrays
    keys: dict[str, bool]


class Thought(NamedTuple):
    scores: dict[str, np.ndarray]  # [A] for each head.
    are_q_values: bool
    values: np.ndarray  # [C]


class Mind:
    """Asks the network again about the moments that are shown, so that playing does no extra work."""

    def __init__(self, policy: "Policy") -> None:
        from playloop.agents.host_function import HostFunction
        from playloop.models.distributions import Softmax

        def think(timestep: Timestep, memory: Array) -> tuple[Arrays, Array]:
            prediction = policy.predict(timestep, memory)
            values = prediction.values
            log_probs = {
                name: head.log_probs for name, head in prediction.heads.items() if isinstance(head, Softmax)
            }
            if policy.q_network:
                return dict.fromkeys(log_probs, policy.q_values(timestep, memory)[0]), values
            return log_probs, values

        self._are_q_values = policy.q_network
        self._think = HostFunction(think, (blank_timestep(policy.spec, 1), policy.first_memory(1)))

    def __call__(self, moment: Moment) -> Thought:
        def first(arrays: Arrays) -> Arrays:
            return {name: array[:1] for name, array in arrays.items()}

        assert moment.memory is not None
        view, previous_actions, episode_start = moment.timestep
        timestep = Timestep(View(*map(first, view)), first(previous_actions), episode_start[:1])
        outputs, values = self._think(timestep, moment.memory[:1])
        scores = {name: each[0] if self._are_q_values else np.exp(each[0]) for name, each in outputs.items()}
        return Thought(scores, self._are_q_values, values[0])


def seen(spec: GameSpec, moment: Moment) -> list[Seen]:
    return [
        Seen(
            name=name,
            values=moment.timestep.view.observation[name][0],
            classes=kind.classes if isinstance(kind, Layer) else 0,
            high=1.0 if isinstance(kind, Layer) else kind.high,
        )
        for name, kind in spec.observations.items()
    ]


def choices(spec: GameSpec, moment: Moment, thought: Thought | None) -> list[Choice]:
    def is_used(name: str) -> bool:
        user = spec.heads[name].used_by
        return user is None or (int(moment.actions[user.head][0]) in user.choices and is_used(user.head))

    described, masks = [], moment.timestep.view.masks
    for name, head in spec.heads.items():
        if isinstance(head, Continuous):
            continue
        labels, cells = (head.labels, head.cells) if isinstance(head, Categorical) else ((), head.shape)
        choice = Choice(
            name=name,
            labels=list(labels),
            cells=list(cells) if cells else None,
            chosen=int(moment.actions[name][0]),
            used=is_used(name),
            legal=masks[name][0] if name in masks else np.ones(head.size, bool),
            scores=thought.scores[name] if thought else None,
            are_q_values=bool(thought and thought.are_q_values),
        )
        described.append(choice)
    return described
