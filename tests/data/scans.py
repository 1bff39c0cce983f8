"""Tiny scans, masks and lists on disk."""

import json
import zlib

import nibabel as nib
import numpy as np

SHAPE = (24, 32, 4)
SPACING = (0.02, 0.005, 0.1)
LABELS = {"0": "background", "1": "IRF", "2": "SRF", "255": "ignore"}


def write_nifti(path, array, spacing=SPACING):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nib.Nifti1Image(array, np.diag([*spacing, 1.0]), dtype=array.dtype)
    image.header.set_xyzt_units("mm")
    nib.save(image, path)
    return path


def speckle(name):
    """Voxels that differ for each name."""
    return np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, SHAPE, dtype=np.uint8)


def block(value=1, dtype=np.uint8):
    """A mask with 5 x 4 x 2 voxels of `value`, which is 0.4 nL."""
    mask = np.zeros(SHAPE, dtype)
    mask[3:8, 10:14, 1:3] = value
    return mask


def case(folder, name, mask=None, **fields):
    """Write a scan and its mask, and return their entry."""
    write_nifti(folder / f"images/{name}.nii.gz", speckle(name))
    write_nifti(folder / f"labels/{name}.nii.gz", block() if mask is None else mask)
    return {"image": f"images/{name}.nii.gz", "label": f"labels/{name}.nii.gz", **fields}


def write_list(folder, name="list.json", **document):
    path = folder / name
    path.write_text(json.dumps({"labels": LABELS} | document))
    return path
