"""What is kept of each scan, so that visits can be compared without opening their scans again."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from monai_ext.files import atomic_path
from monai_ext.measure.en_face import EnFace
from monai_ext.measure.measurements import Measurements

_EN_FACE = [field.name for field in fields(EnFace)]


@dataclass(frozen=True)
class ScanMaps:
    """A scan seen from the front.

    Attributes:
        heights: (class, B-scan, A-scan), of each lesion in mm.
        thickness: (B-scan, A-scan), of the retina in mm, and NaN where unknown.
        measured: (B-scan, A-scan).
        en_face: from the centre of the ETDRS grid; None without a raster.
    """

    heights: np.ndarray
    thickness: np.ndarray
    measured: np.ndarray
    en_face: EnFace | None

    @classmethod
    def of(cls, measurements: Measurements) -> "ScanMaps":
        measured, thickness = measurements.measured, measurements.thickness
        if thickness is None:
            thickness = np.full(measured.shape, np.nan, np.float32)
        return cls(measurements.heights.astype(np.float32), thickness, measured, measurements.en_face)

    def save(self, path: Path) -> None:
        """To an .npz file."""
        places = asdict(self.en_face) if self.en_face else {}
        with atomic_path(path) as scratch:
            np.savez_compressed(
                scratch, heights=self.heights, thickness=self.thickness, measured=self.measured, **places
            )

    @classmethod
    def load(cls, path: Path) -> "ScanMaps":
        with np.load(path) as stored:
            en_face = EnFace(*(stored[name] for name in _EN_FACE)) if "x" in stored else None
            return cls(stored["heights"], stored["thickness"], stored["measured"], en_face)
