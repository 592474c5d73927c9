"""The game file, and the description of a desktop game that it holds."""
