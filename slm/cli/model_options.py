from slm.cli.options import NamedModel, model_options

__all__ = ["NamedModel", "model_options"]
