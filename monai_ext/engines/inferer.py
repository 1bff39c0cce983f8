"""Segmenting whole scans through the same view as in training."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from monai.inferers import Inferer

from monai_ext.anatomy.surfaces import Surfaces, clear_outside, find_surfaces
from monai_ext.classes import LESIONS, OUTSIDE, Classes, match_names
from monai_ext.engines.doubt import count_pixels, expected_dice_loss
from monai_ext.engines.hardware import autocast
from monai_ext.engines.prediction import Prediction
from monai_ext.errors import UserError
from monai_ext.findings import Finding
from monai_ext.transforms.view import CHUNK, Bands, RetinaView
from monai_ext.volume import Volume

Network = Callable[..., torch.Tensor]


class Anatomy(NamedTuple):
    """A network whose last outputs are `OUTSIDE`, with its view. It finds the surfaces for a model that cannot."""

    view: RetinaView
    network: Network
    outputs: Sequence[str] = ()


class RetinaInferer(Inferer):
    """Turns a `Volume` into a `Prediction` on its own grid, a few B-scans at a time.

    A pixel gets the most probable class, where the background has the sum of all outputs that are no class. Nothing
    outside the volume's window, above the inner limiting membrane or below Bruch's membrane is a lesion.

    Args:
        classes: what the network's first outputs stand for.
        outputs: the names of all its outputs, if it has further ones.
        anatomy: for a network whose `outputs` do not end in `OUTSIDE`.
    """

    def __init__(
        self,
        *,
        view: RetinaView,
        classes: Classes = LESIONS,
        outputs: Sequence[str] = (),
        anatomy: Anatomy | None = None,
        device: torch.device | str = "cpu",
        precision: str = "auto",
    ) -> None:
        self.view, self.classes, self.anatomy = view, classes, anatomy
        self.outputs = tuple(outputs or classes.names)
        self.device = torch.device(device)
        self.precision = precision

    def __call__(  # type: ignore[override]
        self, inputs: Volume, network: Network, bscans: Sequence[int] | None = None
    ) -> Prediction:
        """Segment the B-scans with these indices, or all.

        Raises:
            UserError: if all B-scans are asked for and none shows a retina.
        """
        volume = inputs
        ascans, depth, count = volume.voxels.shape
        columns, rows = volume.window
        mask = np.zeros((count, depth, ascans), np.uint8)
        depths = np.full((2, count, ascans), np.nan, np.float32)
        pixels = np.zeros((count, 2))
        blank = np.zeros(count, bool)

        wanted = list(range(count) if bscans is None else bscans)
        for start in range(0, len(wanted), CHUNK):
            chunk = wanted[start : start + CHUNK]
            bands = self.bands(volume, chunk)
            outputs = self.band_probabilities(bands.own_images(), network)
            surfaces = self._surfaces(volume, chunk, bands, outputs)
            depths[:, chunk, columns] = surfaces + rows.indices(depth)[0]
            blank[chunk] = np.logical_not(bands.found)
            for index in np.flatnonzero(bands.found).tolist():
                probabilities, plane = self._of_classes(outputs[index]), mask[chunk[index], rows, columns]
                bands.restore(index, probabilities, plane)
                clear_outside(plane, *surfaces[:, index])
                pixels[chunk[index]] = count_pixels(probabilities)
        if blank.all() and bscans is None:
            raise UserError(f"{volume.path}: no retina was found in any B-scan. Check the scan and its spacing.")

        volume = _without(volume, blank)
        if volume.measured is not None:
            depths[:, ~volume.measured.T] = np.nan
        wrong_mm2, right_mm2 = pixels.T * np.prod(self.view.pixel_mm)
        return Prediction(
            volume=volume,
            classes=self.classes,
            mask=mask.T,
            surfaces=Surfaces(ilm=depths[0].T, bruch=depths[1].T),
            doubt=expected_dice_loss(wrong_mm2, right_mm2),
            doubtful_mm2=wrong_mm2,
            probabilities=partial(self.bscan_probabilities, volume, network),
            bscans=None if bscans is None else tuple(wanted),
            findings=volume.findings,
            quality={"doubt": float(expected_dice_loss(wrong_mm2.sum(), right_mm2.sum()))},
        )

    def bscan_probabilities(self, volume: Volume, network: Network, bscan: int) -> np.ndarray:
        """The network's (class, A-scan, depth) probabilities of one B-scan. Beyond its band, all is background."""
        ascans, depth, _ = volume.voxels.shape
        columns, rows = volume.window
        bands = self.bands(volume, [bscan])
        probabilities = np.zeros((len(self.classes), depth, ascans), np.float32)
        if bands.found[0]:
            [outputs] = self.band_probabilities(bands.own_images(), network)
            probabilities[1:, rows, columns] = bands.restore_maps(0, outputs[1 : len(self.classes)])
        probabilities[0] = (1 - probabilities.sum(0)).clip(min=0)
        return probabilities.transpose(0, 2, 1)

    @torch.no_grad()
    def band_probabilities(self, bands: Sequence[torch.Tensor], network: Network) -> list[torch.Tensor]:
        """The (output, row, column) probabilities of (row, column) uint8 bands.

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

    def bands(self, volume: Volume, bscans: Sequence[int] | None = None, view: RetinaView | None = None) -> Bands:
        """These B-scans, or all, as the network sees them: only what lies in the volume's window."""
        pictures = volume.voxels[volume.window].T
        return (view or self.view)(pictures if bscans is None else pictures[list(bscans)], volume.spacing, self.device)

    def _of_classes(self, outputs: torch.Tensor) -> torch.Tensor:
        """The probabilities of the classes, with those of all further outputs added to the background's."""
        if len(outputs) != len(self.outputs):
            raise UserError(
                f"The network has {len(outputs)} outputs, not the {len(self.outputs)} of {', '.join(self.outputs)}. "
                "Give it as many out_channels."
            )
        count = len(self.classes)
        return torch.cat([outputs[:1] + outputs[count:].sum(0), outputs[1:count]])

    def _surfaces(
        self, volume: Volume, bscans: Sequence[int], bands: Bands, outputs: Sequence[torch.Tensor]
    ) -> np.ndarray:
        """The depths of both surfaces within the window, as (surface, B-scan, A-scan); NaN without a retina."""
        depths = np.full((2, len(bscans), bands.native[1]), np.nan, np.float32)
        names: Sequence[str] = self.outputs
        if names[-2:] != OUTSIDE:
            if self.anatomy is None:
                return depths
            names = self.anatomy.outputs
            if self.anatomy.view != self.view:
                bands = self.bands(volume, bscans, self.anatomy.view)
            outputs = self.band_probabilities(bands.own_images(), self.anatomy.network)
        fluids = [output for output in match_names(("IRF", "SRF"), names) if output is not None]
        for index in np.flatnonzero(bands.found).tolist():
            vitreous, choroid = outputs[index][-2:]
            rows = find_surfaces(vitreous, choroid, outputs[index][fluids].sum(0))
            depths[:, index] = bands.restore_rows(index, torch.stack(rows))
        return depths


def _without(volume: Volume, blank: np.ndarray) -> Volume:
    """The network never saw a B-scan whose band is `blank`, so that one is unmeasured rather than dry."""
    measured = np.ones(volume.voxels.shape[::2], bool) if volume.measured is None else volume.measured
    # The survey has given its own reason for any that it left unmeasured.
    count = np.count_nonzero(blank & measured.any(axis=0))
    if not count:
        return volume
    finding = Finding("blank B-scans", f"In {count} of its B-scans no retina stands out from the noise: unmeasured.")
    return replace(volume, measured=measured & ~blank, findings=(*volume.findings, finding))
