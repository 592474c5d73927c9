"""The architectures, one in each file, and the blocks that they share."""
