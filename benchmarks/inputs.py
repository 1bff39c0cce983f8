"""Writes the synthetic scans of the benchmark into a folder, once."""

import sys
from dataclasses import replace
from pathlib import Path

from monai_ext.data.datalist import load_datalist
from monai_ext.simulation.phantom import phantom_volume, write_phantom
from monai_ext.simulation.scans import save_nifti

FEW, MANY = 4, 40


def write_scan(path: Path, device: str, seed: int, shape: tuple[int, int, int]) -> None:
    volume, _ = phantom_volume(device, seed, shape=shape)
    save_nifti(path, volume.voxels, volume)


def main(work: Path, part: str) -> None:
    if part == "phantom":
        write_phantom(work / part)
    elif part == "cubes":
        for seed in range(3):
            write_scan(work / part / f"cube{seed}.nii.gz", "target", 1000 + seed, (512, 1024, 128))
    elif part == "single":
        write_scan(work / part / "scan.nii.gz", "source", 1003, (512, 496, 49))
    else:
        datalist = load_datalist(write_phantom(work / part, training=MANY, validation=1, unlabeled=1, test=1))
        for count in (FEW, MANY):
            replace(datalist, training=datalist.training[:count], test=(), target_training=()).save(
                work / part / f"{count}.json"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
