"""Judging what a scan shows before anything is segmented: put right what can be, and refuse what cannot."""

from dataclasses import replace

import numpy as np

from monai_ext.anatomy.coverage import Gap, find_gaps, gap_findings
from monai_ext.anatomy.greys import find_correction, judge_greys
from monai_ext.anatomy.lettering import find_lettering
from monai_ext.anatomy.scout import Look
from monai_ext.anatomy.thickness import judge_thickness
from monai_ext.anatomy.window import WHOLE, crop, find_window, without_flat_margins
from monai_ext.errors import UserError
from monai_ext.findings import Finding
from monai_ext.networks.scouted import Sight
from monai_ext.setting_kinds import ORIENTATIONS
from monai_ext.volume import Spacing, Volume

SAMPLED_BSCANS = 5
"""What holds for a whole scan is decided on this many."""
SMALLEST_BSCAN = 48
"""Pixels, both ways. The scout cannot judge a smaller picture."""
UNSURE, SURE = 0.25, 0.93
"""Shares of the evidence for an upside-down retina. Between them, the picture does not tell clearly."""
NARROWEST = 0.2
"""A window that takes less of the picture's width is a detail that happens to look like a retina."""
PLAIN_ROWS = 0.05
"""The share of the depth that may be plain, if the user gave the depth of the field."""


