"""The C library that is preloaded into a game to be its clock, and how it is built."""
