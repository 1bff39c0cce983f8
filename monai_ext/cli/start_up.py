"""Importing MONAI quickly, which is most of the time of a short command."""

import gc
import importlib
import sys
from collections.abc import Mapping, Sequence

EXTRAS = ("matplotlib", "mlflow", "onnx", "onnxruntime", "pandas", "pydicom", "scipy.signal", "skimage", "sklearn")
"""MONAI imports each of these if it finds it, for components that reading and segmenting scans do not use."""


def unused_extras(settings: Mapping[str, object]) -> Sequence[str]:
    """All of them, unless a setting names a component, which may need any."""
    return () if any(mark in str(settings) for mark in ("_target_", "$")) else EXTRAS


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
