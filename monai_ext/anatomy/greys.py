"""Grey values as a viewer shows them: bright on dark, compressed, and with neither end cut off."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monai_ext.anatomy.scout import Look
from monai_ext.errors import UserError
from monai_ext.findings import Finding
from monai_ext.transforms.thumbnail import resize, stretch

CLEARLY_MORE = 2.0
"""A picture is a negative if its inverse shows this many times as much retina."""
USUAL_TONE, DARK_TONE, LINEAR_TONE = 0.53, 0.385, 0.31
"""See `tone`: what viewers show, what needs a look, and what is too dark for any viewer."""
BLACK, MANY_LEVELS = 0.02, 20
"""A share of the range that looks black, and more grey levels than a picture for the eye has in it."""
HARD_CONTRAST, LOST_CONTRAST = 0.12, 0.25
"""The shares of the retina that are pure black or white in a scan that needs a look, and in one that is refused."""
ROOTS = (2, 4)
"""Heidelberg shows intensities as their fourth root, which is the square root of amplitudes."""
HARD_ON_BLACK = 0.05
"""The share that needs a look where the noise is cut off too, for then the dark tissue that is left is darker."""


class Correction(NamedTuple):
    """A curve for (B-scan, depth, A-scan) grey values, a note on it, and what it leaves wrong."""

    curve: Callable[[np.ndarray], np.ndarray]
    note: str
    findings: tuple[Finding, ...] = ()


def find_correction(bscans: np.ndarray) -> Correction | None:
    """What puts the grey values of (B-scan, depth, A-scan) pictures right, if they need it."""
    look = Look.at(bscans)
    darkest, brightest = float(bscans.min()), float(bscans.max())
    # Of linear intensities, the scout sees little but the brightest layers.
    lifted = max(look, Look.at(np.sqrt(stretch(look.thumbnails))), key=lambda seen: seen.retina.sum())
    if Look.at(-look.thumbnails).retina.sum() > CLEARLY_MORE * lifted.retina.sum():
        invert = partial(_to_bytes, black=brightest, white=darkest)
        return Correction(invert, "The retina is dark on white, and was inverted.")
    is_fine = _has_hidden_noise(bscans)
    if not tone(look.thumbnails, lifted) < (USUAL_TONE if is_fine else LINEAR_TONE):
        return None
    shifted = (look.thumbnails - darkest).clip(0)
    root = min(ROOTS, key=lambda root: abs(tone(shifted ** (1 / root), lifted) - USUAL_TONE))
    note = f"The grey values are linear, and were raised to the power of 1/{root} as in a viewer."
    coarse = Finding("dark retina", "The picture was brightened, but has few dark grey levels, which distorts fluid.")
    return Correction(partial(_to_bytes, black=darkest, white=brightest, root=root), note, () if is_fine else (coarse,))


def judge_greys(bscans: np.ndarray, path: Path) -> tuple[Finding, ...]:
    """A finding for grey values that distort fluid and that no curve has put right.

    Raises:
        UserError: if too much of the retina is cut off at black or white.
    """
    look = Look.at(bscans)
    share = cut_off_share(bscans, look)
    if share > LOST_CONTRAST:
        raise UserError(
            f"{path}: has lost its grey values. {share:.0%} of the retina is pure black or white, so fluid cannot be "
            "told from tissue. Export it again with the device's default contrast."
        )
    darkest, peak = bscans.min(), np.quantile(look.thumbnails, 0.97)
    has_black_noise = np.median(look.floors) - darkest < BLACK * (peak - darkest)
    if share > (HARD_ON_BLACK if has_black_noise else HARD_CONTRAST):
        return (Finding("hard contrast", f"{share:.0%} of the retina is pure black or white, which distorts fluid."),)
    if tone(look.thumbnails, look) < DARK_TONE:
        return (Finding("dark retina", "The retina is much darker than its brightest layer, which distorts fluid."),)
    return ()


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


def cut_off_share(bscans: np.ndarray, look: Look) -> float:
    """The share of the retina that is pure black or pure white, in B-scans and the scout's look at them."""
    ascans = bscans[:, :, :: max(1, bscans.shape[2] // look.retina.shape[2])]
    retina = ascans[np.stack([resize(seen, ascans.shape[1:]) for seen in look.retina]) > 0.5]
    if not retina.size:
        return 0.0
    # Lossy compression leaves neither end quite flat.
    darkest, brightest = np.quantile(retina, [0.005, 0.995])
    tolerance = 0.02 * (brightest - darkest)
    return float(np.mean((retina <= darkest + tolerance) | (retina >= brightest - tolerance)))


def _has_hidden_noise(bscans: np.ndarray) -> bool:
    """Whether much of the picture looks black and yet is finely graded, as the noise of linear values is."""
    values = bscans[:, ::4, ::4] - bscans.min()
    black = values[(values > 0) & (values < BLACK * np.quantile(values, 0.97))]
    return black.size > values.size / 3 and len(np.unique(black)) > MANY_LEVELS


def _to_bytes(bscans: np.ndarray, *, black: float, white: float, root: int = 1) -> np.ndarray:
    mapped = np.empty(bscans.shape, np.uint8)
    for bscan, target in zip(bscans, mapped, strict=True):
        shares = ((bscan.astype(np.float32) - black) / (white - black)).clip(0, 1)
        target[:] = np.rint(255 * shares ** (1 / root))
    return mapped
