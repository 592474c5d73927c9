"""Showing an agent how to play: recording a person or a script, and taking over from an agent."""
