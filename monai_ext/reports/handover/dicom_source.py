"""A DICOM scan as highdicom needs it: one multi-frame image whose frames each have a place of their own.

Many OCT scans are not that. They come as a file for each B-scan, or state no places, or are not parallel. The standard
lets references to frames stand in for places, so such a scan is lent what it lacks, and that is taken back afterwards.
"""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from pydicom import Dataset

from monai_ext.errors import UserError
from monai_ext.io.formats.dicom.header import functional_groups

_IDENTITY = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
"""The standard asks for these, but anonymisers remove them."""
_GEOMETRY = ("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence")


class Source:
    """Give `image` to highdicom, and what that makes of it to `correct`.

    Raises:
        UserError: if a file lacks the identifiers by which to refer to it.
    """

    def __init__(self, files: Sequence[Path]) -> None:
        self._headers = [_read_header(file) for file in files]
        self._frames = [
            (header, number) for header in self._headers for number in range(1, (header.get("NumberOfFrames") or 1) + 1)
        ]
        self.image = image = deepcopy(self._headers[0])
        places, planes, measures = (
            [item for header in self._headers for item in functional_groups(header, name)] for name in _GEOMETRY
        )
        self._is_placed = bool(image.get("FrameOfReferenceUID")) and self._is_stack(places, planes, measures)
        if not self._is_placed:
            image.FrameOfReferenceUID, image.PositionReferenceIndicator = highdicom.UID(), ""
            places = [highdicom.PlanePositionSequence("PATIENT", [0, 0, z])[0] for z in range(len(self._frames))]
            planes = list(highdicom.PlaneOrientationSequence("PATIENT", [1, 0, 0, 0, 1, 0]))
            measures = list(highdicom.PixelMeasuresSequence([1, 1], 1))
        image.NumberOfFrames = len(self._frames)
        image.PerFrameFunctionalGroupsSequence = [_item(PlanePositionSequence=[place]) for place in places]
        image.SharedFunctionalGroupsSequence = [
            _item(PlaneOrientationSequence=planes[:1], PixelMeasuresSequence=measures[:1])
        ]

    def correct(self, segmentation: Dataset) -> None:
        """Refer to the scan's own files and frames, and leave no place or size that they do not state."""
        for frame in segmentation.PerFrameFunctionalGroupsSequence:
            reference = frame.DerivationImageSequence[0].SourceImageSequence[0]
            header, number = self._frames[reference.get("ReferencedFrameNumber", 1) - 1]
            reference.ReferencedSOPInstanceUID, reference.ReferencedFrameNumber = header.SOPInstanceUID, number
        segmentation.SourceImageSequence = self._references()
        segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence = self._references()
        if self._is_placed:
            return
        for keyword in ("FrameOfReferenceUID", "PositionReferenceIndicator", "DimensionOrganizationType"):
            segmentation.pop(keyword, None)
        segmentation.PatientOrientation = ""
        # The frames are then indexed by their segment alone.
        segmentation.DimensionIndexSequence = list(segmentation.DimensionIndexSequence)[:1]
        for groups in (*segmentation.SharedFunctionalGroupsSequence, *segmentation.PerFrameFunctionalGroupsSequence):
            for keyword in _GEOMETRY:
                groups.pop(keyword, None)
            for content in groups.get("FrameContentSequence", []):
                content.DimensionIndexValues = content.DimensionIndexValues[0]

    def _references(self) -> list[Dataset]:
        return [
            _item(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID)
            for header in self._headers
        ]

    def _is_stack(self, places: list[Dataset], planes: list[Dataset], measures: list[Dataset]) -> bool:
        """Whether the frames are parallel, each at a place of its own in the patient."""
        positions = [place.get("ImagePositionPatient") for place in places]
        directions = [plane.get("ImageOrientationPatient") for plane in planes]
        sizes = [measure.get(name) for measure in measures for name in ("PixelSpacing", "SliceThickness")]
        if not all(stated and all(stated) for stated in (positions, directions, sizes)):
            return False
        return len(np.unique(positions, axis=0)) == len(self._frames) and len(np.unique(directions, axis=0)) == 1


def _read_header(path: Path) -> Dataset:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if missing := [keyword for keyword in _IDENTITY if not header.get(keyword)]:
        raise UserError(f"{path}: has no {missing[0]}, by which a DICOM Segmentation would refer to it.")
    header.decode()
    for keyword in _MAY_BE_EMPTY:
        header.setdefault(keyword, "")
    return header


def _item(**fields: object) -> Dataset:
    item = Dataset()
    for keyword, value in fields.items():
        setattr(item, keyword, value)
    return item
