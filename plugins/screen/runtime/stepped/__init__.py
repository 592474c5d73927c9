"""The stepped clock: a game runs only while it is granted time, and as fast as it can."""
