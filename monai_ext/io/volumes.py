"""Reading a scan: geometry is settled here, once."""

from collections.abc import Sequence
from pathlib import Path

from monai_ext.io.formats import load, naming
from monai_ext.io.spacing import settle_spacing
from monai_ext.volume import Volume


def read_volume(path: Path, spacing: Sequence[float] | None = None) -> Volume:
    path = Path(path)
    with naming(path):
        stored = load(path)
        raster = stored.array.shape[2] > 1
        settled, notes = settle_spacing(stored.zooms, spacing, stored.array.shape, raster=raster)
    assert stored.grid
    return Volume(stored.array, settled, path, stored.grid, "raster" if raster else "line", notes=notes)
