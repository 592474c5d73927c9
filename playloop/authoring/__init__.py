"""Commands for people who write a game."""
