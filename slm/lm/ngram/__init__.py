"""Count models over any ordered context: counting, smoothing, and the table that results."""
