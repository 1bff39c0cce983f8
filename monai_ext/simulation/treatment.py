"""A small synthetic treatment study: a few eyes whose fluid changes over three visits."""

import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monai_ext.files import write_text
from monai_ext.simulation.diseases import random_eye
from monai_ext.simulation.scans import save_nifti, scan_eye

WEEKS = (0, 4, 12)
_START = datetime.date(2024, 1, 15)
_AIM_MM = 0.1
"""How far a raster lies from that of another visit."""


class Subject(NamedTuple):
    """`fluid` is the share of the eye's fluid height at each visit."""

    name: str
    arm: str
    disease: str
    seed: int
    fluid: tuple[float, float, float]


SUBJECTS = (
    Subject("S1", "treated", "oedema", 0, (1, 0.5, 0)),
    Subject("S2", "treated", "detachment", 2, (1, 0.3, 0.7)),
    Subject("S3", "sham", "all lesions", 0, (1, 1, 1)),
)


def write_study(folder: Path, *, subjects: int = len(SUBJECTS), shape: tuple[int, int, int] = (320, 256, 25)) -> Path:
    """Write NIfTI scans to `scans/`, and return the path of their table of visits."""
    rng = np.random.default_rng(0)
    rows = ["image,subject,laterality,first_bscan,date,visit,arm"]
    for subject in SUBJECTS[:subjects]:
        eye = random_eye(subject.seed, subject.disease)
        laterality = "OD" if eye.retina.nasal > 0 else "OS"
        for week, fluid in zip(WEEKS, subject.fluid, strict=True):
            x, y = rng.normal(0, _AIM_MM, 2)
            volume = scan_eye(eye.treated(fluid), shape=shape, middle=(x, y), seed=week).volume
            image, date = f"scans/{subject.name}_w{week}.nii.gz", _START + datetime.timedelta(weeks=week)
            save_nifti(folder / image, volume.voxels, volume)
            rows.append(f"{image},{subject.name},{laterality},superior,{date},w{week},{subject.arm}")
    write_text(folder / "visits.csv", "\n".join(rows) + "\n")
    return folder / "visits.csv"
