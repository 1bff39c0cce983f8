"""Choosing the scan, and its B-scans, on which a correction teaches most."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from monailabel.interfaces.tasks.strategy import Strategy

from monai_ext.api.predictor import Predictor
from monai_ext.data.entries import Entry
from monai_ext.errors import UserError, raise_all
from monai_ext.label_app.scans import file_indices
from monai_ext.label_app.served_model import ServedModel
from monai_ext.label_app.studies import Studies

BSCANS = 5
RESERVED_SECONDS = 1800


def doubt(predictor: Predictor, entry: Entry) -> np.ndarray:
    """By B-scan in file order, the area in mm² that the model expects to get wrong: sum of (1 - max p) x pixel area."""
    volume = predictor.read(entry.image, entry.spacing)
    areas = np.zeros(volume.voxels.shape[2])
    areas[file_indices(volume)] = predictor.run(volume).doubtful_mm2
    return areas


class LeastSure(Strategy):
    """The unlabelled scan with the largest mean `doubt`, passing over those that another client took just now.

    A scan is scored once for each model.
    """

    def __init__(self, served: ServedModel) -> None:
        super().__init__("The unlabelled scan on which the model is least sure")
        self.served = served
        self._known: dict[Path, tuple[object, np.ndarray]] = {}

    def __call__(self, request: dict[str, Any], datastore: Studies) -> dict[str, Any] | None:
        predictor = self.served.predictor
        doubts, unreadable = {}, []
        for image_id, entry in datastore.entries().items():
            try:
                if not entry.label:
                    doubts[image_id] = self.served.in_turn(self._doubt, predictor, entry, datastore.stamp(image_id))
            except UserError as error:
                unreadable.append(str(error))
        if not doubts:
            raise_all(unreadable)
            return None

        def is_free(image_id: str) -> bool:
            taken = datastore.get_image_info(image_id).get("strategy", {}).get(request["strategy"])
            return not taken or taken["client_id"] == request.get("client_id") or taken["ts"] < expired

        expired = time.time() - RESERVED_SECONDS
        chosen = max(doubts, key=lambda image_id: (is_free(image_id), doubts[image_id].mean()))
        return {
            "id": chosen,
            "bscans": np.argsort(-doubts[chosen], kind="stable")[:BSCANS].tolist(),
            "doubt_mm2": doubts[chosen].mean().item(),
            "unreadable": unreadable,
        }

    def _doubt(self, predictor: Predictor, entry: Entry, stamp: object) -> np.ndarray:
        version = predictor.id, stamp
        if entry.image not in self._known or self._known[entry.image][0] != version:
            self._known[entry.image] = version, doubt(predictor, entry)
        return self._known[entry.image][1]
