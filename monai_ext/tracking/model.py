"""A run folder, packed as an MLflow model."""

import shutil
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from monai_ext import __version__

LOADER = "monai_ext.bundle.pyfunc"
# By name, since a user may keep scans or predictions in the run folder.
FILES = ("configs/*", "models/model.pt", "docs/README.md", "LICENSE", "run.json")


def save_model(run: Path, path: Path, label_values: Sequence[int]) -> None:
    """Write the `pyfunc` model of the run folder `run` into the new folder `path`."""
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec, Schema, TensorSpec

    # It leaves the input open: MLflow forces every input into a declared type, and none holds both paths and arrays.
    signature = ModelSignature(
        outputs=Schema([TensorSpec(np.min_scalar_type(max(label_values)), (-1, -1, -1), "mask")]),
        params=ParamSchema([ParamSpec("details", "boolean", False)]),
    )
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")  # it would be a scan
        bundle = Path(scratch, "bundle")
        for file in (file for pattern in FILES for file in run.glob(pattern) if file.is_file()):
            copy = bundle / file.relative_to(run)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        pyfunc.save_model(
            path,
            loader_module=LOADER,
            data_path=str(bundle),
            signature=signature,
            pip_requirements=[],  # naming this package would run the code of whoever takes its name on an index
            metadata={"segclr_oct_version": __version__},
        )
