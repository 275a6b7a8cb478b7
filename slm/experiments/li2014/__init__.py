"""The tables of Li (2014), "Feature weight tuning for recursive neural networks"."""
