"""A mask as a DICOM Segmentation. Import this module only to write one: highdicom takes a second to load."""

import warnings
from pathlib import Path

import highdicom
from pydicom.sr.codedict import codes

from monai_ext import __version__
from monai_ext.engines.prediction import Prediction
from monai_ext.files import atomic_path
from monai_ext.io import scan_files
from monai_ext.io.orientation import to_file_order
from monai_ext.reports.handover.dicom_source import Source
from monai_ext.reports.pictures import class_colour

_PRODUCT = "SegCLR-OCT"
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
        source = Source(scan_files(volume.path))
        segmentation = highdicom.seg.Segmentation(
            source_images=[source.image],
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
        source.correct(segmentation)
        with atomic_path(path) as scratch:
            segmentation.save_as(scratch)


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
