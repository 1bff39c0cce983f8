"""Grey values as a viewer shows them: bright on dark, compressed, and with neither end cut off."""

from collections.abc import Callable
from functools import partial

import numpy as np

from monai_ext.anatomy.scout import Look
from monai_ext.transforms.thumbnail import resize, stretch

Curve = Callable[[np.ndarray], np.ndarray]

CLEARLY_MORE = 2.0
"""A picture is a negative if its inverse shows this many times as much retina."""
USUAL_TONE, LINEAR_TONE = 0.55, 0.33
"""See `tone`: what viewers show, and what is too dark for any of them."""
ROOTS = (2, 4)
"""Heidelberg shows intensities as their fourth root, which is the square root of amplitudes."""


def find_curve(bscans: np.ndarray) -> tuple[Curve, str] | None:
    """The curve that puts the grey values of (B-scan, depth, A-scan) pictures right and a note, if they need one."""
    look = Look.at(bscans)
    darkest, brightest = float(bscans.min()), float(bscans.max())
    # Of linear intensities, the scout sees little but the brightest layers.
    lifted = max(look, Look.at(np.sqrt(stretch(look.thumbnails))), key=lambda seen: seen.retina.sum())
    if Look.at(-look.thumbnails).retina.sum() > CLEARLY_MORE * lifted.retina.sum():
        return partial(_to_bytes, black=brightest, white=darkest), "The retina is dark on white, and was inverted."
    if not tone(look.thumbnails, lifted) < LINEAR_TONE:
        return None
    shifted = (look.thumbnails - darkest).clip(0)
    root = min(ROOTS, key=lambda root: abs(tone(shifted ** (1 / root), lifted) - USUAL_TONE))
    note = f"The grey values are linear, and were raised to the power of 1/{root} as in a viewer."
    return partial(_to_bytes, black=darkest, white=brightest, root=root), note


def tone(thumbnails: np.ndarray, look: Look) -> float:
    """Where the retina's mean lies between the noise (0) and its brightest layer (1). NaN without a retina.

    Fluid is dark on any scale, so the A-scans with the highest values count.
    """
    retina = look.retina > 0.5
    if retina.all() or not retina.any():
        return np.nan
    signal = np.where(retina, thumbnails - np.quantile(thumbnails[~retina], 0.2), 0)
    means, peaks = signal.sum(1) / retina.sum(1).clip(1), signal.max(1)
    return float(np.quantile(means[peaks > 0] / peaks[peaks > 0], 0.75)) if peaks.max() > 0 else np.nan


def cut_off_shares(bscans: np.ndarray, look: Look) -> tuple[float, float]:
    """The shares of the retina that are pure black and pure white, in B-scans and the scout's look at them."""
    ascans = bscans[:, :, :: max(1, bscans.shape[2] // look.retina.shape[2])]
    retina = ascans[np.stack([resize(seen, ascans.shape[1:]) for seen in look.retina]) > 0.5]
    if not retina.size:
        return 0.0, 0.0
    # Lossy compression leaves neither end quite flat.
    darkest, brightest = float(retina.min()), float(retina.max())
    tolerance = 0.02 * (brightest - darkest)
    return float(np.mean(retina <= darkest + tolerance)), float(np.mean(retina >= brightest - tolerance))


def _to_bytes(bscans: np.ndarray, *, black: float, white: float, root: int = 1) -> np.ndarray:
    mapped = np.empty(bscans.shape, np.uint8)
    for bscan, target in zip(bscans, mapped, strict=True):
        shares = ((bscan.astype(np.float32) - black) / (white - black)).clip(0, 1)
        target[:] = np.rint(255 * shares ** (1 / root))
    return mapped
