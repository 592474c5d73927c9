"""Play without learning: evaluation, recordings and the viewer."""
