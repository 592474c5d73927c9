"""A person at a game's window: hearing their keys and mouse, and turning those into the heads' choices."""
