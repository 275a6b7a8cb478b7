"""What a model is used for. The command line and the Python interface both call these."""
