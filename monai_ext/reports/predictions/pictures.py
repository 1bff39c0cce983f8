"""The B-scans and en-face maps of one scan, as JSON for the page's scripts. It holds none of the user's text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from monai_ext.engines.prediction import Prediction
from monai_ext.measure.en_face import EnFace
from monai_ext.measure.measurements import Measurements
from monai_ext.reports.pages.viewer import Painter, Picture, packed, runs
from monai_ext.volume import UM_PER_MM

_UNKNOWN = -32768
"""In a packed map."""
_PROJECTION_STEP = 8
"""The mean intensity is over every so many rows."""


def draw_scan(prediction: Prediction) -> dict[str, Any]:
    """Every B-scan of a measured prediction, and its maps if it is a raster."""
    painter, measured = Painter(prediction.volume), prediction.measurements
    return {
        "bscans": [_draw_bscan(prediction, painter, index) for index in range(prediction.mask.shape[2])],
        "maps": _draw_maps(measured, measured.en_face) if measured.en_face else None,
    }


def map_grid(x_edges: np.ndarray, y: np.ndarray, y_edges: np.ndarray) -> dict[str, Any]:
    """Where the columns and rows of a map lie, in mm from the centre of the ETDRS grid. Columns are equally wide."""
    places = {"x_edges": x_edges[[0, -1]], "y": y, "y_edges": y_edges}
    return {name: values.round(4).tolist() for name, values in places.items()}


def packed_map(values: np.ndarray) -> str:
    """A (B-scan, column) map as whole numbers. It may hold NaN."""
    return packed(np.nan_to_num(values.round(), nan=_UNKNOWN), "<i2")


def packed_heights(heights_um: Sequence[np.ndarray] | np.ndarray) -> list[str | None]:
    """A map for each class, or None where it would show nothing."""
    return [packed_map(heights) if np.nan_to_num(heights).any() else None for heights in heights_um]


def _draw_bscan(prediction: Prediction, painter: Painter, index: int) -> Picture:
    picture = painter.picture(index) | {
        "index": index,
        "areas": prediction.measurements.areas[:, index].round(6).tolist(),
    }
    if any(prediction.measurements.areas[:, index]):
        picture["mask"] = runs(prediction.mask[:, :, index])
    seen = prediction.measurements.measured[index]
    if not seen[prediction.volume.window[0]].all():
        picture["measured"] = runs(seen)
    if surfaces := prediction.surfaces:
        depths = {"ilm": surfaces.ilm, "bruch": surfaces.bruch}
        picture["surfaces"] = {name: packed(surface[:, index], "<f4") for name, surface in depths.items()}
    return picture


def _draw_maps(measured: Measurements, en_face: EnFace) -> dict[str, Any]:
    """The mean intensity, the retina's thickness and each class's height, within the volume's window."""
    volume = measured.volume
    columns = volume.window[0]
    first, stop, _ = columns.indices(volume.voxels.shape[0])
    seen = measured.measured[:, columns]
    intensity = np.nan_to_num(volume.voxels[volume.window].T[:, ::_PROJECTION_STEP].mean(axis=1, dtype=np.float32))
    # The white borders of registered scans would otherwise take the whole grey scale.
    low, high = np.percentile(intensity, (2, 95))
    thickness = measured.thickness
    return map_grid(en_face.x_edges[first : stop + 1], en_face.y, en_face.y_edges) | {
        "ascans": [first, stop],
        "intensity": packed_map(255 * ((intensity - low) / (high - low or 1)).clip(0, 1)),
        "thickness": None if thickness is None else packed_map(thickness[:, columns] * UM_PER_MM),
        "heights": packed_heights(np.where(seen, measured.heights[..., columns] * UM_PER_MM, np.nan)),
        "unmeasured": None if seen.all() else packed_map(np.where(seen, 0, np.nan)),
    }
