"""Q-learning from a replay: dqn for single steps, and drqn for sequences."""
