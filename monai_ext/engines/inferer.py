"""Segmenting whole scans through the same view as in training."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from monai.inferers import Inferer

from monai_ext.engines.hardware import autocast
from monai_ext.errors import UserError
from monai_ext.transforms.view import CHUNK, Bands, RetinaView, middle_rows
from monai_ext.volume import Volume

Network = Callable[..., torch.Tensor]


class RetinaInferer(Inferer):
    """Turns a `Volume` into uint8 class indices (A-scan, depth, B-scan) on its own grid, a few B-scans at a time."""

    def __init__(self, *, view: RetinaView, device: torch.device | str = "cpu", precision: str = "auto") -> None:
        self.view = view
        self.device = torch.device(device)
        self.precision = precision

    def __call__(  # type: ignore[override]
        self, inputs: Volume, network: Network, bscans: Sequence[int] | None = None, blank: list[int] | None = None
    ) -> np.ndarray:
        """Segment the B-scans with these indices, or all; the others stay background.

        So do those that show no retina, whose indices are added to `blank`.

        Raises:
            UserError: if all B-scans are asked for and none shows a retina.
        """
        blank = [] if blank is None else blank
        mask = np.zeros(inputs.voxels.shape[::-1], np.uint8)
        for bscan, bands, index, probabilities in self.scan_probabilities(inputs, network, bscans):
            bands.restore(index, probabilities, mask[bscan])
            if not bands.found[index]:
                blank.append(bscan)
        if bscans is None and len(blank) == len(mask):
            raise UserError(f"{inputs.path}: no retina was found in any B-scan. Check the scan and its spacing.")
        return mask.T

    def scan_probabilities(
        self, volume: Volume, network: Network, bscans: Sequence[int] | None = None
    ) -> Iterator[tuple[int, Bands, int, torch.Tensor]]:
        """Per B-scan: its index, the bands that hold it, its place there and its (class, row, column) probabilities."""
        wanted = list(range(volume.voxels.shape[2]) if bscans is None else bscans)
        for start in range(0, len(wanted), CHUNK):
            chunk = wanted[start : start + CHUNK]
            bands = self.view(volume.voxels.T[chunk], volume.spacing, self.device)
            total = bands.images.shape[1]
            own = [image[middle_rows(total, height)] for image, height in zip(bands.images, bands.heights, strict=True)]
            for index, probabilities in enumerate(self.band_probabilities(own, network)):
                yield chunk[index], bands, index, probabilities

    @torch.no_grad()
    def band_probabilities(self, bands: Sequence[torch.Tensor], network: Network) -> list[torch.Tensor]:
        """The (class, row, column) probabilities of (row, column) uint8 bands.

        Only bands of one size share a batch: padding would make a result depend on its neighbours.
        """
        by_size = defaultdict(list)
        for index, band in enumerate(bands):
            by_size[band.shape].append(index)
        results: dict[int, torch.Tensor] = {}
        for indices in by_size.values():
            images = torch.stack([bands[index] for index in indices]).to(self.device)[:, None] / 255
            with autocast(self.device, self.precision):
                logits = network(images)
            results.update(zip(indices, logits.float().contiguous().softmax(1), strict=True))
        return [results[index] for index in range(len(bands))]
