"""The inference config, held open to segment one scan after another."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import nn

from monai_ext.bundle.launch import open_workflow
from monai_ext.config_text import literal
from monai_ext.engines import RetinaInferer
from monai_ext.errors import find_user_error
from monai_ext.locations import CONFIGS
from monai_ext.runs.model import Model
from monai_ext.volume import Volume


class Predictor:
    """The reader, network and inferer that `predict` builds for a run folder, without its outputs."""

    def __init__(self, run: Path, *, device: str = "auto", precision: str = "auto") -> None:
        settings = {"model": Path(run), "device": literal(device), "precision": literal(precision)}
        workflow = open_workflow([CONFIGS / "inference.json"], settings)
        try:
            workflow.initialize()
            self.model: Model = workflow.parser.get_parsed_content("trained")
            self.network: nn.Module = workflow.parser.get_parsed_content("network")
            self.inferer: RetinaInferer = workflow.parser.get_parsed_content("inferer")
            self._preprocessing = workflow.parser.get_parsed_content("preprocessing")
        except RuntimeError as error:
            raise find_user_error(error) or error from None
        self.id = self.model.id

    def read(self, scan: Path, spacing: Sequence[float] | None = None) -> Volume:
        """`spacing` is (lateral, axial[, B-scan]) in mm, for a file that states none."""
        return self._preprocessing({"image": scan, "spacing": spacing})["image"]

    def segment(self, volume: Volume, bscans: Sequence[int] | None = None) -> np.ndarray:
        """Class indices (A-scan, depth, B-scan) for these B-scans, or all."""
        return self.inferer(volume, self.network, bscans)
