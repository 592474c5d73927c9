"""Recurrent Q-learning from a replay of sequences."""
