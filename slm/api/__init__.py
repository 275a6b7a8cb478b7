"""What the `slm` package exports."""
