"""A synthetic data set: two OCT devices that scan random eyes with IRF, SRF, PED and SHRM."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from scipy import ndimage

from monai_ext.errors import UserError
from monai_ext.files import atomic_path, write_text
from monai_ext.simulation.phantom_eye import CLASSES, Eye, Waves
from monai_ext.volume import FileGrid, Spacing, Volume


@dataclass(frozen=True)
class Device:
    """How a device turns reflectivity r into a pixel: (floor + gain r^gamma) (1 + speckle n1) + noise n2.

    Attributes:
        shape: (A-scan, depth, B-scan) in voxels.
        field: the same in mm.
        blur: standard deviation of the (lateral, axial) point spread in mm.
        speckle, noise: standard deviations; n1 is Rayleigh and n2 normal, both standardised.
    """

    shape: tuple[int, int, int]
    field: tuple[float, float, float]
    dtype: type[np.unsignedinteger]
    blur: tuple[float, float]
    floor: float
    gain: float
    gamma: float
    speckle: float
    noise: float

    def record(self, reflectivity: np.ndarray, spacing: Spacing, rng: np.random.Generator) -> np.ndarray:
        """Image one B-scan of shape (A-scan, depth)."""
        image = ndimage.gaussian_filter(reflectivity, np.divide(self.blur, spacing[:2]), truncate=2.5)
        image = self.floor + self.gain * rng.uniform(0.93, 1.07) * image**self.gamma
        rayleigh = np.sqrt(rng.standard_exponential(image.shape, np.float32))
        image *= 1 + self.speckle * (rayleigh - np.pi**0.5 / 2) / (1 - np.pi / 4) ** 0.5
        image += self.noise * rng.standard_normal(image.shape, np.float32)
        return (image.clip(0, 1) * np.iinfo(self.dtype).max).astype(self.dtype)


DEVICES = {
    "source": Device(
        shape=(384, 256, 16),
        field=(5.8, 1.9, 5.8),
        dtype=np.uint16,
        blur=(0.012, 0.004),
        floor=0.03,
        gain=0.88,
        gamma=1.15,
        speckle=0.09,
        noise=0.02,
    ),
    "target": Device(
        shape=(320, 400, 24),
        field=(6.0, 2.0, 6.0),
        dtype=np.uint8,
        blur=(0.018, 0.006),
        floor=0.13,
        gain=0.55,
        gamma=0.9,
        speckle=0.2,
        noise=0.05,
    ),
}
"""`source` looks like a device that averages frames; `target` is grainy and flat, with a raised noise floor."""


def phantom_volume(device: str, seed: int, *, shape: tuple[int, int, int] | None = None) -> tuple[Volume, np.ndarray]:
    """Scan a random eye.

    Args:
        device: "source" or "target".
        seed: chooses the eye, which is the same for every device and shape.
        shape: (A-scan, depth, B-scan), in place of the device's own. The field of view stays the same.

    Returns:
        The volume, and its uint8 indices into `CLASSES`.
    """
    if device not in DEVICES:
        raise UserError(f"The phantom has no device {device!r}. Choose one of: {', '.join(DEVICES)}.")
    scanner = DEVICES[device]
    shape = shape or scanner.shape
    if min(shape) < 1:
        raise UserError(f"A phantom needs at least one A-scan, row and B-scan, but its shape is {shape}.")
    steps = [length / size for length, size in zip(scanner.field, shape, strict=True)]
    spacing = Spacing(*steps)
    x, z, y = ((np.arange(size) + 0.5) * step for size, step in zip(shape, steps, strict=True))

    rng = np.random.default_rng(seed)
    eye = Eye(rng)
    voxels, label = np.empty(shape, scanner.dtype, order="F"), np.empty(shape, np.uint8, order="F")
    for index, position in enumerate(y - y.mean()):
        reflectivity, label[..., index] = eye.section(x - x.mean(), position, z)
        voxels[..., index] = scanner.record(reflectivity, spacing, rng)
    return Volume(voxels, spacing, Path(f"{device}_{seed}.nii.gz"), FileGrid(np.diag([*steps, 1]))), label


def write_phantom(
    folder: Path | str,
    *,
    training: int = 6,
    validation: int = 2,
    unlabeled: int = 6,
    test: int = 3,
    bscans: int = 16,
    seed: int = 0,
) -> Path:
    """Write NIfTI scans and their data list, and return the path of the list.

    Each scan is of another eye. `training` and `validation` come from the source device, `unlabeled` from the target
    device, and `test` holds that many of each, with two simulated graders in `other_labels`. The section
    `target_training` lists the unlabelled scans with their labels, for an upper bound.
    """
    folder = Path(folder)
    rng = np.random.default_rng(seed)
    numbers = count(1)

    def scan(device: str, *, graders: bool = False) -> dict[str, Any]:
        subject = f"eye{next(numbers):02d}"
        volume, label = phantom_volume(device, int(rng.integers(2**63)), shape=(*DEVICES[device].shape[:2], bscans))

        def save(kind: str, values: np.ndarray) -> str:
            name = f"{device}/{kind}/{subject}.nii.gz"
            image = nib.Nifti1Image(values, volume.grid.affine)
            image.header.set_xyzt_units("mm")
            with atomic_path(folder / name) as scratch:
                nib.save(image, scratch)
            return name

        entry: dict[str, Any] = {"image": save("images", volume.voxels), "label": save("labels", label)}
        if graders:
            entry["other_labels"] = [
                save("labels_grader2", _regrade(label, volume.spacing, np.maximum, rng)),
                save("labels_grader3", _regrade(label, volume.spacing, np.minimum, rng)),
            ]
        return entry | {"subject": subject, "domain": device}

    sections = {
        "training": [scan("source") for _ in range(training)],
        "validation": [scan("source") for _ in range(validation)],
        "target_training": [scan("target") for _ in range(unlabeled)],
        "test": [scan(device, graders=True) for device in DEVICES for _ in range(test)],
    }
    sections["unlabeled"] = [
        {key: value for key, value in entry.items() if key != "label"} for entry in sections["target_training"]
    ]
    datalist = {
        "description": "Synthetic two-device OCT phantom",
        "labels": dict(zip(CLASSES.values, CLASSES.names, strict=True)),
        **{name: entries for name, entries in sections.items() if entries},
    }
    path = folder / "datalist.json"
    write_text(path, json.dumps(datalist, indent=2) + "\n")
    return path


def _regrade(
    label: np.ndarray, spacing: Spacing, combine: Callable[..., np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Simulate a grader who traces each B-scan twice with an unsteady hand.

    `np.maximum` keeps what either tracing holds (a generous grader), and `np.minimum` what both hold (a strict one).
    """
    width, depth, bscans = label.shape
    columns, rows = np.arange(width), np.arange(depth)
    x = columns * spacing.lateral

    def trace(bscan: np.ndarray) -> np.ndarray:
        sideways = np.rint(Waves(rng, 1.5)(x, 0) * 0.03 / spacing.lateral).astype(int)
        down = np.rint(Waves(rng, 1.5)(x, 0) * 0.01 / spacing.axial).astype(int)
        return bscan[(columns + sideways).clip(0, width - 1)[:, None], (rows + down[:, None]).clip(0, depth - 1)]

    return np.stack([combine(trace(label[..., index]), trace(label[..., index])) for index in range(bscans)], axis=-1)
