"""Keras's optimisers by name, and their settings. Reading these loads no TensorFlow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from playloop.plugins.errors import UserError
from playloop.plugins.settings import setting


class _Recipe(NamedTuple):
    """How to make one of Keras's optimisers from the settings."""

    keras_name: str
    arguments: Mapping[str, str] = {}  # The setting behind each of Keras's arguments.
    constants: Mapping[str, Any] = {}


_BETAS = {"beta_1": "adam_beta1", "beta_2": "adam_beta2"}
_ADAM = _BETAS | {"epsilon": "adam_epsilon"}
_WITH_MOMENTUM = {"rho": "rho", "momentum": "mom"}

# Keras's names, and Flux's where they differ.
OPTIMIZERS = {
    "Adam": _Recipe("Adam", _ADAM),
    "AdamW": _Recipe("AdamW", _ADAM),
    "Adamax": _Recipe("Adamax", _ADAM),
    "AMSGrad": _Recipe("Adam", _ADAM, {"amsgrad": True}),
    "Nadam": _Recipe("Nadam", _ADAM),
    "Lamb": _Recipe("Lamb", _ADAM),
    "Lion": _Recipe("Lion", _BETAS),
    # Keras adds its epsilon inside the root, where this does what Flux's 1e-8 does outside.
    "RMSProp": _Recipe("RMSprop", {"rho": "rho"}, {"epsilon": 1e-16}),
    "RMSPropTF": _Recipe("RMSprop", _WITH_MOMENTUM, {"epsilon": 1e-6}),
    "RMSPropTFCentered": _Recipe("RMSprop", _WITH_MOMENTUM, {"epsilon": 1e-6, "centered": True}),
    "SGD": _Recipe("SGD"),
    "Descent": _Recipe("SGD"),
    "Momentum": _Recipe("SGD", {"momentum": "rho"}),
    "Nesterov": _Recipe("SGD", {"momentum": "rho"}, {"nesterov": True}),
    "Adagrad": _Recipe("Adagrad"),
    "Adadelta": _Recipe("Adadelta", {"rho": "rho"}),
    "Adafactor": _Recipe("Adafactor"),
    "Ftrl": _Recipe("Ftrl"),
}


def _reads(name: str) -> str:
    return "optimizer=" + ",".join(
        key for key, recipe in OPTIMIZERS.items() if name in recipe.arguments.values()
    )


@dataclass(frozen=True, kw_only=True)
class OptimizerSettings:
    """The optimiser, its step size and the schedule of that."""

    optimizer: str = setting(
        "Adam", f"One of {', '.join(OPTIMIZERS)}.", choices=tuple(OPTIMIZERS), fixed=True, aliases=("opt",)
    )
    learning_rate: float = setting(3e-4, "The step size at the start.", above=0, aliases=("lr", "eta"))
    learning_rate_schedule: Literal["constant", "linear", "step"] = setting(
        "constant", "linear slides to the final rate over schedule_steps; step drops to it there."
    )
    final_learning_rate_share: float = setting(
        0.0, "The final rate, as a share of the first.", at_least=0, needs="learning_rate_schedule!=constant"
    )
    schedule_steps: int | None = setting(
        None,
        "Steps that schedules span; by default the budget.",
        above=0,
        needs="learning_rate_schedule!=constant|entropy_schedule!=constant",
    )
    adam_beta1: float = setting(
        0.9,
        "Adam's momentum.",
        at_least=0,
        at_most=0.9999,
        needs=f"{_reads('adam_beta1')} beta=None",
        aliases=("momentum", "beta_m"),
    )
    adam_beta2: float = setting(
        0.999,
        "Decay of Adam's second moment.",
        at_least=0,
        at_most=0.999999,
        needs=f"{_reads('adam_beta2')} beta=None",
        aliases=("beta_v",),
    )
    beta: tuple[float, ...] | None = setting(
        None, "Those two as a pair.", at_least=0, at_most=0.999999, needs=_reads("adam_beta1")
    )
    adam_epsilon: float = setting(
        1e-5, "Added to the denominator of Adam's step.", above=0, needs=_reads("adam_epsilon")
    )
    rho: float = setting(
        0.9,
        "Decay of RMSProp's and Adadelta's averages; the momentum of Momentum and Nesterov.",
        at_least=0,
        at_most=0.999999,
        needs=_reads("rho"),
    )
    mom: float = setting(0.0, "RMSPropTF's momentum.", at_least=0, at_most=0.9999, needs=_reads("mom"))
    optimizer_options: dict[str, float] = setting(
        {}, "Other numbers for the Keras optimiser, such as weight_decay=0.01."
    )
    max_gradient_norm: float | None = setting(
        0.5, "Clip the whole gradient to this norm, or none.", above=0, aliases=("max_grad_norm",)
    )

    def __post_init__(self) -> None:
        if self.beta is not None and len(self.beta) != 2:
            raise UserError(f"--beta takes two numbers, such as 0.9,0.999, not {len(self.beta)}.")
        own = {"learning_rate": "learning_rate", **OPTIMIZERS[self.optimizer].arguments}
        for argument in self.optimizer_options.keys() & own.keys():
            raise UserError(f"Give {argument} as --{own[argument]}, not in --optimizer_options.")

    @property
    def keras_arguments(self) -> dict[str, Any]:
        recipe = OPTIMIZERS[self.optimizer]
        arguments = {argument: getattr(self, name) for argument, name in recipe.arguments.items()}
        if self.beta and "beta_1" in arguments:
            arguments["beta_1"], arguments["beta_2"] = self.beta
        return {
            "learning_rate": self.learning_rate,
            **arguments,
            **recipe.constants,
            **self.optimizer_options,
        }
