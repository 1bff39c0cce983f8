"""3D Slicer's .seg.nrrd: named segments, in several layers where they overlap."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile, decoding
from monai_ext.io.formats import itk


@dataclass(frozen=True)
class Segment:
    """One named region. Files of before Slicer 4.11 have a layer for each, and no `value`."""

    name: str
    layer: int
    value: int | None

    def region(self, layers: np.ndarray) -> np.ndarray:
        """Where it lies in (x, y, z, layer)."""
        if not 0 <= self.layer < layers.shape[-1]:
            raise BadFile(f"lacks the layer of its segment {self.name!r}. {EXPORT_AGAIN}")
        layer = layers[..., self.layer]
        return layer != 0 if self.value is None else layer == self.value


def read_segments(path: Path) -> list[Segment]:
    """The segments that the header lists; none in any other NRRD file."""
    header = itk.read_header(path, "NrrdImageIO")
    fields = {key: header.GetMetaData(key) for key in header.GetMetaDataKeys()}
    several_layers = header.GetNumberOfComponents() > 1
    segments = []
    for index in count():
        if (name := fields.get(f"Segment{index}_Name")) is None:
            break
        layer = fields.get(f"Segment{index}_Layer", index if several_layers else 0)
        value = fields.get(f"Segment{index}_LabelValue")
        with decoding():
            segments.append(Segment(name.strip(), int(layer), None if value is None else int(value)))
    return segments
