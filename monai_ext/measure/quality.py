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
SMALL_STEP = 0.79
"""The mean of the smaller four fifths of the steps in white noise, in standard deviations."""
EDGE_MM = 0.15
FULL_RASTER_MM = 4.0
"""A narrower raster is not meant to hold all of a lesion, so its first and last B-scans are no edge."""

USUAL_SIGNAL_DB, MEASURABLE_DB = (19.0, 34.0), (17.5, 37.0)
"""Only smoothing takes a scan over the upper ends."""
SIGNAL_VIEW = RetinaView(pixel_mm=(0.008, 0.02), height=128)
"""The view in which those limits were set. It stands in for a plain one, which neither finds nor scales the retina."""
MUCH_AT_EDGE = 0.25
MUCH_DOUBT, DOUBTFUL_MM2 = 0.4, 0.015
"""Doubt needs a look only if it concerns this area in some B-scan, and not a speck."""
VERY_NOVEL = 0.35


def judge_picture(prediction: Prediction, network: nn.Module, view: RetinaView) -> Prediction:
    """Add `signal` and `novelty`, with their findings. It goes before measuring: noise or blur can void a scan.

    Args:
        network: the model's, with its batch norm not folded.
        view: the model's.
    """
    volume = prediction.volume
    bands = _sampled_bands(volume, view)
    if bands is None:
        return _with(prediction, [], signal=None, novelty=None)
    novel = novelty(network, bands[:, None])
    if view.plain:
        view = SIGNAL_VIEW
        bands = _sampled_bands(volume, view)
        assert bands is not None
    signal = signal_db(bands, view)
    findings = []
    if signal < USUAL_SIGNAL_DB[0]:
        findings.append(Finding("low signal", f"The signal is only {signal:.0f} dB, so noise may hide or mimic fluid."))
    if not MEASURABLE_DB[0] <= signal <= MEASURABLE_DB[1] and not prediction.corrected:
        prediction = replace(prediction, volume=replace(volume, measured=np.zeros(volume.voxels.shape[::2], bool)))
    if signal > USUAL_SIGNAL_DB[1]:
        findings.append(Finding("blurred", "It has hardly any grain. If it was smoothed, small cysts are lost."))
    if novel is not None and novel > VERY_NOVEL and not prediction.corrected:
        findings.append(Finding("unfamiliar", "It looks unlike the model's training scans. Look at its mask."))
    return _with(prediction, findings, signal=signal, novelty=novel)


def judge_mask(prediction: Prediction) -> Prediction:
    """Add the other `QUALITY_COLUMNS` to a measured prediction. What is unmeasured has its findings from the survey."""
    measurements, doubt = prediction.measurements, prediction.quality.get("doubt")
    at_edge = edge_fluid_share(prediction.mask, measurements)
    findings = []
    if at_edge is not None and at_edge > MUCH_AT_EDGE and measurements.of_scan().get("wet") == "yes":
        text = f"{at_edge:.0%} of the fluid lies at the edge of what was seen. It may go on beyond, or be an artefact."
        findings.append(Finding("fluid at edge", text))
    matters = prediction.doubtful_mm2 is not None and prediction.doubtful_mm2.max() > DOUBTFUL_MM2
    if doubt is not None and doubt > MUCH_DOUBT and matters and not prediction.corrected:
        findings.append(Finding("doubtful", f"The model expects a Dice of only {1 - doubt:.2f}. Look at its mask."))
    unmeasured = 1 - float(measurements.measured[:, prediction.volume.window[0]].mean())
    return _with(prediction, findings, unmeasured_share=unmeasured, edge_fluid_share=at_edge, doubt=doubt)


def signal_db(bands: torch.Tensor, view: RetinaView) -> float:
    """The contrast of the retina's brightest layer over the noise in it, in the poorer of (N, row, column) bands.

    The noise is taken from the steps between neighbouring A-scans, without the largest fifth, which are edges.
    """
    retina = bands[:, middle_rows(bands.shape[1], min(bands.shape[1], round(RETINA_MM / view.pixel_mm[0])))]
    steps = np.sort(retina.diff(dim=2).abs().flatten(1).numpy())
    noises = steps[:, : 4 * steps.shape[1] // 5].mean(1) / SMALL_STEP
    noise = max(float(np.quantile(noises, 0.75)), 1 / 255)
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


def _with(prediction: Prediction, findings: list[Finding], **measures: float | None) -> Prediction:
    quality = {**prediction.quality, **{column: rounded(value, 3) for column, value in measures.items()}}
    return replace(prediction, quality=quality, findings=(*prediction.findings, *findings))
