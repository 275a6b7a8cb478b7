"""The compiled core. Its sources are in cython_ext; its type stubs are here."""
