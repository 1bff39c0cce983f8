"""Writes a data list whose labelled source is simulated, with the unlabelled and the test scans of a real list."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_ext.classes import LESIONS
from monai_ext.data.datalist import load_datalist
from monai_ext.data.entries import Entry
from monai_ext.simulation import random_eye, scan_eye
from monai_ext.simulation.scans import DEVICES, save_nifti

TRAINING_EYES, VALIDATION_EYES = 240, 8
BSCANS, GAP_MM = 5, 0.25
"""A five-line raster."""


def write_eye(folder: Path, number: int) -> Entry:
    """Three eyes in four have oedema, and the rest any disease. One device scans them all, and only IRF is marked."""
    eye = random_eye(number, "oedema" if number % 4 else None)
    shape = (*DEVICES["source"].shape[:2], 1)
    offsets = GAP_MM * (np.arange(BSCANS) - BSCANS // 2)
    lines = [scan_eye(eye, shape=shape, middle=(0, y), seed=index) for index, y in enumerate(offsets)]
    spacing = lines[0].volume.spacing._replace(bscan=GAP_MM)
    volume = replace(lines[0].volume, grid=replace(lines[0].volume.grid, affine=np.diag([*spacing, 1])))
    image, label = (folder / kind / f"eye{number:03d}.nii.gz" for kind in ("images", "labels"))
    save_nifti(image, np.dstack([line.volume.voxels for line in lines]), volume)
    save_nifti(label, np.dstack([line.label == LESIONS.names.index("IRF") for line in lines]).astype(np.uint8), volume)
    return Entry(image, label, subject=f"eye{number:03d}", domain="simulated")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulated_source", description=__doc__)
    parser.add_argument("real", type=Path, help="a data list whose only class is IRF, with the value 1")
    parser.add_argument("folder", type=Path, help="where the scans and datalist.json go")
    arguments = parser.parse_args()
    real, folder = load_datalist(arguments.real), arguments.folder.absolute()
    eyes = tuple(write_eye(folder, number) for number in range(TRAINING_EYES + VALIDATION_EYES))
    replace(real, training=eyes[:TRAINING_EYES], validation=eyes[TRAINING_EYES:]).save(folder / "datalist.json")
    print(folder / "datalist.json")


if __name__ == "__main__":
    main()
