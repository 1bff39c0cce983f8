"""The inference config, held open to segment one scan after another."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from monai.bundle import ConfigParser
from torch import nn

from monai_ext.api.result import ScanResult
from monai_ext.config_text import literal
from monai_ext.engines import Prediction, RetinaInferer
from monai_ext.engines.segmenter import apply_steps, segment_item
from monai_ext.errors import UserError, find_user_error
from monai_ext.given_spacing import GivenSpacing, join_spacing
from monai_ext.io.spacing import IN_A_LIST
from monai_ext.locations import BUNDLE, CONFIGS
from monai_ext.measure.eyes import Eye, find_eyes
from monai_ext.runs.model import Model
from monai_ext.setting_kinds import PRECISION
from monai_ext.volume import Volume


class Predictor:
    """The steps, network and inferer that `predict` builds for a model, without its output folder.

    Args:
        run: a run folder, or None for the starter model.
        device: auto, cpu or one such as cuda:0.
        precision: auto, float32 or bfloat16.
        trust: the `_target_` of the run's network, if that is neither this package's nor MONAI's.
    """

    def __init__(
        self,
        run: str | PathLike[str] | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        trust: str | Sequence[str] = (),
    ) -> None:
        if not PRECISION.fits(precision):
            raise UserError(f"precision is {precision!r}, but must be {PRECISION.wanted}.")
        # Not a workflow, whose `initialize` would tune the caller's process.
        parser = ConfigParser()
        parser.read_config(CONFIGS / "inference.json")
        parser["model"] = BUNDLE if run is None else Path(run).expanduser()
        parser["device"], parser["precision"] = literal(str(device)), precision
        parser["trust"] = [literal(trust)] if isinstance(trust, str) else list(map(literal, trust))
        try:
            self.model: Model = parser.get_parsed_content("trained")
            self.network: nn.Module = parser.get_parsed_content("network")
            self.inferer: RetinaInferer = parser.get_parsed_content("inferer")
            self._preprocessing = parser.get_parsed_content("preprocessing")
            self._postprocessing = parser.get_parsed_content("postprocessing")
        except RuntimeError as error:
            raise find_user_error(error) or error from None
        self.id = self.model.id

    def __repr__(self) -> str:
        card = self.model.card
        return f"<Predictor of {', '.join(self.model.classes.names[1:])}: {card['name']}, {card['id']}>"

    def predict(
        self,
        scan: Any,
        spacing: GivenSpacing | None = None,
        *,
        field_mm: Sequence[float] | None = None,
        override_header: bool = False,
        fovea: tuple[float, float] | None = None,
        laterality: str | None = None,
        orientation: str | None = None,
    ) -> ScanResult:
        """Segment, measure and judge one scan, as `segclr-oct predict` does.

        Args:
            scan: the path of a scan, one B-scan as a (depth, A-scan) array, or a volume as a (B-scan, depth, A-scan)
                or (A-scan, depth, B-scan) array. An array is not changed.
            spacing: (lateral, axial[, B-scan]) in mm, for an array or a file that states none.
            field_mm: instead of `spacing`, the (width, depth[, length]) of the scanned field.
            override_header: use these even where the file states a spacing.
            fovea: (A-scan, B-scan), in place of the one that is found.
            laterality: "OD" or "OS", for an array or a file that states none.
            orientation: "upright" or "upside_down", how the retina lies in it. By default, it is seen.

        Raises:
            UserError: if the scan cannot be read, has no known spacing or shows no retina.
        """
        try:
            volume = self.read(scan, join_spacing(spacing, field_mm, override_header), orientation)
            stated = None if fovea is None else ",".join(map(str, np.ravel(fovea)))
            [eye] = find_eyes([volume.path.absolute()], stated, laterality).values()
            prediction = self.run(volume, eye=eye)
        except UserError as error:
            raise in_python_words(error) from None
        return ScanResult(prediction, self.model.card, None if isinstance(scan, str | PathLike) else np.shape(scan))

    def read(self, scan: Any, spacing: GivenSpacing | None = None, orientation: str | None = None) -> Volume:
        """A path or an array, through the preprocessing."""
        if isinstance(scan, str | PathLike):
            scan = Path(scan).expanduser()
        elif np.asarray(scan).dtype.kind in "OU":
            raise UserError(f"A scan is one path or one array of numbers, not this {type(scan).__name__}.")
        item = {"image": scan, "spacing": spacing, "orientation": orientation}
        return apply_steps(self._preprocessing, item)["image"]

    def run(self, volume: Volume, bscans: Sequence[int] | None = None, eye: Eye | None = None) -> Prediction:
        """Segment these B-scans of a volume from `read`, or all, and measure and judge the result."""
        item = {"image": volume, "bscans": bscans, "eye": eye}
        return segment_item(item, self.inferer, self.network, self._postprocessing)["pred"]


def in_python_words(error: UserError) -> UserError:
    """The same error, with each option of the command line, such as `--spacing L,A,B`, written as an argument."""

    def argument(option: re.Match[str]) -> str:
        if option[1] == "model":
            return "run"
        if option[1] == "override_header":
            return "override_header=True"
        return f"{option[1]}=({option[2].lower().replace(',', ', ')})" if option[2] else f"{option[1]}="

    text = re.sub(r"(?<!\S)--([a-z_]+)(?: ([A-Z]+(?:,[A-Z]+)+))?", argument, str(error))
    return UserError(text.replace(IN_A_LIST, ""))
