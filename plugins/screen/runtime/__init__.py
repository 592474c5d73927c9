"""Launch desktop games, keep their clock, step them and restart them."""
