"""The stages of a training run. `slm.training.plan` chooses among them."""
