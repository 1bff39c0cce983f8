"""Preparing the process for a command. Importing the package or loading a model does none of this."""

import gc
import importlib
import logging.config
import sys
from collections.abc import Sequence

from monai_ext.locations import CONFIGS

EXTRAS = ("matplotlib", "mlflow", "onnx", "onnxruntime", "pandas", "pydicom", "scipy.signal", "skimage", "sklearn")
"""MONAI imports each of these if it finds it, for components that reading and segmenting scans do not use."""


def start_up(without: Sequence[str] = ()) -> None:
    """Import MONAI, which is most of the time of a short command, and log as the bundle's `logging.conf` says.

    MONAI takes the packages `without` for not installed. Other code can import them afterwards.
    """
    if "monai" not in sys.modules:
        _import_monai(without)
    logging.config.fileConfig(CONFIGS / "logging.conf", disable_existing_loggers=False)


def _import_monai(without: Sequence[str]) -> None:
    hidden = [name for name in without if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    # Imports leave little garbage, but so many objects that searching for it is slow, now and at exit.
    gc.disable()
    try:
        importlib.import_module("monai")
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]
