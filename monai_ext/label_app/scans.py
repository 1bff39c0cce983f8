"""The scans in the studies folder, by the ids that clients use, and each as one file that 3D Slicer opens."""

import os
import re
from collections.abc import Collection
from pathlib import Path

import nibabel as nib
import numpy as np

from monai_ext.errors import UserError
from monai_ext.files import atomic_path
from monai_ext.given_spacing import GivenSpacing
from monai_ext.io import LeftOut, discover, read_volume, scan_files, scan_stem
from monai_ext.io.formats import format_suffix, nifti
from monai_ext.io.orientation import to_file_order
from monai_ext.volume import Volume

OPENED_BY_SLICER = (".nii.gz", ".nii", ".nrrd", ".mha")
"""3D Slicer opens these on the same grid as the mask."""
INDEX = "datastore_v2.json"


def as_file_name(name: str) -> str:
    """3D Slicer names a DICOM volume like `2: Volume IR`, and not every system takes that as the name of a file."""
    return re.sub(r'[<>:"/\\|?*]', "_", name)


def file_indices(volume: Volume) -> list[int]:
    """For each B-scan of a volume, its index in the file, which is what a viewer shows."""
    in_file = to_file_order(np.arange(volume.voxels.shape[2]).reshape(1, 1, -1), volume.grid)
    return np.argsort(in_file.ravel()).tolist()


def are_same(first: Volume, second: Volume) -> bool:
    """Whether two files hold one scan, also if one has an axis reversed, as 3D Slicer saves a left-handed volume."""

    def in_space(volume: Volume) -> np.ndarray:
        return nib.apply_orientation(to_file_order(volume.voxels, volume.grid), nib.io_orientation(volume.grid.affine))

    return np.array_equal(first.voxels, second.voxels) or np.array_equal(in_space(first), in_space(second))


class ScanFolder:
    """What `predict` finds in `root`. An id is the scan's name without its suffix, after those of its folders.

    Args:
        own: the server's folders in `root`, which hold no scans.
        scratch: a folder for the NIfTI copies of scans in other formats.
    """

    def __init__(self, root: Path, own: Collection[Path], scratch: Path, spacing: GivenSpacing | None = None) -> None:
        self.root, self.spacing = root, tuple(spacing) if spacing else None
        self._own, self._scratch = set(own) - {root}, scratch
        self._files: dict[Path, int] | None = None
        self._copied: dict[str, object] = {}
        self.by_id: dict[str, list[Path]] = {}
        self.left_out: list[LeftOut] = []

    def refresh(self) -> None:
        """Look for scans again, if a file has come, gone or changed."""
        if (files := self._list_files()) == self._files:
            return
        # At the top, these are scans whatever their names, for a client may have uploaded them so.
        named = [file for file in files if file.parent == self.root and format_suffix(file) in OPENED_BY_SLICER]
        found = discover([self.root])
        self.by_id = {}
        for scan in sorted({*found.scans, *named}):
            if self._own.isdisjoint([scan, *scan.parents]):
                self.by_id.setdefault(self._id_of(scan), []).append(scan)
        self.left_out = [entry for entry in found.left_out if entry.path in files and entry.path not in named]
        self._files = files

    def path(self, image_id: str) -> Path:
        scan, *twins = self.by_id[image_id]
        if twins:
            raise UserError(f"{scan} and {twins[0]} have the same id. Rename one, or move it away.")
        return scan

    def read(self, image_id: str) -> Volume:
        return read_volume(self.path(image_id), self.spacing)

    def stamp(self, image_id: str) -> object:
        """A value that changes whenever the scan does."""
        return [(file, file.exists() and file.stat().st_ctime_ns) for file in scan_files(self.path(image_id))]

    def suffix(self, image_id: str) -> str:
        """That of `single_file`."""
        suffix = format_suffix(self.by_id[image_id][0])
        return suffix if suffix in OPENED_BY_SLICER else ".nii.gz"

    def single_file(self, image_id: str) -> Path:
        """The scan's own file if 3D Slicer can open that alone, or else a copy on the grid of the scan's masks."""
        scan, suffix = self.path(image_id), self.suffix(image_id)
        if format_suffix(scan) == suffix and scan_files(scan) == [scan]:
            return scan
        copy, stamp = self._scratch / f"{image_id}.nii.gz", self.stamp(image_id)
        if self._copied.get(image_id) != stamp:
            volume = self.read(image_id)
            with atomic_path(copy) as scratch:
                nifti.write(to_file_order(volume.voxels, volume.grid), volume.grid, scratch)
            self._copied[image_id] = stamp
        return copy

    def _id_of(self, scan: Path) -> str:
        folders = [folder.name for folder in reversed(scan.parents) if self.root in folder.parents and folder.is_dir()]
        return "_".join([*folders, scan_stem(scan)])

    def _list_files(self) -> dict[Path, int]:
        """With their sizes. Hidden files are unfinished writes, or the ._ files of macOS."""
        files = {}
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if not name.startswith(".") and Path(parent, name) not in self._own]
            for file in (Path(parent, name) for name in names if not name.startswith(".") and name != INDEX):
                files[file] = file.stat().st_size if file.exists() else 0
        return files
