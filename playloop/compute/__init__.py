"""Where training runs: devices, strategies, precision and several machines."""
