"""Learning from demonstrations: reading them, cloning them, and fine-tuning the clone."""
