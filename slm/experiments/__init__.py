"""Published experiments, run on a user's data and written up as a report."""
