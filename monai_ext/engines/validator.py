"""Validation during training, on the cached bands."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from monai.engines import Evaluator
from torch import nn

from monai_ext.classes import IGNORE
from monai_ext.data.cache import CachedScan
from monai_ext.engines.inferer import RetinaInferer
from monai_ext.ranks import rank, sum_over_ranks, world_size
from monai_ext.transforms.view import CHUNK


class BandValidator(Evaluator):
    """Scores a network on the graded pixels of labelled scans, on the working grid.

    `state.metrics` gets `val_dice_<class index>` for each class that the labels hold, pooled over all scans so that
    false positives in a dry scan count, and their mean, `val_dice`. Ranks share the B-scans of every scan.
    """

    def __init__(
        self,
        *,
        device: torch.device | str,
        scans: Sequence[CachedScan],
        network: nn.Module,
        inferer: RetinaInferer,
        val_handlers: Sequence[Any] = (),
    ) -> None:
        super().__init__(device, scans, decollate=False)
        self.network = network
        self.inferer = inferer
        self.classes = len(scans[0].summary.voxels)
        self.add_event_handler(Events.EPOCH_STARTED, self._reset)
        self.add_event_handler(Events.EPOCH_COMPLETED, self._compute)
        self._register_handlers(val_handlers)

    def _reset(self) -> None:
        self.confusion = torch.zeros(self.classes, self.classes, dtype=torch.long, device=self.state.device)

    def _iteration(self, engine: Any, batchdata: CachedScan) -> dict[str, Any]:  # type: ignore[override]
        own = batchdata.summary.graded_bscans[rank() :: world_size()]
        for start in range(0, len(own), CHUNK):
            for _, truth, prediction in self.segment(batchdata, own[start : start + CHUNK]):
                pairs = (truth.astype(int) * self.classes + prediction)[truth != IGNORE]
                counts = np.bincount(pairs, minlength=self.classes**2).reshape(self.classes, -1)
                self.confusion += torch.from_numpy(counts).to(self.confusion.device)
        return {}

    def segment(self, scan: CachedScan, bscans: Sequence[int]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Per B-scan, its (row, column) band, label and prediction. A scan without labels is all ungraded."""
        bands = [scan.images[..., bscan][0] for bscan in bscans]
        labels = [
            scan.labels[..., bscan][0] if scan.labels else np.full_like(band, IGNORE)
            for bscan, band in zip(bscans, bands, strict=True)
        ]
        probabilities = self.inferer.band_probabilities(list(map(torch.from_numpy, bands)), self.network.eval())
        predictions = [p.max(0).indices.to(torch.uint8).cpu().numpy() for p in probabilities]
        return list(zip(bands, labels, predictions, strict=True))

    def _compute(self) -> None:
        confusion = sum_over_ranks(self.confusion).double().cpu()
        dice = 2 * confusion.diag() / (confusion.sum(0) + confusion.sum(1))
        scores = {f"val_dice_{index}": dice[index].item() for index in range(1, self.classes) if confusion[index].any()}
        self.state.metrics = {"val_dice": sum(scores.values()) / max(len(scores), 1), **scores}
