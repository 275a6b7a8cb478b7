"""Classifiers and coherence models on tree encoders.

`reading` makes files into `examples`, through `parsing` and `labels`. `training` fits a
`label_model` or a `coherence` model, whose shared part is `model`, and `storage` keeps it.
"""
