"""The scan readers as a MONAI component."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from monai.config import PathLike
from monai.data import ImageReader
from monai.utils import MetaKeys, SpaceKeys, ensure_tuple

from monai_ext.errors import UserError
from monai_ext.given_spacing import GivenSpacing
from monai_ext.io.volumes import read_volume
from monai_ext.volume import Volume


class OCTReader(ImageReader):
    """Reads any supported scan for `LoadImage` and `LoadImaged`, as (A-scan, depth, B-scan).

    The affine leads from those indices to the file's own RAS space in mm. The metadata also hold `spacing` (lateral,
    axial, B-scan in mm, NaN where there is none), `pattern` and `laterality`.

    Args:
        spacing: (lateral, axial[, B-scan]) in mm, for files that state none.
    """

    def __init__(self, spacing: GivenSpacing | None = None) -> None:
        super().__init__()
        self.spacing = spacing

    def verify_suffix(self, filename: Sequence[PathLike] | PathLike) -> bool:
        """Accept every name: folders and many DICOM files have no suffix."""
        return True

    def read(self, data: Sequence[PathLike] | PathLike, **kwargs: Any) -> Volume:
        """Read one scan. A `spacing` given here replaces the reader's own."""
        paths = ensure_tuple(data)
        if len(paths) != 1:
            raise UserError(
                f"OCTReader reads one scan at a time, not {len(paths)}. Name a file or a folder of B-scans."
            )
        spacing = kwargs.get("spacing")
        return read_volume(Path(paths[0]), self.spacing if spacing is None else spacing)

    def get_data(self, img: Volume) -> tuple[np.ndarray, dict[str, Any]]:
        affine = img.grid.affine[:, [*img.grid.axes, 3]]
        for axis in np.flatnonzero(img.grid.flipped).tolist():
            affine[:, 3] += affine[:, axis] * (img.voxels.shape[axis] - 1)
            affine[:, axis] *= -1
        # A header without a usable spacing keeps its placeholder in `grid`; MONAI's transforms need the true one.
        for axis, step in enumerate(img.spacing):
            if step is not None:
                affine[:, axis] *= step / np.linalg.norm(affine[:, axis])
        return img.voxels, {
            MetaKeys.AFFINE: affine,
            MetaKeys.ORIGINAL_AFFINE: affine.copy(),
            MetaKeys.SPACE: SpaceKeys.RAS,
            MetaKeys.SPATIAL_SHAPE: np.array(img.voxels.shape),
            MetaKeys.ORIGINAL_CHANNEL_DIM: float("nan"),
            "spacing": np.array(img.spacing, dtype=float),
            "pattern": img.pattern,
            "laterality": img.laterality or "",
        }
