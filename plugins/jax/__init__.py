"""Batch a game written in JAX, and step it from TensorFlow."""
