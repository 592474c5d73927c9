"""The settings that choose and size a network."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from playloop.models.recurrent.names import CELLS, Recipe, cells_that
from playloop.plugins.errors import UserError, unknown
from playloop.plugins.settings import setting
from playloop.plugins.specs import GameSpec, Spatial

# Each is a function from `Inputs` and `NetworkSettings` to `Features`.
NETWORKS = {
    "attention": "playloop.models.networks.attention:attention",
    "branched": "playloop.models.networks.branched:branched",
    "centred": "playloop.models.networks.centred:centred",
    "conv": "playloop.models.networks.conv:conv",
    "landmarks": "playloop.models.networks.landmarks:landmarks",
    "fully_conv": "playloop.models.networks.fully_conv:fully_conv",
    "small_fully_conv": "playloop.models.networks.fully_conv:small_fully_conv",
    "vision": "playloop.models.networks.vision:vision",
    "mlp": "playloop.models.networks.mlp:mlp",
}
# A focus is aimed by watching moves of this many steps, and a rollout must show about this many of them.
AIMING_SPAN, AIMING_MOVES = 3, 192
_SMALLEST_PICTURE = 8  # Dense layers learn a smaller grid sooner than convolutions do.
_HAS_TOWERS = "network!=fully_conv,small_fully_conv"


def _cell_size(name: str, help: str, **rules: Any) -> Any:
    """A size that some cells cannot do without, and that the others would ignore."""
    needs = cells_that(lambda recipe: name in recipe.required)
    return setting(None, help, at_least=1, at_most=4096, fixed=True, needs=needs, **rules)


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
        needs=f"{_HAS_TOWERS},mlp,landmarks,attention,vision",
    )
    shared_sizes: tuple[int, ...] = setting(
        (),
        "Widths of the dense layers that policy and value share.",
        at_least=1,
        at_most=65_536,
        fixed=True,
        needs=_HAS_TOWERS,
    )
    tower_sizes: tuple[int, ...] | None = setting(
        None,
        "Widths of the dense layers that policy and value each have; by default 64,64 if none are shared.",
        at_least=1,
        at_most=65_536,
        fixed=True,
        needs=_HAS_TOWERS,
    )
    activation: Literal["relu", "tanh", "silu"] = setting(
        "relu", "Of the hidden layers.", fixed=True, needs=_HAS_TOWERS
    )
    initializer: Literal["orthogonal", "he_normal", "lecun_normal"] = setting(
        "orthogonal", "How the hidden layers start.", fixed=True, needs=_HAS_TOWERS
    )
    previous_action: bool = setting(False, "Show the network its previous categorical choices.", fixed=True)
    condition_arguments: bool = setting(
        False,
        "Choose each head that another uses, such as a point, knowing that other head's choice.",
        fixed=True,
        formerly=False,
    )
    memory: str = setting(
        "none",
        f"A recurrent cell: none, {', '.join(CELLS)}.",
        choices=("none", *CELLS),
        fixed=True,
        aliases=("cell",),
    )
    memory_size: int = setting(
        128,
        "Units in the recurrent cell.",
        at_least=1,
        at_most=8192,
        fixed=True,
        needs="memory",
        aliases=("numhidden",),
    )
    keras_cell: bool = setting(
        True,
        "Make gru and lstm Keras's own cells, not the composed ones with a learnt first state.",
        fixed=True,
        needs="memory=gru,lstm",
    )
    deepaction: bool = setting(
        False,
        "Pass the action through dense layers before the cell reads it.",
        fixed=True,
        needs=cells_that(lambda recipe: recipe.reads_action),
    )
    internal_a: int | None = setting(
        None, "Width of those layers.", at_least=1, at_most=4096, fixed=True, needs="deepaction"
    )
    internal_a_layers: int = setting(
        1, "How many of them.", at_least=1, at_most=64, fixed=True, needs="deepaction"
    )
    factors: int | None = _cell_size("factors", "Rank of a factored cell.")
    action_factors: int | None = _cell_size("action_factors", "Matrices in a Tucker cell's core.")
    out_factors: int | None = _cell_size("out_factors", "Outputs of each of those matrices.")
    in_factors: int | None = _cell_size("in_factors", "Inputs of each of those matrices.")
    init_style: Literal["standard", "tensor", "ignore"] = setting(
        "standard",
        "tensor fits the factors to a multiplicative cell's start; ignore leaves an axis out of their scale.",
        fixed=True,
        needs=cells_that(lambda recipe: recipe.encodings in (("factored",), ("tucker",))),
    )
    num_experts: int | None = _cell_size("num_experts", "Additive cells in a mixture.")
    gating_network: tuple[int, ...] | None = _cell_size(
        "gating_network", "Hidden widths of the network that weighs the experts; [] makes it linear."
    )
    gate_size: int | None = _cell_size("gate_size", "Inner width of a gated cell.")
    normalize_observations: bool = setting(
        False, "Standardise vectors and pictures by running statistics.", fixed=True, formerly=False
    )
    normalize_returns: bool = setting(
        False, "Learn values in units of the returns' running deviation.", fixed=True, formerly=False
    )
    dueling: bool = setting(
        False, "Make each Q-value the state's value plus the action's advantage.", fixed=True, formerly=False
    )
    foci: int = setting(
        0,
        "Things in the picture that vision learns to follow, and to look closely around.",
        at_least=0,
        at_most=16,
        fixed=True,
        needs="network=vision",
        formerly=0,
    )

    @property
    def recipe(self) -> Recipe:
        """What the cell is composed of, if there is one."""
        return CELLS[self.memory]

    @property
    def towers(self) -> tuple[int, ...]:
        if self.tower_sizes is None:
            return () if self.shared_sizes else (64, 64)
        return self.tower_sizes

    def __post_init__(self) -> None:
        if self.network not in ("auto", *NETWORKS) and ":" not in self.network:
            raise unknown("network", self.network, NETWORKS, "FILE.py:FUNCTION")
        for text in self.convolutions:
            parse_convolution(text)
        if self.memory != "none":
            self._check_cell()

    def _check_cell(self) -> None:
        recipe = self.recipe
        if missing := [f"--{name}" for name in recipe.required if getattr(self, name) is None]:
            raise UserError(f"{self.memory} has no default for {' or '.join(missing)}. Give its size.")
        if self.deepaction and not recipe.reads_action:
            raise UserError(
                f"--deepaction would be ignored: {self.memory} reads no action. "
                f"Choose a cell such as AA{recipe.kind.upper()}, or add --no-deepaction."
            )
        if self.deepaction and self.internal_a is None:
            raise UserError("--deepaction has no default width. Give --internal_a.")
        if recipe.combination == "halves" and self.memory_size % 2:
            raise UserError(f"{self.memory} splits its units between two cells. Make --memory_size even.")
        if self.init_style == "tensor" and recipe.encodings == ("tucker",):
            raise UserError("--init_style tensor is for the FacMA cells. Choose standard or ignore.")


def parse_convolution(text: str) -> tuple[int, int, int, str]:
    """The filters, kernel, stride and padding of a layer such as 64x8/4v."""
    match = re.fullmatch(r"([1-9]\d{0,3})x([1-9]\d?)/([1-9]\d?)(v?)", text.lower())
    if not match:
        raise UserError(
            f"Write each of --convolutions as FILTERSxKERNEL/STRIDE, such as 32x4/2, not {text!r}."
        )
    return int(match[1]), int(match[2]), int(match[3]), "valid" if match[4] else "same"


def architecture_name(spec: GameSpec, settings: NetworkSettings) -> str:
    """Under auto, spatial heads keep their grid, large pictures get convolutions, and the rest is dense."""
    if settings.network != "auto":
        return settings.network
    grids = [spec.observations[names[0]] for names in spec.grids.values()]
    if grids and any(isinstance(head, Spatial) for head in spec.heads.values()):
        return "small_fully_conv"
    return "conv" if any(min(kind.shape[:2]) >= 24 for kind in grids) else "mlp"


def has_pictures(spec: GameSpec) -> bool:
    """Whether the game shows a grid that is large enough for convolutions."""
    return any(
        min(spec.observations[names[0]].shape[:2]) >= _SMALLEST_PICTURE for names in spec.grids.values()
    )


def network_defaults(spec: GameSpec, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The network for a game that nobody has tuned, given the settings that were `chosen`."""
    if "network" in chosen or any(isinstance(head, Spatial) for head in spec.heads.values()):
        return {}
    if has_pictures(spec):
        return {"network": "conv" if "convolutions" in chosen else "vision"}
    return {"activation": "tanh"}
