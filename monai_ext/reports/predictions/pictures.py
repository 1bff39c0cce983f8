"""The B-scans and en-face maps of one scan, as JSON for the page's scripts. It holds none of the user's text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from monai_ext.engines.prediction import Prediction
from monai_ext.measure.en_face import EnFace
from monai_ext.reports.pages.viewer import Painter, Picture, packed, runs
from monai_ext.volume import UM_PER_MM

_UNKNOWN = -32768
"""In a packed map."""
_SHADOW_LAYER_MM = np.linspace(0, 0.1, 12)
"""The heights above Bruch's membrane at which the intensity is sampled. Vessels cast their clearest shadows there."""
_PROJECTION_STEP = 8
"""Without surfaces, the intensity is the mean of every so many rows."""


def draw_scan(prediction: Prediction) -> dict[str, Any]:
    """Every B-scan of a measured prediction, and its maps if it is a raster."""
    painter, measured = Painter(prediction.volume), prediction.measurements
    return {
        "bscans": [_draw_bscan(prediction, painter, index) for index in range(prediction.mask.shape[2])],
        "maps": _draw_maps(prediction, measured.en_face) if measured.en_face else None,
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
    areas = [figures["areas_mm2"][index] for figures in prediction.measurements.of_classes()]
    picture = painter.picture(index) | {"index": index, "areas": areas}
    if any(prediction.measurements.areas[:, index]):
        picture["mask"] = runs(prediction.mask[:, :, index])
    seen = prediction.measurements.measured[index]
    if not seen[prediction.volume.window[0]].all():
        picture["measured"] = runs(seen)
    if surfaces := prediction.surfaces:
        depths = {"ilm": surfaces.ilm, "bruch": surfaces.bruch}
        picture["surfaces"] = {name: packed(surface[:, index], "<f4") for name, surface in depths.items()}
    return picture


def _draw_maps(prediction: Prediction, en_face: EnFace) -> dict[str, Any]:
    """The intensity, the retina's thickness and each class's height, within the volume's window."""
    volume, measured = prediction.volume, prediction.measurements
    columns = volume.window[0]
    first, stop, _ = columns.indices(volume.voxels.shape[0])
    seen = measured.measured[:, columns]
    thickness = measured.thickness
    return map_grid(en_face.x_edges[first : stop + 1], en_face.y, en_face.y_edges) | {
        "ascans": [first, stop],
        "intensity": packed_map(_intensity(prediction, seen)),
        "thickness": None if thickness is None else packed_map(thickness[:, columns] * UM_PER_MM),
        "heights": packed_heights(np.where(seen, measured.heights[..., columns] * UM_PER_MM, np.nan)),
        "unmeasured": None if seen.all() else packed_map(np.where(seen, 0, np.nan)),
    }


def _intensity(prediction: Prediction, seen: np.ndarray) -> np.ndarray:
    """(B-scan, A-scan of the window), from 0 to 255, and NaN where not `seen`. It stands in for a fundus picture."""
    volume = prediction.volume
    if prediction.surfaces is None:
        samples = volume.voxels[volume.window][:, ::_PROJECTION_STEP]
    else:
        voxels, bruch = volume.voxels[volume.window[0]], prediction.surfaces.bruch[volume.window[0]]
        rows = np.nan_to_num(bruch)[:, None] - _SHADOW_LAYER_MM[:, None] / volume.spacing.axial
        samples = np.take_along_axis(voxels, rows.astype(int).clip(0, voxels.shape[1] - 1), axis=1)
    intensity = np.nan_to_num(samples.mean(axis=1, dtype=np.float32).T)
    # B-scans differ in brightness, which would stripe the map.
    intensity -= np.median(intensity, axis=1, keepdims=True)
    low, high = np.percentile(intensity[seen], (1, 99)) if seen.any() else (0, 1)
    return np.where(seen, 255 * ((intensity - low) / (high - low or 1)).clip(0, 1), np.nan)
