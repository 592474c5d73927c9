"""Learning: agents, their losses and their curricula. Importing this loads no TensorFlow."""
