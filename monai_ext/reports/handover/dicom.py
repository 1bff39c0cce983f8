"""A mask as a DICOM Segmentation. Import this module only to write one: highdicom takes a second to load."""

import warnings
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from pydicom.sr.codedict import codes

from monai_ext import __version__
from monai_ext.engines.prediction import Prediction
from monai_ext.errors import UserError
from monai_ext.files import atomic_path
from monai_ext.io.formats.dicom.header import functional_groups
from monai_ext.io.orientation import to_file_order
from monai_ext.reports.pictures import class_colour

_PRODUCT = "SegCLR-OCT"
_IDENTITY = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
"""The standard asks for these, but anonymisers remove them."""
_SERIES_NUMBER = 900
_LONGEST_LABEL = 64


def write_segmentation(prediction: Prediction, model_id: str, path: Path) -> None:
    """A new series in the scan's study, whose frames refer to the scan's. It copies the patient from the scan.

    Raises:
        UserError: if the scan lacks the identifiers by which to refer to it.
    """
    volume = prediction.volume
    # Both libraries quote a patient's values that break the standard, which must not reach a log.
    with warnings.catch_warnings(action="ignore"):
        source = _read_source(volume.path)
        is_placed = _is_stack(source)
        if is_placed:
            _share_geometry(source)
        else:
            _lend_geometry(source)
        segmentation = highdicom.seg.Segmentation(
            source_images=[source],
            pixel_array=to_file_order(prediction.mask, volume.grid).T,
            segmentation_type="BINARY",
            segment_descriptions=[_describe(index, prediction, model_id) for index in prediction.classes.foreground],
            series_instance_uid=highdicom.UID(),
            series_number=_SERIES_NUMBER,
            series_description=f"{_PRODUCT}, for research",
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer=_PRODUCT,
            manufacturer_model_name=_PRODUCT,
            software_versions=__version__,
            device_serial_number=model_id[:_LONGEST_LABEL],
            specific_character_set="ISO_IR 192",
        )
        if not is_placed:
            _take_back_geometry(segmentation)
        with atomic_path(path) as scratch:
            segmentation.save_as(scratch)


def _read_source(path: Path) -> pydicom.Dataset:
    source = pydicom.dcmread(path, stop_before_pixels=True)
    if missing := [keyword for keyword in _IDENTITY if not source.get(keyword)]:
        raise UserError(f"{path}: has no {missing[0]}, by which a DICOM Segmentation would refer to it.")
    source.decode()
    for keyword in _MAY_BE_EMPTY:
        source.setdefault(keyword, "")
    return source


def _is_stack(source: pydicom.Dataset) -> bool:
    """Whether the frames are parallel, each at a place of its own in the patient. Many OCT files state no places."""
    places = [place.get("ImagePositionPatient") for place in functional_groups(source, "PlanePositionSequence")]
    planes = [plane.get("ImageOrientationPatient") for plane in functional_groups(source, "PlaneOrientationSequence")]
    measures = functional_groups(source, "PixelMeasuresSequence")
    stated = [source.get("FrameOfReferenceUID"), places, planes, measures, *places, *planes]
    if not all(stated) or not measures[0].get("PixelSpacing") or not measures[0].get("SliceThickness"):
        return False
    return len(np.unique(places, axis=0)) == source.get("NumberOfFrames") and len(np.unique(planes, axis=0)) == 1


def _share_geometry(source: pydicom.Dataset) -> None:
    """highdicom looks for what all frames have in common among the shared groups only."""
    shared = pydicom.Dataset()
    shared.PlaneOrientationSequence = functional_groups(source, "PlaneOrientationSequence")[:1]
    shared.PixelMeasuresSequence = functional_groups(source, "PixelMeasuresSequence")[:1]
    source.SharedFunctionalGroupsSequence = [shared]


def _lend_geometry(source: pydicom.Dataset) -> None:
    """The standard lets references to frames stand in for places, but highdicom needs places. These are taken back."""
    source.FrameOfReferenceUID, source.PositionReferenceIndicator = highdicom.UID(), ""
    shared = pydicom.Dataset()
    shared.PlaneOrientationSequence = highdicom.PlaneOrientationSequence("PATIENT", [1, 0, 0, 0, 1, 0])
    shared.PixelMeasuresSequence = highdicom.PixelMeasuresSequence([1, 1], 1)
    source.SharedFunctionalGroupsSequence = [shared]
    source.NumberOfFrames = source.get("NumberOfFrames") or 1
    source.PerFrameFunctionalGroupsSequence = [pydicom.Dataset() for _ in range(source.NumberOfFrames)]
    for number, frame in enumerate(source.PerFrameFunctionalGroupsSequence):
        frame.PlanePositionSequence = highdicom.PlanePositionSequence("PATIENT", [0, 0, number])


def _take_back_geometry(segmentation: pydicom.Dataset) -> None:
    """Leave no place or size that the scan does not state. The frames are then indexed by their segment alone."""
    for keyword in ("FrameOfReferenceUID", "PositionReferenceIndicator", "DimensionOrganizationType"):
        segmentation.pop(keyword, None)
    segmentation.PatientOrientation = ""
    segmentation.DimensionIndexSequence = list(segmentation.DimensionIndexSequence)[:1]
    for groups in (*segmentation.SharedFunctionalGroupsSequence, *segmentation.PerFrameFunctionalGroupsSequence):
        for keyword in ("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence"):
            groups.pop(keyword, None)
        for content in groups.get("FrameContentSequence", []):
            content.DimensionIndexValues = content.DimensionIndexValues[0]


def _describe(index: int, prediction: Prediction, model_id: str) -> highdicom.seg.SegmentDescription:
    algorithm = highdicom.AlgorithmIdentificationSequence(
        name=_PRODUCT, family=codes.cid7162.ArtificialIntelligence, version=f"{__version__} {model_id}"[:_LONGEST_LABEL]
    )
    return highdicom.seg.SegmentDescription(
        segment_number=index,
        segment_label=prediction.classes.names[index].replace("\\", "/")[:_LONGEST_LABEL],
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Lesion,
        algorithm_type="SEMIAUTOMATIC" if prediction.corrected else "AUTOMATIC",
        algorithm_identification=algorithm,
        anatomic_regions=[codes.SCT.Retina],
        display_color=highdicom.color.CIELabColor.from_rgb(*class_colour(index)),
    )
