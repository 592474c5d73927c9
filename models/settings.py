"""The settings that choose and size a network."""

from dataclasses import dataclass
from typing import Literal

from playloop.plugins.settings import setting

# Each is a function from a GameSpec and NetworkSettings to a `Body`.
NETWORKS = {
    "conv": "playloop.models.conv:conv",
    "fully_conv": "playloop.models.fully_conv:fully_conv",
    "small_fully_conv": "playloop.models.fully_conv:small_fully_conv",
    "mlp": "playloop.models.mlp:mlp",
}


@dataclass(frozen=True)
class NetworkSettings:
    network: str = setting(
        "auto",
        f"One of {', '.join(NETWORKS)}, or your own module:factory. auto picks from the game's specs.",
        fixed=True,
    )
    convolutions: tuple[str, ...] = setting(
        ("16x8/4", "32x4/2", "32x3/1"),
        "Layers of conv, each FILTERSxKERNEL/STRIDE, with v appended for no padding.",
        fixed=True,
    )
    shared_sizes: tuple[int, ...] = setting(
        (), "Widths of the dense layers that policy and value share.", at_least=1, fixed=True
    )
    tower_sizes: tuple[int, ...] = setting(
        (), "Widths of the dense layers that policy and value each have.", at_least=1, fixed=True
    )
    activation: Literal["relu", "tanh", "silu"] = setting("relu", "Used by conv and mlp.", fixed=True)
    initializer: Literal["orthogonal", "he_normal"] = setting(
        "orthogonal", "How the hidden layers of conv and mlp start.", fixed=True
    )
    memory: Literal["none", "gru", "lstm"] = setting("none", "Give the network a recurrent cell.", fixed=True)
    memory_size: int = setting(128, "Units in the recurrent cell.", at_least=1, fixed=True)
    previous_action: bool = setting(False, "Show the network its previous categorical choices.", fixed=True)
