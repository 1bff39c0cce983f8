"""Whole volumes of simulated eyes, with their true lesions, surfaces and fovea."""

from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from monai_ext.errors import UserError
from monai_ext.files import atomic_path
from monai_ext.simulation.devices import Device
from monai_ext.simulation.draws import Draw
from monai_ext.simulation.eye import Eye
from monai_ext.simulation.section import VITREOUS
from monai_ext.volume import FileGrid, Spacing, Volume


@dataclass(frozen=True)
class Scanner:
    """A device and its raster: `shape` in voxels and `field` in mm, both (A-scan, depth, B-scan)."""

    device: Device
    shape: tuple[int, int, int]
    field: tuple[float, float, float]
    dtype: type[np.unsignedinteger]


DEVICES = {
    "source": Scanner(
        Device(blur=(0.004, 0.01), floor=0.04, gain=0.8, gamma=1.15, noise=0.025, speckle=0.05, unevenness=0.03),
        shape=(384, 256, 16),
        field=(5.8, 1.9, 5.8),
        dtype=np.uint16,
    ),
    "target": Scanner(
        Device(blur=(0.006, 0.016), floor=0.15, gain=0.55, gamma=0.9, noise=0.08, speckle=0.12, unevenness=0.06),
        shape=(320, 400, 24),
        field=(6.0, 2.0, 6.0),
        dtype=np.uint8,
    ),
}
"""`source` looks like a device that averages frames; `target` is grainy and flat, with a raised noise floor."""


@dataclass(frozen=True)
class SimulatedScan:
    """A volume and the truth about it.

    Attributes:
        label: uint8 indices into `LESIONS`, (A-scan, depth, B-scan).
        ilm, bruch: the depths of the two surfaces in voxels, (A-scan, B-scan).
        fovea: (A-scan, B-scan) indices.
    """

    volume: Volume
    label: np.ndarray
    ilm: np.ndarray
    bruch: np.ndarray
    fovea: tuple[float, float]


def scan_eye(
    eye: Eye,
    device: str = "source",
    *,
    shape: tuple[int, int, int] | None = None,
    middle: tuple[float, float] = (0.0, 0.0),
    seed: int = 0,
) -> SimulatedScan:
    """Scan an eye.

    Args:
        device: "source" or "target".
        shape: (A-scan, depth, B-scan), in place of the device's own. The field of view stays the same.
        middle: the (x, y) in mm that the raster is centred on, which differs a little from visit to visit.
        seed: of the noise.

    Example:
        >>> eye = random_eye(3, "oedema")
        >>> before, after = scan_eye(eye), scan_eye(eye.treated(0.5), middle=(0.2, 0.1), seed=1)
    """
    if device not in DEVICES:
        raise UserError(f"The phantom has no device {device!r}. Choose one of: {', '.join(DEVICES)}.")
    scanner = DEVICES[device]
    shape = shape or scanner.shape
    if min(shape) < 1:
        raise UserError(f"A phantom needs at least one A-scan, row and B-scan, but its shape is {shape}.")
    lateral, axial, gap = (length / size for length, size in zip(scanner.field, shape, strict=True))

    draw = Draw([eye.seed, seed])
    voxels, label = np.empty(shape, scanner.dtype, order="F"), np.empty(shape, np.uint8, order="F")
    ilm, bruch = np.empty((2, shape[0], shape[2]), np.float32)
    for index in range(shape[2]):
        y = middle[1] + (index - (shape[2] - 1) / 2) * gap
        section = eye.section(middle=(middle[0], y), shape=(shape[1], shape[0]), step=(axial, lateral))
        voxels[..., index] = scanner.device.record(section.image, section.step, draw).T * np.iinfo(scanner.dtype).max
        label[..., index] = np.where(section.label < VITREOUS, section.label, 0).T
        ilm[:, index], bruch[:, index] = section.ilm / axial, section.bruch / axial
    fovea = (
        (eye.fovea[0] - middle[0]) / lateral + (shape[0] - 1) / 2,
        (eye.fovea[1] - middle[1]) / gap + (shape[2] - 1) / 2,
    )
    grid = FileGrid(np.diag([lateral, axial, gap, 1]))
    volume = Volume(voxels, Spacing(lateral, axial, gap), Path(f"{device}_{seed}.nii.gz"), grid)
    return SimulatedScan(volume, label, ilm, bruch, fovea)


def save_nifti(path: Path, values: np.ndarray, volume: Volume) -> None:
    """Write the voxels or a label of a simulated volume."""
    image = nib.Nifti1Image(values, volume.grid.affine)
    image.header.set_xyzt_units("mm")
    with atomic_path(path) as scratch:
        nib.save(image, scratch)
