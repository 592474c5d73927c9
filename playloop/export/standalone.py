"""One step of a policy as one Keras model: from a game's own arrays, through masks and memory, to actions.

Axes: B games, A actions of one head, C reward channels, S numbers of recurrent state.
"""

import re
from collections.abc import Iterable

import keras
import numpy as np
from keras import ops

from playloop.export.plain import plain
from playloop.models.distributions import Gaussian, Softmax
from playloop.models.inputs import Tensor
from playloop.models.policy import Policy
from playloop.models.q_network import channel_values
from playloop.plugins.contract import Arrays, Game
from playloop.plugins.conversion import Translation
from playloop.plugins.conversion.actions import first_choices
from playloop.plugins.specs import Continuous, GameSpec
from playloop.runs.stored_game import StoredGame


class Interface:
    """What an exported policy's arrays are called, and how the game gives them."""

    def __init__(self, game: Game | StoredGame) -> None:
        spec: GameSpec = game.spec
        self.spec = spec
        self.translation = Translation.of(game)
        self.conversions = self.translation.conversions
        # Several observations may be made from one of the game's arrays, which is then one input.
        sources = _labels("observation", dict.fromkeys(each.source for each in self.conversions.values()))
        self.observations = {name: sources[each.source] for name, each in self.conversions.items()}
        self.masks, self.previous = _labels("mask", spec.heads), _labels("previous", spec.heads)
        self.actions, self.probabilities = _labels("action", spec.heads), _labels("probabilities", spec.heads)
        self.given = _labels("given", spec.heads)
        self.means, self.deviations = _labels("mean", spec.heads), _labels("deviation", spec.heads)
        is_single = len(spec.heads) == 1
        self.q_values = (
            dict.fromkeys(spec.heads, "q_values") if is_single else _labels("q_values", spec.heads)
        )
        self.first_actions = dict.fromkeys(spec.heads, 0) | first_choices(self.translation.actions)

    def rounded(self, head: str, action: Tensor) -> Tensor:
        """A continuous head's numbers, made whole where the game takes only those."""
        (array,) = (array for array in self.translation.actions.arrays if head in array.heads)
        return action if np.dtype(array.dtype).kind == "f" else ops.round(action)


def standalone(policy: Policy, interface: Interface) -> keras.Model:
    """It has only the inputs that this policy reads."""
    spec, network = interface.spec, plain(policy.model)
    inputs: dict[str, Tensor] = {}

    def source(name: str, shape: tuple[int, ...], dtype: str) -> Tensor:
        if name not in inputs:
            inputs[name] = keras.Input(shape, dtype=dtype, name=name)
        return inputs[name]

    fed = {}
    for index, (name, kind) in enumerate(spec.observations.items()):
        conversion = interface.conversions[name]
        raw = source(interface.observations[name], conversion.shape, conversion.dtype)
        fed[f"observation_{index}"] = ops.cast(conversion.apply(raw, kind.shape, ops), kind.dtype)
    for index, (name, head) in enumerate(spec.heads.items()):
        if f"previous_{index}" in network.input:
            previous = source(interface.previous[name], (), "int32") - interface.first_actions[name]
            # A head's size stands for "no previous action".
            fed[f"previous_{index}"] = ops.where(source("episode_start", (), "bool"), head.size, previous)
    if policy.memory_size:
        fed["episode_start"] = source("episode_start", (), "bool")
        fed["first_memory"] = source("memory", (policy.memory_size,), "float32")
    masks = {
        name: source(interface.masks[name], (head.size,), "bool") for name, head in spec.masked_heads.items()
    }
    given = {name: source(interface.given[name], (), "int32") for name in policy.leaders}
    found, led = _run(network, fed, masks, given, interface)

    outputs = {"next_memory": found["memory"]} if policy.memory_size else {}
    q_values, best = {}, {}
    for (name, head), scores in zip(spec.heads.items(), found["logits"], strict=True):
        mask = masks.get(name)
        if policy.q_network:
            mask = _best(scores, mask)
            q_values[name], best[name] = scores, ops.argmax(ops.cast(mask, "float32"), axis=-1)
            outputs[interface.q_values[name]] = scores
        if isinstance(head, Continuous):
            gaussian = Gaussian(head, scores)
            outputs[interface.actions[name]] = interface.rounded(name, gaussian.mode())
            outputs[interface.means[name]] = gaussian.mean
            outputs[interface.deviations[name]] = gaussian.deviation
        else:
            softmax = Softmax(scores, mask)
            choice = led[name] if name in led else softmax.mode()
            outputs[interface.actions[name]] = choice + interface.first_actions[name]
            outputs[interface.probabilities[name]] = ops.exp(softmax.log_probs)
    values = channel_values(spec, q_values, best) if policy.q_network else found["values"]
    return keras.Model(inputs, outputs | {"value": values}, name="policy")


def _run(
    network: keras.Model, fed: Arrays, masks: Arrays, given: Arrays, interface: Interface
) -> tuple[Arrays, Arrays]:
    """The network's outputs, and the leaders' choices that its arguments answer: those `given`, or the likeliest."""
    places = {name: list(interface.spec.heads).index(name) for name in given}

    def run(choices: Arrays) -> Arrays:
        offered = fed | {f"given_{places[name]}": choice for name, choice in choices.items()}
        return network({name: offered[name] for name in network.input})

    found, led = run({name: 0 * choice for name, choice in given.items()}), {}
    for name, choice in given.items():
        likeliest = Softmax(found["logits"][places[name]], masks.get(name)).mode()
        led[name] = ops.where(ops.less(choice, 0), likeliest, choice)
    return run(led) if led else found, led


def _best(q_values: Tensor, mask: Tensor | None) -> Tensor:
    """`[B, A]`, true at the best legal action. Where none is legal, all are."""
    if mask is not None:
        legal = ops.logical_or(mask, ops.logical_not(ops.any(mask, axis=-1, keepdims=True)))
        q_values = ops.where(legal, q_values, float(np.finfo(np.float32).min))
    best = ops.expand_dims(ops.argmax(q_values, axis=-1), -1)
    return ops.equal(best, np.arange(q_values.shape[-1], dtype=np.int32))


def _labels(role: str, names: Iterable[str]) -> dict[str, str]:
    """ROLE_NAME, in the characters that a SavedModel's signature keeps."""
    labels: dict[str, str] = {}
    for name in names:
        label = re.sub(r"[^a-z0-9_]", "_", name.lower())
        label = label if label.partition("_")[0] == role else f"{role}_{label}"
        while label in labels.values():
            label += "_"
        labels[name] = label
    return labels
