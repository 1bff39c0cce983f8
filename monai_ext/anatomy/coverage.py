"""Where the whole retina can be seen, and why it cannot elsewhere."""

from enum import IntEnum

import numpy as np
from scipy import ndimage

from monai_ext.anatomy.scout import Look
from monai_ext.findings import Finding
from monai_ext.networks.scouted import Sight

THINNEST = 0.2
"""Less than this share of the scan's usual thickness is no retina."""
DEEP_SHADOW = 0.33
"""A shadow is deep if the brightest layer keeps less than this share of its usual contrast."""
LEAST_OF_BSCAN = 0.15
"""A retina in a smaller share of a B-scan is taken for noise."""
CLIPPED = 0.4
"""An A-scan is clipped from this probability."""
TURNED = 0.9
"""A B-scan lies the other way up than the rest if this share of its retina does."""
ROUTINE_GAP, ROUTINE_CENTRAL_GAP = 0.1, 0.05
"""The unmeasured shares of the field, and of its middle half, that need no look."""


class Gap(IntEnum):
    """Why an A-scan cannot be measured."""

    NONE = 0
    BLINK = 1
    SHADOW = 2
    CLIPPED = 3
    TURNED = 4


_CAUSES = {
    Gap.BLINK: ("blink", "B-scans show no retina, as in a blink"),
    Gap.SHADOW: ("shadow", "the retina is in deep shadow or out of view"),
    Gap.CLIPPED: ("clipped", "the retina is cut off or folded at the edge of the picture"),
    Gap.TURNED: ("upside down", "B-scans lie the other way up than the rest"),
}


def find_gaps(look: Look) -> np.ndarray:
    """The `Gap` of each (B-scan, column) of the scout's thumbnails."""
    thickness = look.retina.sum(1)
    gaps = np.full(thickness.shape, Gap.BLINK, np.uint8)
    present = (look.retina > 0.5).any(1)
    if not present.any():
        return gaps
    present &= thickness > THINNEST * np.median(thickness[present])
    contrast = np.where(look.retina > 0.5, look.thumbnails - look.floors[:, None, None], 0).max(1)
    # Exports scale each B-scan by itself, so only its own A-scans tell what is usual.
    lit = present & (contrast >= DEEP_SHADOW * np.quantile(contrast, 0.85, axis=1, keepdims=True))
    # A single dark column is the shadow of a vessel, which hides nothing that its neighbours do not show.
    lit = ndimage.median_filter(lit, (1, 3), mode="mirror")

    shown = lit.mean(1) >= LEAST_OF_BSCAN
    gaps[shown] = np.where(lit[shown], Gap.NONE, Gap.SHADOW)
    gaps[(gaps == Gap.NONE) & (look.sights[Sight.CLIPPED].sum(1) > CLIPPED * thickness)] = Gap.CLIPPED
    turned = shown & (look.sights[Sight.UPSIDE_DOWN].sum((1, 2)) > TURNED * thickness.sum(1))
    if turned.sum() <= shown.sum() / 2:
        gaps[turned] = Gap.TURNED
    return gaps


def gap_findings(gaps: np.ndarray) -> tuple[Finding, ...]:
    """The main causes of the gaps, unless they are too small to need a look."""
    middle = gaps[tuple(slice(size // 4, size - size // 4) for size in gaps.shape)]
    if np.mean(gaps != Gap.NONE) <= ROUTINE_GAP and np.mean(middle != Gap.NONE) <= ROUTINE_CENTRAL_GAP:
        return ()
    shares = {gap: float(np.mean(gaps == gap)) for gap in _CAUSES}
    return tuple(
        Finding(reason, f"{shares[gap]:.0%} of the scan is unmeasured: {cause}.")
        for gap, (reason, cause) in _CAUSES.items()
        if shares[gap] >= max(shares.values()) / 4
    )