def survey(volume: Volume, orientation: str | None = None) -> Volume:
    """The scan upright and bright on dark, with its `window`, `measured` and `findings`. Its shape stays as it is.

    Read labels after this: a turn is recorded in `grid`, which labels and masks follow.

    Args:
        volume: as a reader returns it. One that has been surveyed is returned as it is.
        orientation: "upright" or "upside_down", how the file stores the retina. It overrules format and picture.

    Raises:
        UserError: if the scan shows no retina, has lost its grey values, or cannot have the spacing it claims.

    Example:
        >>> volume = survey(read_volume("scan.nii.gz"))  # doctest: +SKIP
    """
    if orientation not in (None, *ORIENTATIONS):
        raise UserError(f"There is no orientation {orientation!r}. Give {' or '.join(ORIENTATIONS)}.")
    if volume.measured is not None:
        return volume
    measured = np.zeros(volume.voxels.shape[::2], bool)
    if min(volume.voxels.shape[:2]) < SMALLEST_BSCAN:
        text = f"A B-scan of under {SMALLEST_BSCAN} pixels a side cannot be measured."
        return _marked(replace(volume, measured=measured), "too small", text)
    volume = _with_display_greys(volume)
    volume = _with_window(volume)
    volume = _upright(volume, orientation)

    look = Look.at(crop(volume.voxels.T, volume.window))
    gaps = find_gaps(look)
    ascans = len(measured[volume.window[0]])
    if ascans < NARROWEST * len(measured) or not look.shows_retina():
        raise UserError(
            f"{volume.path}: shows no retina. It may be a fundus image, another picture or noise. Give OCT B-scans."
        )
    findings = (
        *judge_greys(_sample(volume), volume.path),
        *judge_thickness(volume, look, gaps == Gap.NONE),
        *gap_findings(gaps),
    )
    volume = _without_lettering(volume, look)

    measured[volume.window[0]] = (gaps.T == Gap.NONE)[np.arange(ascans) * gaps.shape[1] // ascans]
    return replace(volume, measured=measured, findings=volume.findings + findings)


def _sample(volume: Volume) -> np.ndarray:
    """A few B-scans from all over the scan, as float32 (B-scan, depth, A-scan)."""
    count = volume.voxels.shape[2]
    chosen = np.unique((np.arange(SAMPLED_BSCANS) + 0.5) * count // SAMPLED_BSCANS).astype(int)
    return crop(volume.voxels.T, volume.window)[chosen].astype(np.float32, order="C")


def _noted(volume: Volume, note: str) -> Volume:
    return replace(volume, notes=(*volume.notes, note))


def _marked(volume: Volume, reason: str, text: str) -> Volume:
    return replace(volume, findings=(*volume.findings, Finding(reason, text)))


def _with_display_greys(volume: Volume) -> Volume:
    bscans = _sample(volume)
    found = find_correction(crop(bscans, without_flat_margins(bscans)))
    if found is None:
        return volume
    volume = replace(volume, voxels=found.curve(volume.voxels.T).T, findings=volume.findings + found.findings)
    return _noted(volume, found.note)


def _with_window(volume: Volume) -> Volume:
    bscans = _sample(volume)
    window = find_window(bscans)
    if window == WHOLE:
        if volume.from_field[1] and crop(bscans, without_flat_margins(bscans)).size < (1 - PLAIN_ROWS) * bscans.size:
            text = "The plain rows above or below were taken as part of the given field. If they are not, crop them."
            return _marked(volume, "margins", text)
        return volume
    # A field size that the user gave is that of the B-scan, not of the picture around it.
    sizes, steps, affine = volume.voxels[window].shape, list(volume.spacing[:2]), volume.grid.affine.copy()
    for axis in np.flatnonzero(volume.from_field).tolist():
        factor, direction = volume.voxels.shape[axis] / sizes[axis], affine[:, volume.grid.axes[axis]]
        if np.isclose(np.linalg.norm(direction), steps[axis]):
            direction *= factor
        steps[axis] *= factor
    spacing = Spacing(steps[0], steps[1], volume.spacing.bscan)
    volume = replace(volume, window=window, spacing=spacing, grid=replace(volume.grid, affine=affine))
    return _noted(volume, f"The B-scan takes {sizes[0]} x {sizes[1]} pixels; the rest of the picture is left out.")


def _upright(volume: Volume, stated: str | None) -> Volume:
    if stated is not None and (stated == "upside_down") != volume.grid.flipped[1]:
        volume = _turned(volume)
    evidence = _upside_down_share(_sample(volume))
    if stated is None and not volume.upright:
        if UNSURE < evidence < SURE:
            text = "The picture does not tell clearly which way is up. Look at it, and state the orientation."
            volume = _marked(volume, "orientation", text)
        if evidence > 1 - UNSURE:
            return _noted(_turned(volume), "The retina is stored upside down, and was turned upright.")
    elif evidence > SURE:
        if stated is None:
            seen = "upright" if volume.grid.flipped[1] else "upside_down"
            raise UserError(
                f"{volume.path}: the retina lies the other way up than this format stores it. "
                f"Look at it, and state the orientation (it seems to be {seen})."
            )
        text = f"The file was taken as {stated}, as stated, but its retina seems to lie the other way up."
        return _marked(volume, "orientation", text)
    return volume


def _upside_down_share(bscans: np.ndarray) -> float:
    """From 0 to 1, and 0 without a retina. The scout sees the B-scans both ways up, so that it can favour neither."""
    stored = Look.at(bscans)
    turned = Look.at(stored.thumbnails[:, ::-1])
    against = stored.area(Sight.UPSIDE_DOWN) + turned.area(Sight.RETINA) + turned.area(Sight.CLIPPED)
    return against / max(float(stored.retina.mean() + turned.retina.mean()), 1e-3)


def _turned(volume: Volume) -> Volume:
    """The scan the other way up. Where its format turned it by half a turn, all of that is undone."""
    reversed_ascans, flipped, reversed_bscans = volume.grid.flipped
    # DICOM states the direction of the A-scans by itself, whichever way is up.
    mirrored = reversed_ascans and volume.upright
    window = volume.window
    if window != WHOLE:
        (ascans, depth, _), (columns, rows) = volume.voxels.shape, window
        across = slice(ascans - columns.stop, ascans - columns.start) if mirrored else columns
        window = (across, slice(depth - rows.stop, depth - rows.start))
    return replace(
        volume,
        voxels=np.flip(volume.voxels, (0, 1) if mirrored else 1),
        grid=replace(volume.grid, flipped=(reversed_ascans != mirrored, not flipped, reversed_bscans)),
        window=window,
    )


def _without_lettering(volume: Volume, look: Look) -> Volume:
    marks = find_lettering(crop(volume.voxels.T, volume.window), look)
    if not marks:
        return volume
    bscans = volume.voxels.T.copy()
    for index, pixels in marks.items():
        crop(bscans, volume.window)[index][pixels] = look.floors[index]
    return _noted(replace(volume, voxels=bscans.T), "Lettering or a scale bar outside the retina was painted over.")
