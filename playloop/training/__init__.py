"""Build a run and train it."""
