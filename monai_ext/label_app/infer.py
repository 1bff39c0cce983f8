"""Segmenting a scan for a client."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from monai_ext.classes import Classes
from monai_ext.errors import UserError
from monai_ext.given_spacing import GivenSpacing
from monai_ext.io import write_mask
from monai_ext.label_app.served_model import ServedModel
from monai_ext.label_app.uploads import calling
from monai_ext.reports.summary import summary_of


def label_names(classes: Classes) -> dict[str, int]:
    return dict(zip(classes.names[1:], classes.values[1:], strict=True))


class Segment(InferTask):
    """The mask that `predict` writes. As NRRD, which 3D Slicer asks for and imports by position, classes count from 1.

    The answer's `label_names` gives the numbering in either case. Its `status`, `findings` and `volumes_nl` are those
    of `predict`.
    """

    def __init__(self, served: ServedModel, scratch: Path, spacing: GivenSpacing | None = None) -> None:
        names = label_names(served.predictor.model.classes)
        super().__init__(InferType.SEGMENTATION, names, dimension=3, description="Retinal fluid in OCT")
        self.served, self.scratch, self.spacing = served, scratch, spacing

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        scan = Path(request["image"])
        with calling(scan, request["name"]):
            suffix = request.get("result_extension", ".nii.gz")
            return self.served.in_turn(self._segment, scan, suffix, request.get("result_dtype"))

    def _segment(self, scan: Path, suffix: str, dtype: str | None) -> tuple[str, dict[str, Any]]:
        predictor = self.served.predictor
        classes = predictor.model.classes
        if suffix == ".nrrd":
            classes = Classes(classes.names, range(len(classes)))
        if dtype == "uint8" and max(classes.values) > np.iinfo(np.uint8).max:
            raise UserError(f"uint8 cannot hold the label value {max(classes.values)}. Leave result_dtype out.")
        prediction = predictor.run(predictor.read(scan, self.spacing))
        # The client saves the mask under this name, in a folder that it may share with others.
        path = self.scratch / f"{uuid.uuid4().hex}{suffix}"
        write_mask(classes.to_values(prediction.mask), prediction.volume, path)
        return str(path), {"label_names": label_names(classes), "model_id": predictor.id, **summary_of(prediction)}
