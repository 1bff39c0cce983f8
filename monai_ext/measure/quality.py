"""Measures to sort scans by, and the reasons for a review that they give."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torch import nn

from monai_ext.engines.prediction import Prediction
from monai_ext.findings import Finding
from monai_ext.measure.measurements import Measurements, rounded
from monai_ext.measure.novelty import novelty
from monai_ext.measure.wet import is_fluid
from monai_ext.transforms.view import FLOOR, PEAK, RetinaView, middle_rows
from monai_ext.volume import Volume

QUALITY_COLUMNS = ("signal", "unmeasured_share", "edge_fluid_share", "doubt", "novelty")

SAMPLED_BSCANS = 8
RETINA_MM = 0.3
"""The middle of a band, which the retina fills."""
EDGE_MM = 0.15
FULL_RASTER_MM = 4.0
"""A narrower raster is not meant to hold all of a lesion, so its first and last B-scans are no edge."""

LOW_SIGNAL_DB = 18.0
MUCH_AT_EDGE = 0.25
MUCH_DOUBT = 0.35
VERY_NOVEL = 0.6


def judge(prediction: Prediction, network: nn.Module, view: RetinaView) -> Prediction:
    """A measured prediction with all of `QUALITY_COLUMNS`, and with a finding for each that is out of bounds.

    Args:
        network: the model's, with its batch norm not folded.
        view: the model's.
    """
    volume, measurements = prediction.volume, prediction.measurements
    bands = _sampled_bands(volume, view)
    quality = {
        "signal": None if bands is None else signal_db(bands, view),
        "unmeasured_share": 1 - float(measurements.measured[:, volume.window[0]].mean()),
        "edge_fluid_share": edge_fluid_share(prediction.mask, measurements),
        "doubt": prediction.quality.get("doubt"),
        "novelty": None if bands is None else novelty(network, bands[:, None]),
    }
    findings = _findings(quality, wet=measurements.of_scan().get("wet") == "yes", corrected=prediction.corrected)
    figures = {column: rounded(value, 3) for column, value in quality.items()}
    return replace(prediction, quality={**prediction.quality, **figures}, findings=(*prediction.findings, *findings))


def signal_db(bands: torch.Tensor, view: RetinaView) -> float:
    """The contrast of the retina's brightest layer over the noise in it, in the poorer of (N, row, column) bands.

    The noise is taken from the steps between neighbouring A-scans, whose median is 0.954 standard deviations.
    """
    retina = bands[:, middle_rows(bands.shape[1], min(bands.shape[1], round(RETINA_MM / view.pixel_mm[0])))]
    steps = retina.diff(dim=2).abs().flatten(1).numpy()
    noise = max(float(np.quantile(np.median(steps, axis=1), 0.75)) / 0.954, 1 / 255)
    return float(20 * np.log10((PEAK - FLOOR) / noise))


def edge_fluid_share(mask: np.ndarray, measurements: Measurements) -> float | None:
    """The share of the fluid that lies next to what was not seen. None without a class of fluid."""
    volume, heights = measurements.volume, measurements.heights
    classes = [index for index, name in enumerate(measurements.class_names) if is_fluid(name)]
    if not classes:
        return None
    fluid = heights[classes].sum(0)
    if not fluid.any():
        return 0.0
    reach = max(1, round(EDGE_MM / volume.spacing.lateral))
    inner = ndimage.minimum_filter1d(measurements.measured, 2 * reach + 1, axis=1, mode="constant")
    widths = volume.bscan_widths
    if widths is not None and widths.sum() >= FULL_RASTER_MM:
        ends = widths.cumsum() - widths / 2
        inner[(ends < EDGE_MM) | (ends > widths.sum() - EDGE_MM)] = False
    # Fluid in the first or last rows of the picture goes on beyond them.
    depths = mask[:, volume.window[1]]
    inner &= ~np.isin(depths[:, [0, 1, -2, -1]], np.add(classes, 1)).any(1).T
    return float(fluid[~inner].sum() / fluid.sum())


def _sampled_bands(volume: Volume, view: RetinaView) -> torch.Tensor | None:
    """Bands from 0 to 1 of a few B-scans that show a retina, all at the view's least height."""
    count = volume.voxels.shape[2]
    seen = np.arange(count) if volume.measured is None else np.flatnonzero(volume.measured.any(0))
    if not seen.size:
        return None
    chosen = seen[np.unique((np.arange(SAMPLED_BSCANS) + 0.5) * len(seen) // SAMPLED_BSCANS).astype(int)]
    bands = view(volume.voxels[volume.window].T[chosen], volume.spacing)
    return bands.images[:, middle_rows(bands.images.shape[1], view.height)] / 255


def _findings(quality: dict[str, float | None], *, wet: bool, corrected: bool) -> list[Finding]:
    """What is unmeasured has its findings from the survey. Of a corrected mask, the model's troubles are past."""
    findings = []
    signal, at_edge, doubt, novel = (quality[name] for name in ("signal", "edge_fluid_share", "doubt", "novelty"))
    if signal is not None and signal < LOW_SIGNAL_DB:
        findings.append(Finding("low signal", f"The signal is only {signal:.0f} dB, so noise may hide or mimic fluid."))
    if at_edge is not None and wet and at_edge > MUCH_AT_EDGE:
        text = f"{at_edge:.0%} of the fluid lies at the edge of what was seen. It may go on beyond, or be an artefact."
        findings.append(Finding("fluid at edge", text))
    if doubt is not None and not corrected and doubt > MUCH_DOUBT:
        findings.append(Finding("doubtful", f"The model expects a Dice of only {1 - doubt:.2f}. Look at its mask."))
    if novel is not None and not corrected and novel > VERY_NOVEL:
        text = "The scan looks unlike those that the model was trained on. Look at its mask."
        findings.append(Finding("unfamiliar", text))
    return findings
