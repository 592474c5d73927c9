"""Playloop teaches agents to play games."""

__version__ = "0.1.0"
