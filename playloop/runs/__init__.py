"""Runs on disk: their folders and checkpoints, and how to find one."""
