"""The inference config, held open to segment one scan after another."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import nn

from monai_ext.bundle.launch import open_workflow
from monai_ext.config_text import literal
from monai_ext.engines import Prediction, RetinaInferer
from monai_ext.engines.segmenter import apply_steps, segment_item
from monai_ext.errors import find_user_error
from monai_ext.locations import BUNDLE, CONFIGS
from monai_ext.measure.eyes import Eye
from monai_ext.runs.model import Model
from monai_ext.volume import Volume


class Predictor:
    """The reader, network and inferer that `predict` builds for a run folder, without its outputs."""

    def __init__(self, run: str | Path | None = None, *, device: str = "auto", precision: str = "auto") -> None:
        settings = {
            "model": BUNDLE if run is None else Path(run),
            "device": literal(device),
            "precision": literal(precision),
        }
        workflow = open_workflow([CONFIGS / "inference.json"], settings)
        try:
            workflow.initialize()
            self.model: Model = workflow.parser.get_parsed_content("trained")
            self.network: nn.Module = workflow.parser.get_parsed_content("network")
            self.inferer: RetinaInferer = workflow.parser.get_parsed_content("inferer")
            self._preprocessing = workflow.parser.get_parsed_content("preprocessing")
            self._postprocessing = workflow.parser.get_parsed_content("postprocessing")
        except RuntimeError as error:
            raise find_user_error(error) or error from None
        self.id = self.model.id

    def read(self, scan: Path, spacing: Sequence[float] | None = None) -> Volume:
        """`spacing` is (lateral, axial[, B-scan]) in mm, for a file that states none."""
        return apply_steps(self._preprocessing, {"image": scan, "spacing": spacing})["image"]

    def run(self, volume: Volume, bscans: Sequence[int] | None = None, eye: Eye | None = None) -> Prediction:
        """Segment these B-scans of a volume from `read`, or all, and measure and judge the result."""
        item = {"image": volume, "bscans": bscans, "eye": eye}
        return segment_item(item, self.inferer, self.network, self._postprocessing)["pred"]

    def segment(self, volume: Volume, bscans: Sequence[int] | None = None) -> np.ndarray:
        """Class indices (A-scan, depth, B-scan) for these B-scans, or all."""
        return self.inferer(volume, self.network, bscans).mask
