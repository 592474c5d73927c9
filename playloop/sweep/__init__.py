"""Search over settings. A trial is one point of the search, and trains one run for each seed."""
