"""Whether a retina can be as thick as its spacing makes it."""

import numpy as np

from monai_ext.anatomy.scout import Look
from monai_ext.errors import UserError
from monai_ext.findings import Finding
from monai_ext.volume import Volume

THIN_PART = 0.1
"""Oedema reaches 1 mm in places, so a retina is judged by this quantile of its thickness."""
USUAL_MM = (0.18, 0.42)
"""Outside this range, the thin parts need a look."""
POSSIBLE_MM = (0.11, 0.65)
USUAL_DEPTH_MM = (1.3, 3.2)
"""What devices record."""
CROPPED = 0.2
"""A picture whose retina takes more than this share of the depth may have been cropped."""
LEAST_MEASURED = 0.25
"""With less of the scan measured, the thin parts may be those that are cut off."""


def thin_parts_mm(volume: Volume, look: Look, measured: np.ndarray) -> float:
    """The thickness of the retina's thin parts, over the scout's (B-scan, column) cells that are `measured`."""
    depth = volume.voxels[volume.window].shape[1]
    return float(np.quantile(look.retina.mean(1)[measured], THIN_PART)) * depth * volume.spacing.axial


def judge_thickness(volume: Volume, look: Look, measured: np.ndarray) -> tuple[Finding, ...]:
    """A finding for an unusual thickness.

    Raises:
        UserError: if it is impossible, or unusual at a spacing that is odd in itself.
    """
    if measured.mean() < LEAST_MEASURED:
        return ()
    thin = thin_parts_mm(volume, look, measured)
    if USUAL_MM[0] <= thin <= USUAL_MM[1]:
        return ()
    lateral, axial, _ = volume.spacing
    seen = f"At an axial step of {axial:.4g} mm, the retina's thin parts are {thin:.2f} mm thick, not about 0.25 mm"
    swapped = axial > lateral and USUAL_MM[0] <= thin * lateral / axial <= USUAL_MM[1]
    depth = volume.voxels[volume.window].shape[1] * axial
    too_deep = thin > USUAL_MM[1] and depth > USUAL_DEPTH_MM[1]
    too_shallow = thin < CROPPED * depth and thin < USUAL_MM[0] and depth < USUAL_DEPTH_MM[0]
    if swapped or too_deep or too_shallow or not POSSIBLE_MM[0] <= thin <= POSSIBLE_MM[1]:
        cause = "The lateral and axial steps seem to be swapped" if swapped else "The spacing cannot be this picture's"
        raise UserError(
            f"{volume.path}: {seen[0].lower()}{seen[1:]}. {cause}: give the true spacing, with --override_header."
        )
    return (Finding("unusual thickness", f"{seen}. Unless the eye is that diseased, the spacing is wrong."),)
