"""The compiled core. Its sources are in cython_ext/."""
