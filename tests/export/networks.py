"""Users' networks with layers of their own."""

import keras
import tensorflow as tf

from playloop.models.inputs import Features


class Squared(keras.layers.Layer):
    def call(self, features):
        return keras.ops.square(features)


class Raw(keras.layers.Layer):
    def call(self, features):
        return tf.math.erf(features)


class Mistaken(Raw):
    def portable(self, features):
        return -features


@keras.saving.register_keras_serializable("tests")
def bent(features):
    return features * features


def _through(layer):
    def network(inputs, settings):
        hidden = layer()(keras.layers.Dense(8)(inputs.vectors[0]))
        return Features(hidden, hidden)

    return network


squared, raw, mistaken = map(_through, (Squared, Raw, Mistaken))
registered = _through(lambda: keras.layers.Dense(8, bent))
