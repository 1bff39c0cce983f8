"""The public name of `Model`, which the docs and the configs in run folders use."""

from monai_ext.runs.model import Model

__all__ = ["Model"]
