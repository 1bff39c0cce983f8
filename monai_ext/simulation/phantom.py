"""A synthetic data set: two OCT devices that scan random eyes with IRF, SRF, PED and SHRM."""

import json
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from monai_ext.classes import LESIONS
from monai_ext.files import write_text
from monai_ext.simulation.diseases import random_eye
from monai_ext.simulation.draws import Draw, Waves
from monai_ext.simulation.scans import DEVICES, save_nifti, scan_eye
from monai_ext.volume import Spacing, Volume


def phantom_volume(device: str, seed: int, *, shape: tuple[int, int, int] | None = None) -> tuple[Volume, np.ndarray]:
    """The volume and the label of `scan_eye`, for an eye with all four lesions that `seed` chooses."""
    scan = scan_eye(random_eye(seed, "all lesions"), device, shape=shape, seed=seed)
    return scan.volume, scan.label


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
            save_nifti(folder / name, values, volume)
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
        "labels": dict(zip(LESIONS.values, LESIONS.names, strict=True)),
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
        sideways = np.rint(Waves(Draw(rng), 1.5)(x, 0) * 0.03 / spacing.lateral).astype(int)
        down = np.rint(Waves(Draw(rng), 1.5)(x, 0) * 0.01 / spacing.axial).astype(int)
        return bscan[(columns + sideways).clip(0, width - 1)[:, None], (rows + down[:, None]).clip(0, depth - 1)]

    return np.stack([combine(trace(label[..., index]), trace(label[..., index])) for index in range(bscans)], axis=-1)
