"""Faster forms of plain operations and layers, with the same results."""
