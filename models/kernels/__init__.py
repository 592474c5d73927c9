"""Faster forms of Keras's layers, with the same weights and results."""
