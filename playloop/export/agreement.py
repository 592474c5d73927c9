"""Check that an exported policy does what the network does, before it is handed over."""

import numpy as np

from playloop.export.formats import Step
from playloop.export.standalone import Interface
from playloop.models.policy import Policy
from playloop.models.timestep import Timestep
from playloop.plugins.contract import Arrays, View
from playloop.plugins.conversion import Conversion
from playloop.plugins.specs import Layer, Observable

_GAMES = 8
_TOLERANCE = 1e-3


def disagreement(policy: Policy, interface: Interface, step: Step, names: list[str], seed: int) -> str | None:
    """The first output that differs on random views, masks and memories. `names` are the step's inputs."""
    spec, random = interface.spec, np.random.default_rng(seed)
    inputs, observation = {}, {}
    for name, kind in spec.observations.items():
        conversion = interface.conversions[name]
        raw = inputs[interface.observations[name]] = _random_batch(kind, conversion, random)
        observation[name] = conversion.apply(raw, kind.shape).astype(kind.dtype)
    masks = {name: random.random((_GAMES, head.size)) < 0.7 for name, head in spec.masked_heads.items()}
    previous = {
        name: random.integers(head.size, size=_GAMES, dtype=np.int32) for name, head in spec.heads.items()
    }
    inputs |= {interface.masks[name]: mask for name, mask in masks.items()}
    inputs |= {interface.previous[name]: previous[name] + interface.first_actions[name] for name in previous}
    inputs["episode_start"] = np.arange(_GAMES) % 3 == 0
    inputs["memory"] = random.uniform(-1, 1, (_GAMES, policy.memory_size)).astype(np.float32)

    ours = policy.predict(
        Timestep(View(observation, masks), previous, inputs["episode_start"]), inputs["memory"]
    )
    log_probs = ours.log_probs
    wanted: Arrays = {interface.probabilities[name]: np.exp(log_probs[name]) for name in spec.heads}
    wanted |= {"value": ours.values} | ({"next_memory": ours.memory} if policy.memory_size else {})
    theirs = step({name: inputs[name] for name in names})
    differing = (
        name for name in wanted if not np.allclose(theirs[name], wanted[name], _TOLERANCE, _TOLERANCE)
    )
    return next(differing, None)


def _random_batch(kind: Observable, conversion: Conversion, random: np.random.Generator) -> np.ndarray:
    high = kind.classes if isinstance(kind, Layer) else kind.high + (np.dtype(kind.dtype).kind != "f")
    batch = np.floor if np.dtype(conversion.dtype).kind != "f" else np.asarray
    values = batch(random.random((_GAMES, *conversion.shape)) * high)
    return (values + (0 if conversion.offset is None else conversion.offset)).astype(conversion.dtype)
