"""Turn pixels into numbers, rewards and endings."""
