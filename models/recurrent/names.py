"""What each cell's name stands for. Reading this loads no TensorFlow."""

from collections.abc import Callable
from typing import NamedTuple


class Recipe(NamedTuple):
    """What a named cell is composed of."""

    kind: str  # rnn, gru or lstm.
    encodings: tuple[str, ...]  # One for each cell that is combined.
    combination: str | None = None
    experts: bool = False  # The one encoding is repeated `num_experts` times.

    @property
    def reads_action(self) -> bool:
        return self.encodings != ("plain",)

    @property
    def required(self) -> tuple[str, ...]:
        """The settings without a default that size this cell."""
        sizes = [name for encoding in self.encodings for name in _SIZED_BY.get(encoding, ())]
        return (*sizes, *["num_experts"] * self.experts, *["gating_network"] * (self.combination == "gated"))


_SIZED_BY = {
    "factored": ("factors",),
    "tucker": ("action_factors", "out_factors", "in_factors"),
    "gated": ("gate_size",),
    "action_gated": ("gate_size",),
}
_BOTH = ("additive", "multiplicative")
# Each of these, followed by RNN, GRU or LSTM, is a name.
_PREFIXES = {
    "AA": Recipe("", ("additive",)),
    "MA": Recipe("", ("multiplicative",)),
    "FacMA": Recipe("", ("factored",)),
    "FacTucMA": Recipe("", ("tucker",)),
    "Cadd": Recipe("", _BOTH, "weighted"),
    "CaddAA": Recipe("", ("additive", "additive"), "weighted"),
    "CaddMA": Recipe("", ("multiplicative", "multiplicative"), "weighted"),
    "CaddEl": Recipe("", _BOTH, "weighted_units"),
    "CsoftmaxEl": Recipe("", _BOTH, "softmax_units"),
    "Ccat": Recipe("", _BOTH, "halves"),
    "Mix": Recipe("", ("additive",), "weighted", experts=True),
    "MixEl": Recipe("", ("additive",), "weighted_units", experts=True),
    "AGMoE": Recipe("", ("additive",), "gated", experts=True),
}
_KINDS = ("rnn", "gru", "lstm")

CELLS = {
    **{kind: Recipe(kind, ("plain",)) for kind in _KINDS},
    **{
        prefix + kind.upper(): recipe._replace(kind=kind)
        for prefix, recipe in _PREFIXES.items()
        for kind in _KINDS
    },
    "ActionGatedRNN": Recipe("rnn", ("gated",)),
    "GAIARNN": Recipe("rnn", ("action_gated",)),
    "GAIALSTM": Recipe("lstm", ("action_gated",)),
    "GAIGRU": Recipe("gru", ("gated", "additive"), "chained"),
    "GAIAGRU": Recipe("gru", ("action_gated", "additive"), "chained"),
    "GAUGRU": Recipe("gru", ("action_update",)),
}


def cells_that(test: Callable[[Recipe], bool]) -> str:
    """A setting's `needs`, for one that only some cells read."""
    return "memory=" + ",".join(name for name, recipe in CELLS.items() if test(recipe))
