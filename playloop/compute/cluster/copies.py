"""Give every worker the chief's checkpoint and the chief's weights."""

import hashlib
from typing import TYPE_CHECKING

import numpy as np

from playloop.compute.cluster.team import Team
from playloop.runs import checkpoints
from playloop.runs.checkpoints import Checkpoint

if TYPE_CHECKING:
    from playloop.models.policy import Policy


def chiefs_checkpoint(team: Team, own: Checkpoint | None) -> Checkpoint | None:
    if team.size == 1:
        return own
    data = team.broadcast_bytes(checkpoints.to_bytes(own) if own and team.is_chief else b"")
    return checkpoints.from_bytes(data) if data else None


def digest(weights: dict[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in weights.values())).hexdigest()


def take_chiefs_weights(team: Team, policy: "Policy") -> bool:
    """Returns whether any worker had other weights."""
    if differ := team.size > 1 and weights_differ(team, policy.get_weights()):
        policy.set_weights(chiefs_weights(team, policy.get_weights()))
    return differ


def weights_differ(team: Team, weights: dict[str, np.ndarray]) -> bool:
    return len(set(team.gather(digest(weights)))) > 1


def chiefs_weights(team: Team, own: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        name: np.frombuffer(team.broadcast_bytes(array.tobytes()), array.dtype).reshape(array.shape)
        for name, array in own.items()
    }
