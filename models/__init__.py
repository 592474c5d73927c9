"""Keras networks built from a game's specs. Importing this loads no TensorFlow."""
