"""Keras networks built from a game's specs. Importing this loads no TensorFlow.

A network of your own is a function from `Inputs` and the network's settings to `Features`.
"""

from typing import TYPE_CHECKING

from playloop.plugins.lazy import on_first_use

if TYPE_CHECKING:
    from playloop.models.inputs import Features, Inputs
    from playloop.models.policy import Prediction

__all__ = ["Features", "Inputs", "Prediction"]
__getattr__ = on_first_use(__name__, Features="inputs", Inputs="inputs", Prediction="policy")
