"""Write a standalone model as a .keras file or a SavedModel, and load each back as a user would."""

from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf

from playloop.export.plain import foreign_layers
from playloop.export.standalone import Interface
from playloop.models.distributions import Softmax, clipped_normal
from playloop.plugins.contract import Arrays
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Continuous
from playloop.system.environment import quiet_native_logs

Step = Callable[[Arrays], Arrays]
_ADVICE = "Write it in keras.ops, give its layer a `portable` method that is, or add --formats saved_model."


def write_keras(model: keras.Model, interface: Interface, path: Path) -> Step:
    if layers := foreign_layers(model):
        raise UserError(
            f"A .keras file would need the code of the network's {type(layers[0]).__name__}. {_ADVICE}"
        )
    registered = keras.saving.get_custom_objects()
    ours = dict(registered)
    try:
        model.save(path)
        registered.clear()  # Another process would not have them.
        return keras.saving.load_model(path, safe_mode=True)
    except (TypeError, ValueError, NotImplementedError) as error:
        reason = str(error.__cause__ or error).strip().splitlines()[-1][:200]
        raise UserError(
            f"A .keras file would need some of the network's own code ({reason}). {_ADVICE}"
        ) from None
    finally:
        registered.update(ours)


def write_saved_model(model: keras.Model, interface: Interface, path: Path) -> Step:
    """`serve` takes the likeliest actions, and `sample` draws them from a seed."""

    def sample(inputs: Arrays) -> Arrays:
        fed = {name: inputs[name] for name in model.input}
        outputs = draw(fed, inputs["seed"])
        # Arguments are drawn again, knowing what was drawn for the heads that use them.
        led = {
            label: outputs[interface.actions[name]] - interface.first_actions[name]
            for name, label in interface.given.items()
            if label in fed
        }
        return draw(fed | led, inputs["seed"]) if led else outputs

    def draw(fed: Arrays, seed: tf.Tensor) -> Arrays:
        outputs, seeds = dict(model(fed)), tf.random.split(seed, len(interface.actions), alg="philox")
        for index, (name, head) in enumerate(interface.spec.heads.items()):
            if isinstance(head, Continuous):
                mean, deviation = outputs[interface.means[name]], outputs[interface.deviations[name]]
                action = interface.rounded(name, clipped_normal(mean, deviation, head, seeds[index]))
            else:
                softmax = Softmax(tf.math.log(outputs[interface.probabilities[name]]))
                action = softmax.sample(seeds[index]) + interface.first_actions[name]
            if (given := fed.get(interface.given[name])) is not None:
                action = tf.where(given < 0, action, outputs[interface.actions[name]])
            outputs[interface.actions[name]] = action
        return outputs

    signature = {name: tf.TensorSpec(array.shape, array.dtype, name) for name, array in model.input.items()}
    seed = {"seed": tf.TensorSpec((2,), tf.int32, "seed")}
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint(
        "serve", tf.function(lambda inputs: model(inputs), input_signature=[signature], autograph=False)
    )
    archive.add_endpoint("sample", tf.function(sample, input_signature=[signature | seed], autograph=False))
    with quiet_native_logs():
        archive.write_out(str(path), verbose=False)
        loaded = tf.saved_model.load(str(path))
    return lambda inputs: loaded.serve(inputs)


# Each format's name within an export's folder, and its writer.
FORMATS = {"keras": ("policy.keras", write_keras), "saved_model": ("saved_model", write_saved_model)}
