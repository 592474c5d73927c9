"""A folder for each built-in game. Each defines `plugin`, and none imports TensorFlow."""
