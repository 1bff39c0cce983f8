"""The pictures of one scan for the prediction report, within a budget of bytes."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image

from monai_ext.measure.en_face import EnFace
from monai_ext.measure.measurements import Measurements
from monai_ext.reports.pictures import class_colour, data_uri, grey_picture, true_size

# Blue to yellow with steadily rising lightness, which every kind of colour vision reads alike.
THICKNESS_COLOURS = ((38, 70, 150), (60, 140, 190), (170, 200, 170), (255, 235, 70))

_PAGE_BYTES = 50_000_000
_SCAN_BYTES = 3_000_000
_BSCAN_WIDTHS = (768, 640, 512, 384)
_MAP_SIDE = 192
_MAP_LEVELS = 32


def scan_budget(scan_count: int) -> int:
    """The bytes that each scan's pictures may take on a page of `scan_count` scans."""
    return min(_SCAN_BYTES, _PAGE_BYTES // max(scan_count, 1))


def draw_scan(measured: Measurements, mask: np.ndarray, budget: int) -> dict[str, Any]:
    """What the page's script shows of a scan, as JSON. B-scans are listed with the most telling first."""
    volume = measured.volume
    maps = _draw_maps(measured, measured.en_face) if measured.en_face else None
    palette = [level for index in range(len(measured.areas) + 1) for level in class_colour(index)]

    def draw_bscan(index: int, width: int) -> dict[str, Any]:
        size, labels = true_size(mask.shape, volume.spacing, width), None
        if measured.areas[:, index].any():
            labels = _paletted(Image.fromarray(mask[:, :, index].T).resize(size, Image.Resampling.NEAREST), palette)
        grey = data_uri(grey_picture(volume.voxels[:, :, index], size), quality=65)
        return {"index": index, "grey": grey, "labels": labels}

    # Resolution gives way before B-scans are left out. The margin is for the maps and for noisier B-scans.
    order = list(_by_interest(measured))
    fitting = (width for width in _BSCAN_WIDTHS if len(str(draw_bscan(order[0], width))) * len(order) < 0.8 * budget)
    width = next(fitting, _BSCAN_WIDTHS[-1])
    return within_budget({"maps": maps, "pictures": (draw_bscan(index, width) for index in order)}, budget)


def within_budget(drawn: dict[str, Any], budget: int) -> dict[str, Any]:
    """Keep the maps, the first B-scan, and as many more as fit."""
    kept: list[dict[str, Any]] = []
    budget -= len(str(drawn["maps"]))
    for bscan in drawn["pictures"]:
        budget -= len(str(bscan))
        if kept and budget < 0:
            break
        kept.append(bscan)
    return drawn | {"pictures": kept}


def _by_interest(measured: Measurements) -> Iterator[int]:
    """Every B-scan once: the fullest of each class, the central one, then always the farthest from those so far."""
    count = measured.areas.shape[1]
    fullest = [areas.argmax() for areas in sorted(measured.areas, key=np.max, reverse=True) if areas.any()]
    central = np.abs(measured.en_face.y).argmin() if measured.en_face else count // 2
    first = iter(dict.fromkeys([*fullest, central]))
    distance = np.full(count, count)
    for _ in range(count):
        index = int(next(first, distance.argmax()))
        distance = np.minimum(distance, np.abs(np.arange(count) - index))
        yield index


def _draw_maps(measured: Measurements, en_face: EnFace) -> dict[str, Any]:
    """The mean intensity and each class's thickness, en face. All classes of a scan share one colour scale."""
    cells = np.ix_(_even_samples(en_face.y_edges), _even_samples(en_face.x_edges))
    projection = measured.volume.voxels.T[:, ::8].mean(axis=1, dtype=np.float32)[cells]
    # The white borders of registered scans would otherwise take the whole grey scale.
    projection = projection.clip(*np.percentile(projection, (2, 95)))
    top_um = 50 * max(1, math.ceil(measured.heights.max() * 1000 / 50))
    levels = (np.ceil(heights[cells] * 1000 / top_um * _MAP_LEVELS).astype(np.uint8) for heights in measured.heights)
    stops = np.linspace(1, _MAP_LEVELS, len(THICKNESS_COLOURS))
    ramp = [np.interp(range(_MAP_LEVELS + 1), stops, channel) for channel in zip(*THICKNESS_COLOURS, strict=True)]
    palette = np.transpose(ramp).astype(np.uint8).tobytes()
    return {
        "x_edges": en_face.x_edges[[0, -1]].round(4).tolist(),
        "y_edges": en_face.y_edges[[0, -1]].round(4).tolist(),
        "y": en_face.y.round(4).tolist(),
        "projection": data_uri(grey_picture(projection.T, projection.T.shape), quality=50),
        "thickness": [_paletted(Image.fromarray(level), palette) if level.any() else None for level in levels],
        "top_um": top_um,
    }


def _even_samples(edges: np.ndarray) -> np.ndarray:
    """The cell under each of a map's pixels, so that uneven gaps are drawn at their true size."""
    places = edges[0] + (np.arange(_MAP_SIDE) + 0.5) / _MAP_SIDE * (edges[-1] - edges[0])
    return np.searchsorted(edges, places) - 1


def _paletted(indices: Image.Image, palette: Iterable[int]) -> str:
    """A PNG in which index 0 is transparent."""
    indices.putpalette(bytes(palette))
    indices.info["transparency"] = 0
    return data_uri(indices)
