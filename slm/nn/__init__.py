"""The networks: their parameters, back-propagation and optimisers."""
