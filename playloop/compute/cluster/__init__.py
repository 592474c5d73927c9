"""Training on several machines: who they are, how they meet, and how they keep in step. Needs no TensorFlow."""
