"""`playloop capture`: the tools for describing a desktop game."""
