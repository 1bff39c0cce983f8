"""Finding the retina in B-scans that are already on the working grid. Tensors are (B-scan, depth, A-scan)."""

from typing import NamedTuple

import torch
from torch.nn import functional

CELL_MM = (0.016, 0.16)  # axial and lateral size of the cells that average speckle away
# Shares of the retina's brightness above the noise. The inner surface is dimmer than the pigment epithelium.
TOP_LEVEL, BOTTOM_LEVEL = 0.25, 0.45
MARGIN_MM = 0.04
NOISE_STEPS = 5  # a retina is brighter than this many times the median step between neighbouring cells


class Retina(NamedTuple):
    """Where the retina lies and how bright it is.

    Attributes:
        centre: (B-scan, A-scan), the row of a parabola that follows the retina.
        extent: (B-scan,), the rows that a band around `centre` needs in order to hold all of it.
        floor: (B-scan,), the grey level of the noise next to the retina.
        peak: (B-scan,), the typical grey level of its brightest layer; `floor` where there is only noise.
    """

    centre: torch.Tensor
    extent: torch.Tensor
    floor: torch.Tensor
    peak: torch.Tensor


def find_borders(images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Mark the borders that reach in from the top or the bottom, and all that is white. Neither was recorded."""
    # The lesser of two neighbours, so that a single hot pixel does not set the level of white.
    brightest = torch.minimum(images, images.roll(3, 2)).amax((1, 2), keepdim=True)
    span = brightest - images.amin((1, 2), keepdim=True)
    white = images >= brightest - 0.03 * span
    recorded = ~white
    for edge in (images[:, :1], images[:, -1:]):
        recorded &= (images - edge).abs_() > 1e-4 * span
    # Resampling greys the edge of a border, so a recorded pixel counts only if its neighbours are recorded too.
    inner = recorded.clone()
    inner[:, :2] = inner[:, -2:] = False
    for step in (1, 2):
        inner[:, step:] &= recorded[:, :-step]
        inner[:, :-step] &= recorded[:, step:]
    first, last = _first_and_last(inner)
    rows = torch.arange(images.shape[1], device=images.device)[:, None]
    return (rows < first[:, None]) | (rows > last[:, None]) | ~inner.any(1, keepdim=True), white


def find_retina(
    images: torch.Tensor, borders: torch.Tensor, white: torch.Tensor, pixel_mm: tuple[float, float]
) -> Retina:
    """Locate the retina in each B-scan by itself. `pixel_mm` is (axial, lateral)."""
    depth, width = images.shape[1:]
    cell = [min(n, max(1, round(c / p))) for c, p, n in zip(CELL_MM, pixel_mm, (depth, width), strict=True)]
    cells = functional.avg_pool2d(images.masked_fill(borders, torch.nan), cell, ceil_mode=True)
    cells = _without_padding(cells, functional.avg_pool2d(white.float(), cell, ceil_mode=True), images)
    rows = (torch.arange(cells.shape[1], device=images.device) + 0.5) * cell[0]
    columns = (torch.arange(cells.shape[2], device=images.device) + 0.5) * cell[1]

    floor = _quantile(cells, 0.1)
    # Averaging over some 80 um of depth fades thin membranes in the vitreous; the median drops narrow streaks.
    signal = functional.avg_pool2d((cells - floor[:, None, None]).nan_to_num(0.0), (5, 1), stride=1, padding=(2, 0))
    signal = _median_of_three(signal)
    strength = signal.amax(1)
    in_view = strength >= 0.3 * strength.quantile(0.95, dim=1, keepdim=True)
    typical = strength.masked_fill(~in_view, torch.nan).nanquantile(0.6, dim=1, keepdim=True)
    # Each column is judged by its own brightness, so that a shadow does not hide the retina; a black one has no say.
    level = strength.clamp(0.7 * typical, typical)[:, None]
    lit = strength > 0.7 * BOTTOM_LEVEL * typical
    tissue = (signal - TOP_LEVEL * level).clamp(min=0)
    top = rows[_first_and_last(tissue > 0)[0]]
    bottom = rows[_first_and_last(signal > BOTTOM_LEVEL * level)[1]]

    middle = ((tissue * rows[:, None]).sum(1) / tissue.sum(1)).nan_to_num(0.0)
    coefficients = _fit_parabola(columns / width, (middle + bottom) / 2, lit)
    curve = coefficients @ _powers(columns / width).T
    above = (top - curve).masked_fill(~lit, 0).amin(1)
    # A detachment lifts the bright layers and shadows its own base, which lies level with the bottom on either side.
    tilt = coefficients[:, 1:2] * (2 * columns / width - 1)
    level_bottom = (bottom - tilt).masked_fill(~lit, -torch.inf)
    base = torch.minimum(level_bottom.cummax(1).values, level_bottom.flip(1).cummax(1).values.flip(1)) + tilt
    below = (base - curve).amax(1).clamp(min=0)
    centre = coefficients @ _powers((torch.arange(width, device=images.device) + 0.5) / width).T
    extent = below - above + 2 * MARGIN_MM / pixel_mm[0]

    # Measured next to the retina only, the noise level does not depend on how much empty depth was recorded.
    reach = 0.1 / pixel_mm[0]
    near = (rows[:, None] > top[:, None] - reach) & (rows[:, None] < bottom[:, None] + reach)
    near_floor = _quantile(cells.masked_fill(~near, torch.nan), 0.1)
    found = typical[:, 0] > NOISE_STEPS * _quantile(cells.diff(dim=2, append=cells[..., :1]).abs(), 0.5)
    peak = (floor + typical[:, 0]).where(found, near_floor)
    return Retina(centre + ((above + below) / 2)[:, None], extent * found, near_floor, peak)


def _without_padding(cells: torch.Tensor, white_share: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    """Blank pure black, and the surroundings of white slabs: borders that more depth has moved away from the edge."""
    darkest, brightest = images.amin((1, 2), keepdim=True), images.amax((1, 2), keepdim=True)
    # A saturated layer of the retina is white too, but has tissue above or below it.
    whitish = functional.max_pool2d(white_share, (3, 3), stride=1, padding=1) > 0
    grey = ((cells - darkest) / (brightest - darkest)).masked_fill(whitish, 0).nan_to_num(0.0)
    alone = functional.max_pool2d(grey, (13, 1), stride=1, padding=(6, 0)) < 0.3
    slabs = -functional.max_pool2d(-white_share * alone, (1, 5), stride=1, padding=(0, 2)) >= 0.5
    near_slabs = functional.max_pool2d(slabs.float(), (5, 11), stride=1, padding=(2, 5)) > 0
    return cells.masked_fill(near_slabs | (cells <= darkest + 1e-4 * (brightest - darkest)), torch.nan)


def _quantile(cells: torch.Tensor, share: float) -> torch.Tensor:
    return cells.flatten(1).nanquantile(share, dim=1).nan_to_num(0.0)


def _median_of_three(cells: torch.Tensor) -> torch.Tensor:
    """The median of each cell and its two lateral neighbours."""
    if cells.shape[2] < 2:
        return cells
    padded = functional.pad(cells, (1, 1), mode="reflect")
    left, right = padded[..., :-2], padded[..., 2:]
    return cells.clamp(torch.minimum(left, right), torch.maximum(left, right))


def _first_and_last(mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The first and the last true row of each column."""
    depth = mask.shape[1]
    rank = torch.arange(1, depth + 1, dtype=torch.int16, device=mask.device)[:, None]
    first = depth - (mask * rank.flip(0)).amax(1).long()
    return first.clamp(max=depth - 1), ((mask * rank).amax(1).long() - 1).clamp(min=0)


def _powers(position: torch.Tensor) -> torch.Tensor:
    return torch.vander(2 * position - 1, 3)


def _fit_parabola(position: torch.Tensor, rows: torch.Tensor, use: torch.Tensor) -> torch.Tensor:
    """Least squares per B-scan. The ridge on slope and curvature keeps a scan with few lit columns solvable."""
    design = _powers(position) * use[..., None]
    ridge = torch.diag(rows.new_tensor([1e-3, 1e-3, 1e-9]))
    return torch.linalg.solve(design.mT @ design + ridge, design.mT @ rows[..., None])[..., 0]
