"""Whether a retina can be as thick as its spacing makes it."""

import numpy as np

from monai_ext.anatomy.scout import Look
from monai_ext.errors import UserError
from monai_ext.findings import Finding
from monai_ext.volume import Volume

THIN_PART = 0.1
"""Oedema reaches 1 mm in places, so a retina is judged by this quantile of its thickness."""
USUAL_MM = (0.17, 0.42)
"""Outside this range, the thin parts need a look."""
POSSIBLE_MM = (0.06, 0.65)
"""Under blood or dense oedema, the scout sees only the upper 0.1 mm."""
USUAL_DEPTH_MM = (1.3, 3.2)
"""What devices record."""
THIN_MEDIAN_MM = 0.19
CROPPED = 0.2
"""A picture whose retina takes more than this share of the depth may have been cropped."""
LEAST_MEASURED = 0.25
"""With less of the scan measured, the thin parts may be those that are cut off."""


def judge_thickness(volume: Volume, look: Look, measured: np.ndarray) -> tuple[Finding, ...]:
    """A finding for an unusual thickness, over the scout's (B-scan, column) cells that are `measured`.

    Raises:
        UserError: if it is impossible, or unusual at a spacing that is odd in itself.
    """
    if measured.mean() < LEAST_MEASURED:
        return ()
    lateral, axial, _ = volume.spacing
    depth = volume.voxels[volume.window].shape[1] * axial
    thin, median = depth * np.quantile(look.retina.mean(1)[measured], [THIN_PART, 0.5])
    if USUAL_MM[0] <= thin <= USUAL_MM[1]:
        return ()
    seen = f"At an axial step of {axial:.4g} mm, the retina's thin parts are {thin:.2f} mm thick, not about 0.25 mm"
    swapped = axial > lateral and USUAL_MM[0] <= thin * lateral / axial <= USUAL_MM[1]
    too_deep = thin > USUAL_MM[1] and depth > USUAL_DEPTH_MM[1]
    too_shallow = median < min(CROPPED * depth, THIN_MEDIAN_MM) and depth < USUAL_DEPTH_MM[0]
    if swapped or too_deep or too_shallow or not POSSIBLE_MM[0] <= thin <= POSSIBLE_MM[1]:
        cause = "its lateral and axial steps seem to be swapped" if swapped else "its spacing cannot be right"
        raise UserError(
            f"{volume.path}: {cause}. {seen}. Give the true spacing, with --override_header if the file states one."
        )
    return (Finding("unusual thickness", f"{seen}. Unless the eye is that diseased, the spacing is wrong."),)
