"""The settings that choose and size a network."""

import re
from dataclasses import dataclass
from typing import Literal

from playloop.plugins.errors import UserError, unknown
from playloop.plugins.settings import setting

# Each is a function from `Inputs` and `NetworkSettings` to `Features`.
NETWORKS = {
    "branched": "playloop.models.branched:branched",
    "centred": "playloop.models.centred:centred",
    "conv": "playloop.models.conv:conv",
    "fully_conv": "playloop.models.fully_conv:fully_conv",
    "small_fully_conv": "playloop.models.fully_conv:small_fully_conv",
    "mlp": "playloop.models.mlp:mlp",
}
_HAS_TOWERS = "network!=fully_conv,small_fully_conv"


@dataclass(frozen=True)
class NetworkSettings:
    """The network"""

    network: str = setting(
        "auto",
        f"One of {', '.join(NETWORKS)}, or your own module:factory. auto picks from the game's specs.",
        fixed=True,
    )
    convolutions: tuple[str, ...] = setting(
        ("16x8/4", "32x4/2", "32x3/1"),
        "Layers of conv, each FILTERSxKERNEL/STRIDE, with v appended for no padding.",
        fixed=True,
        needs=f"{_HAS_TOWERS},mlp",
    )
    shared_sizes: tuple[int, ...] = setting(
        (),
        "Widths of the dense layers that policy and value share.",
        at_least=1,
        fixed=True,
        needs=_HAS_TOWERS,
    )
    tower_sizes: tuple[int, ...] | None = setting(
        None,
        "Widths of the dense layers that policy and value each have; by default 64,64 if none are shared.",
        at_least=1,
        fixed=True,
        needs=_HAS_TOWERS,
    )
    activation: Literal["relu", "tanh", "silu"] = setting(
        "relu", "Of the hidden layers.", fixed=True, needs=_HAS_TOWERS
    )
    initializer: Literal["orthogonal", "he_normal", "lecun_normal"] = setting(
        "orthogonal", "How the hidden layers start.", fixed=True, needs=_HAS_TOWERS
    )
    memory: Literal["none", "gru", "lstm"] = setting("none", "Give the network a recurrent cell.", fixed=True)
    memory_size: int = setting(
        128, "Units in the recurrent cell.", at_least=1, at_most=8192, fixed=True, needs="memory"
    )
    previous_action: bool = setting(False, "Show the network its previous categorical choices.", fixed=True)

    @property
    def towers(self) -> tuple[int, ...]:
        if self.tower_sizes is None:
            return () if self.shared_sizes else (64, 64)
        return self.tower_sizes

    def __post_init__(self) -> None:
        if self.network not in ("auto", *NETWORKS) and ":" not in self.network:
            raise unknown("network", self.network, NETWORKS)
        for text in self.convolutions:
            parse_convolution(text)


def parse_convolution(text: str) -> tuple[int, int, int, str]:
    """The filters, kernel, stride and padding of a layer such as 64x8/4v."""
    match = re.fullmatch(r"([1-9]\d{0,3})x([1-9]\d?)/([1-9]\d?)(v?)", text.lower())
    if not match:
        raise UserError(
            f"Write each of --convolutions as FILTERSxKERNEL/STRIDE, such as 32x4/2, not {text!r}."
        )
    return int(match[1]), int(match[2]), int(match[3]), "valid" if match[4] else "same"
