"""The loader of the model in an MLflow run. Its data is a copy of the run folder."""

import tempfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from monai_ext.api.predictor import Predictor
from monai_ext.errors import UserError
from monai_ext.io.orientation import to_file_order


class ScanModel:
    """Segments scans as `segclr-oct predict` does, reading and preprocessing included."""

    def __init__(self, run: Path) -> None:
        self.predictor = Predictor(run)

    def predict(self, model_input: Any) -> np.ndarray | list[np.ndarray]:
        """The mask of a scan in label values, with the axes of its file or array; a list of them for several.

        Args:
            model_input: a path, `{"image": path or array, "spacing": (lateral, axial, B-scan) in mm}`, a list of
                these, or a data frame with such columns. An array is (A-scan, depth, B-scan) and needs the spacing.
        """
        if isinstance(model_input, pd.DataFrame):
            model_input = [row.dropna().to_dict() for _, row in model_input.iterrows()]
        if isinstance(model_input, list | tuple):
            return [self._segment(scan) for scan in model_input]
        return self._segment(model_input)

    def _segment(self, scan: Any) -> np.ndarray:
        image, spacing = (scan.get("image"), scan.get("spacing")) if isinstance(scan, Mapping) else (scan, None)
        if isinstance(image, str | PathLike):
            return self._segment_file(Path(image), spacing)
        steps = np.asarray(spacing)
        is_array = isinstance(image, np.ndarray) and image.ndim == 3 and image.dtype.kind in "uif"
        is_spacing = steps.shape == (3,) and steps.dtype.kind in "uif" and ((steps > 0) & (steps < np.inf)).all()
        if not (is_array and is_spacing):
            raise UserError(
                'Give the path of a scan, or {"image": array, "spacing": [lateral, axial, B-scan]} with an '
                "(A-scan, depth, B-scan) array and its spacing in mm."
            )
        voxels = np.asarray(image)
        if voxels.dtype == np.float16:  # NIfTI has no such type
            voxels = voxels.astype(np.float32)
        # Through a file, an array meets the same checks of spacing and orientation as any scan.
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "array.nii")
            nifti = nib.Nifti1Image(voxels, np.diag([*steps, 1]), dtype=voxels.dtype)
            nifti.header.set_xyzt_units("mm")
            nib.save(nifti, path)
            return self._segment_file(path, None)

    def _segment_file(self, path: Path, spacing: Sequence[float] | None) -> np.ndarray:
        volume = self.predictor.read(path, spacing)
        return to_file_order(self.predictor.model.classes.to_values(self.predictor.segment(volume)), volume.grid)


def _load_pyfunc(data_path: str) -> ScanModel:
    """MLflow calls this by name."""
    return ScanModel(Path(data_path))
