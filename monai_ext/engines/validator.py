"""Validation during training, on the cached bands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from monai.engines import Evaluator
from torch import nn

from monai_ext.classes import IGNORE
from monai_ext.data.batches import Simulator
from monai_ext.data.cache import CachedScan, bscans_showing
from monai_ext.engines.inferer import RetinaInferer
from monai_ext.ranks import rank, sum_over_ranks, world_size
from monai_ext.transforms.view import CHUNK

BLIND_DICE = 0.05
"""A network that stays below this on the B-scans that it was trained on has not learnt the class."""


@dataclass(frozen=True)
class SimulatedScan:
    """Simulated views with what the validator reads of a `CachedScan`. The arrays are (1, H, W, view)."""

    images: np.ndarray
    labels: np.ndarray
    graded: tuple[bool, ...]

    @property
    def graded_bscans(self) -> Sequence[int]:
        return range(self.images.shape[3])


def simulated_validation(
    simulator: Simulator, *, count: int, classes: int, outputs: Sequence[int] | None = None
) -> list[SimulatedScan]:
    """The same `count` views at every call, labelled with the first `classes` outputs.

    Args:
        outputs: the network's output for each of the simulator's label values, unless they are the same.
    """
    images, labels = (np.moveaxis(np.asarray(part), 0, -1) for part in simulator.draw(count, np.random.default_rng(0)))
    outputs = range(classes) if outputs is None else outputs
    class_of = np.zeros(IGNORE + 1, np.uint8)
    class_of[: len(outputs)] = [output if output < classes else 0 for output in outputs]
    class_of[IGNORE] = IGNORE
    return [SimulatedScan(images, class_of[labels], tuple(index in outputs[1:] for index in range(classes)))]


Scan = CachedScan | SimulatedScan


class BandValidator(Evaluator):
    """Scores a network on the graded pixels of labelled scans, on the working grid.

    `state.metrics` gets `val_dice_<class index>` for each class that the labels hold, pooled over all scans so that
    false positives in a dry scan count, and their mean, `val_dice`. Outputs that a label does not grade count as
    background. Ranks share the B-scans of every scan.
    """

    def __init__(
        self,
        *,
        device: torch.device | str,
        scans: Sequence[Scan],
        network: nn.Module,
        inferer: RetinaInferer,
        val_handlers: Sequence[Any] = (),
    ) -> None:
        super().__init__(device, scans, decollate=False)
        self.network = network
        self.inferer = inferer
        self.classes = len(scans[0].graded)
        self.add_event_handler(Events.EPOCH_STARTED, self._reset)
        self.add_event_handler(Events.EPOCH_COMPLETED, self._compute)
        self._register_handlers(val_handlers)

    def _reset(self) -> None:
        self.confusion = torch.zeros(self.classes, self.classes, dtype=torch.long, device=self.state.device)

    def _iteration(self, engine: Any, batchdata: Scan) -> dict[str, Any]:  # type: ignore[override]
        counts = self._count(batchdata, batchdata.graded_bscans[rank() :: world_size()])
        self.confusion += counts.to(self.confusion.device)
        return {}

    def _compute(self) -> None:
        confusion = sum_over_ranks(self.confusion).cpu()
        dice = _dice(confusion)
        scores = {f"val_dice_{index}": dice[index] for index in range(1, self.classes) if confusion[index].any()}
        self.state.metrics = {"val_dice": sum(scores.values()) / max(len(scores), 1), **scores}

    def segment(self, scan: Scan, bscans: Sequence[int]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Per B-scan, its (row, column) band, label and prediction. A scan without labels is all ungraded."""
        bands = [scan.images[..., bscan][0] for bscan in bscans]
        labels = [
            np.full_like(band, IGNORE) if scan.labels is None else scan.labels[..., bscan][0]
            for bscan, band in zip(bscans, bands, strict=True)
        ]
        class_of = np.zeros(IGNORE + 1, np.uint8)
        class_of[np.flatnonzero(scan.graded)] = np.flatnonzero(scan.graded)
        probabilities = self.inferer.band_probabilities(list(map(torch.from_numpy, bands)), self.network.eval())
        predictions = [class_of[p.max(0).indices.cpu().numpy()] for p in probabilities]
        return list(zip(bands, labels, predictions, strict=True))

    def blind_classes(self, scans: Sequence[CachedScan], weights: Mapping[str, torch.Tensor]) -> list[int]:
        """The classes of the training `scans` that the network does not find in them, once it has these weights."""
        self.network.load_state_dict(weights)
        blind = []
        for index in range(1, self.classes):
            counts = [self._count(scan, [bscan]) for scan, bscan in bscans_showing(scans, index)]
            if counts and _dice(torch.stack(counts).sum(0))[index] < BLIND_DICE:
                blind.append(index)
        return blind

    def _count(self, scan: Scan, bscans: Sequence[int]) -> torch.Tensor:
        """The graded pixels of these B-scans, by (label, prediction)."""
        counts = np.zeros(self.classes**2, np.int64)
        for start in range(0, len(bscans), CHUNK):
            for _, truth, prediction in self.segment(scan, bscans[start : start + CHUNK]):
                pairs = (truth.astype(int) * self.classes + prediction)[truth != IGNORE]
                counts += np.bincount(pairs, minlength=len(counts))
        return torch.from_numpy(counts).view(self.classes, -1)


def _dice(confusion: torch.Tensor) -> list[float]:
    """By class, from counts on the CPU: not every device has float64."""
    return (2 * confusion.diag().double() / (confusion.sum(0) + confusion.sum(1))).tolist()
