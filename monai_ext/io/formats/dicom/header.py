"""The fields of a DICOM header. pydicom parses each when it is first asked for, so any may turn out to be damaged."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid

from monai_ext.io.bad_files import decoding

# Some archives store tomograms as screen captures, and only the modality tells.
_CAPTURES = (
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
)


def read_header(path: Path) -> Any:
    with decoding():
        return pydicom.dcmread(path, stop_before_pixels=True)


def why_no_scan(header: Any) -> str | None:
    """Why the file is not a structural OCT scan, or None if it may be one."""
    kind = text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID")
    modality = text(header, "Modality")
    if kind in (uid.OphthalmicTomographyImageStorage, "") and modality != "OP":
        return None
    if kind in _CAPTURES and modality == "OPT":
        return None
    return (
        "is DICOM, but not an OCT scan; it may be a fundus photograph, a report or a vendor's raw data. "
        "Give the Ophthalmic Tomography file of the export."
    )


def value(item: Any, name: str) -> Any:
    with decoding():
        return item.get(name)


def text(item: Any, name: str) -> str:
    return str(value(item, name) or "").strip()


def numbers(item: Any, name: str) -> np.ndarray:
    """The numbers in a field; none if it is empty or missing."""
    with decoding():
        found = item.get(name)
        array = np.array([] if found in (None, "") else found, dtype=float).ravel()
    return array if np.isfinite(array).all() else array[:0]


def number(item: Any, name: str) -> float | None:
    return next(iter(numbers(item, name).tolist()), None)


def items(item: Any, name: str) -> list[Any]:
    found = value(item, name)
    return list(found) if isinstance(found, pydicom.Sequence) else []


def functional_groups(header: Any, name: str) -> list[Any]:
    """The items of a functional group: one per frame, or the shared one."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if found := [item for group in items(header, groups) for item in items(group, name)[:1]]:
            return found
    return []


@dataclass(frozen=True)
class Frame:
    """One B-scan's fields. Each may be in its own functional groups, in the shared ones, or in the header itself."""

    header: Any
    own_groups: Any = None

    def holder(self, group: str, name: str) -> Any:
        """The most specific item that has the field `name`, which belongs to the functional group `group`."""
        for groups in (self.own_groups, *items(self.header, "SharedFunctionalGroupsSequence")):
            for item in [] if groups is None else items(groups, group):
                if name in item:
                    return item
        return self.header

    def numbers(self, group: str, name: str) -> np.ndarray:
        return numbers(self.holder(group, name), name)

    def text(self, group: str, name: str) -> str:
        return text(self.holder(group, name), name)
