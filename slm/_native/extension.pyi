# This module is for the rest of the compiled core, and has no Python interface.
