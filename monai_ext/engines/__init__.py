"""The trainer, the validator, the inferer and the engine that runs it over scans."""

from monai_ext.engines.hardware import join_process_group, keep_freed_memory, set_up_device
from monai_ext.engines.inferer import RetinaInferer
from monai_ext.engines.prediction import Prediction
from monai_ext.engines.segmenter import ReadAhead, ScanDataset, ScanSegmenter
from monai_ext.engines.trainer import SemiSupervisedTrainer
from monai_ext.engines.validator import BandValidator, simulated_validation

__all__ = [
    "BandValidator",
    "Prediction",
    "ReadAhead",
    "RetinaInferer",
    "ScanDataset",
    "ScanSegmenter",
    "SemiSupervisedTrainer",
    "join_process_group",
    "keep_freed_memory",
    "set_up_device",
    "simulated_validation",
]
