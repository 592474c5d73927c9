"""Agents that learn from the rollout that they have just played."""
