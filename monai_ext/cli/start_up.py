"""Importing MONAI quickly, which is most of the time of a short command."""

import gc
import importlib
import sys
from collections.abc import Sequence

EXTRAS = ("matplotlib", "mlflow", "onnx", "onnxruntime", "pandas", "pydicom", "scipy.signal", "skimage", "sklearn")
"""MONAI imports each of these if it finds it, for components that reading and segmenting scans do not use."""


def import_monai(without: Sequence[str] = ()) -> None:
    """Import MONAI as if the packages `without` were not installed. Other code can import them afterwards."""
    if "monai" in sys.modules:
        return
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
