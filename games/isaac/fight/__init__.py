"""Bogwick, Playloop's own boss fight: one set of rules and art, for a window and for a simulator."""
