"""Turn presets, files and flags into checked, typed settings."""
