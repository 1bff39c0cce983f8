"""Reading scans and labels in every format, and writing masks. Nothing here imports torch or MONAI but `reader`."""

from monai_ext.io.discovery import Discovery, LeftOut, discover, find_scans
from monai_ext.io.labels import UNGRADED, label_names, read_label
from monai_ext.io.legend import Legend
from monai_ext.io.masks import write_mask
from monai_ext.io.scan_paths import scan_exists, scan_files, scan_stem
from monai_ext.io.volumes import read_volume, volume_from_array

__all__ = [
    "UNGRADED",
    "Discovery",
    "LeftOut",
    "Legend",
    "discover",
    "find_scans",
    "label_names",
    "read_label",
    "read_volume",
    "scan_exists",
    "scan_files",
    "scan_stem",
    "volume_from_array",
    "write_mask",
]
