"""Level curricula: domain randomisation, prioritised level replay and ACCEL."""
