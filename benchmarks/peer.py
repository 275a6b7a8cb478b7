"""What the PyTorch baselines may choose from."""

import torch

# PyTorch's default BLAS is well behind oneDNN on some processors, so a baseline tries both.
ONEDNN_CHOICES = (False, True) if torch.backends.mkldnn.is_available() else (False,)
