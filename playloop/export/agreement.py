"""Check that an exported policy does what the network does, before it is handed over."""

import numpy as np

from playloop.agents.actor import random_actions
from playloop.export.formats import Step
from playloop.export.standalone import Interface
from playloop.models.distributions import Gaussian, Softmax
from playloop.models.policy import Policy
from playloop.models.timestep import Timestep
from playloop.plugins.contract import Arrays, View
from playloop.plugins.conversion.observations import Conversion
from playloop.plugins.specs import Layer, Observable

_GAMES = 8
_TOLERANCE = 1e-3


def disagreement(policy: Policy, interface: Interface, step: Step, names: list[str], seed: int) -> str | None:
    """The first output that differs on random views, masks and memories. `names` are the step's inputs."""
    spec, random = interface.spec, np.random.default_rng(seed)
    inputs: Arrays = {}
    observation: Arrays = {}
    for name, kind in spec.observations.items():
        conversion = interface.conversions[name]
        raw = inputs.setdefault(interface.observations[name], _random_batch(kind, conversion, random))
        observation[name] = conversion.apply(raw, kind.shape).astype(kind.dtype)
    masks = {name: random.random((_GAMES, head.size)) < 0.7 for name, head in spec.masked_heads.items()}
    previous = random_actions(spec, _GAMES, {}, random)
    inputs |= {interface.masks[name]: mask for name, mask in masks.items()}
    inputs |= {interface.previous[name]: previous[name] + interface.first_actions[name] for name in previous}
    inputs |= {interface.given[name]: np.full(_GAMES, -1, np.int32) for name in policy.leaders}
    inputs["episode_start"] = np.arange(_GAMES) % 3 == 0
    inputs["memory"] = random.uniform(-1, 1, (_GAMES, policy.memory_size)).astype(np.float32)

    ours = policy.predict(
        Timestep(View(observation, masks), previous, inputs["episode_start"]), inputs["memory"]
    )
    wanted: Arrays = {}
    for name, head in ours.heads.items():
        if isinstance(head, Gaussian):
            wanted |= {interface.means[name]: head.mean, interface.deviations[name]: head.deviation}
        elif isinstance(head, Softmax):
            wanted[interface.probabilities[name]] = np.exp(head.log_probs)
    wanted |= {"value": ours.values} | ({"next_memory": ours.memory} if policy.memory_size else {})
    theirs = step({name: inputs[name] for name in names})
    return next((name for name in wanted if not _is_close(theirs[name], wanted[name])), None)


def _is_close(found: np.ndarray, wanted: np.ndarray) -> bool:
    """Values and continuous actions come in the game's units, which may be of any size."""
    return np.allclose(found, wanted, _TOLERANCE, _TOLERANCE * np.abs(wanted).max(initial=1))


def _random_batch(kind: Observable, conversion: Conversion, random: np.random.Generator) -> np.ndarray:
    high = kind.classes if isinstance(kind, Layer) else kind.high + (np.dtype(kind.dtype).kind != "f")
    batch = np.floor if np.dtype(conversion.dtype).kind != "f" else np.asarray
    values = batch(random.random((_GAMES, *conversion.shape)) * high)
    return (values + (0 if conversion.offset is None else conversion.offset)).astype(conversion.dtype)
