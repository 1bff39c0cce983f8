"""Heidelberg raw exports (.vol) and XML exports.

Other readers refuse circles and stars, and parse the patient's data on the way. These touch geometry only.
"""

from contextlib import suppress
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile, check_count, check_enough, check_shape, decoding
from monai_ext.io.formats import pictures
from monai_ext.io.formats.image import FileImage, parse_laterality
from monai_ext.io.formats.layout import Layout, layout_from_lines

DEVICE = "Heidelberg Spectralis"
_VOL_HEADER_SIZE = 2048
_VOL_HEADER = np.dtype(
    [
        *[("version", "S12"), ("width", "<u4"), ("count", "<u4"), ("depth", "<u4")],
        *[("lateral", "<f8"), ("gap", "<f8"), ("axial", "<f8"), ("localizer", "<u4", 2), ("optics", "V28")],
        *[("eye", "S4"), ("time", "V8"), ("pattern", "<i4")],
    ]
)
_BSCAN_HEADER = np.dtype([("version", "S12"), ("size", "<u4"), ("line", "<f8", (2, 2))])
_CONTEXT = "OphthalmicAcquisitionContext"


def to_display(linear: np.ndarray) -> np.ndarray:
    """The fourth root that Heidelberg's own viewer shows, as uint8. Values over 1 mark invalid pixels, and go black."""
    valid = np.where((linear > 0) & (linear <= 1), linear, 0)
    return np.rint(255 * np.sqrt(np.sqrt(valid))).astype(np.uint8)


def scan_layout(code: int, lines: np.ndarray) -> Layout:
    """From Heidelberg's pattern code, or from the lines themselves where the code allows a raster."""
    return {2: Layout("circle"), 5: Layout("radial")}.get(code) or layout_from_lines(lines)


def why_no_scan(path: Path) -> str | None:
    """The export of an angiography writes its flow signal in the same format, and only the name tells."""
    if path.stem.lower().endswith("_angio"):
        return "is the flow volume of an angiography. Fluid is measured in the structural .vol file of the export."
    return None


def read_vol(path: Path) -> FileImage:
    if reason := why_no_scan(path):
        raise BadFile(reason)
    size = path.stat().st_size
    check_enough(size, _VOL_HEADER_SIZE)
    header = np.fromfile(path, _VOL_HEADER, count=1)[0]
    width, depth, count = check_shape((header["width"], header["depth"], header["count"]))
    first = _VOL_HEADER_SIZE + int(header["localizer"].prod(dtype=np.uint64))
    check_enough(size, first + _BSCAN_HEADER.itemsize)
    # The file's header repeats this size, but not every writer keeps that copy right.
    skip = int(np.fromfile(path, _BSCAN_HEADER, count=1, offset=first)[0]["size"])
    check_enough(skip, _BSCAN_HEADER.itemsize)
    stride = skip + 4 * width * depth
    check_enough(size, first + count * stride)
    # A thickness grid may follow the B-scans, but it is smaller than one.
    check_count((size - first) // stride, count)

    array, lines = np.empty((count, depth, width), np.uint8), np.empty((count, 2, 2))
    with path.open("rb") as file:
        file.seek(first)
        for index in range(count):
            block = file.read(stride)
            lines[index] = np.frombuffer(block, _BSCAN_HEADER, count=1)[0]["line"]
            array[index] = to_display(np.frombuffer(block, "<f4", offset=skip)).reshape(depth, width)
    layout = scan_layout(int(header["pattern"]), lines)
    zooms = (float(header["lateral"]), float(header["axial"]), layout.gap or float(header["gap"]))
    eye = parse_laterality(header["eye"].decode("latin-1"))
    return FileImage(array.T, zooms, axes_known=True, upright=True, layout=layout, laterality=eye, device=DEVICE)


def is_export(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return b"<HEDX" in file.read(1024)
    return False


def xml_pictures(path: Path) -> list[Path]:
    """The pictures that an export lists, the localizer among them."""
    return [_picture(path, image) for image in _images(_parse(path), "*")]


def read_xml(path: Path) -> FileImage:
    root = _parse(path)
    series = [series for series in root.iter("Series") if _images(series, "OCT")]
    if len(series) != 1:
        raise BadFile(f"lists {len(series)} OCT series. Export one series at a time.")
    images = _images(series[0], "OCT")
    if (total := series[0].findtext("NumImages", "").strip()).isdecimal():
        check_count(len(images), int(total) - (len(_images(series[0], "*")) - len(images)))
    files = [_picture(path, image) for image in images]
    if missing := [file.name for file in files if not file.is_file()]:
        raise BadFile(f"{len(missing)} of its {len(files)} B-scans are missing, first {missing[0]}. {EXPORT_AGAIN}")

    ends = [f"{end}/Coord/{axis}" for end in ("Start", "End") for axis in "XY"]
    lines = np.array([[_number(image, end) for end in ends] for image in images]).reshape(-1, 2, 2)
    kind = series[0].findtext("Type", "").lower()
    circle = "circ" in kind or images[0].find(f"{_CONTEXT}/Center") is not None
    layout = Layout("circle") if circle else layout_from_lines(lines)
    if "star" in kind or "radial" in kind:
        layout = Layout("radial")
    return FileImage(
        pictures.stack(files),
        (_number(images[0], "ScaleX"), _number(images[0], "ScaleY"), layout.gap),
        axes_known=True,
        upright=True,
        layout=layout,
        laterality=parse_laterality(series[0].findtext(".//Laterality")),
        device=DEVICE,
        names=tuple(file.stem for file in files),
    )


def _parse(path: Path) -> ElementTree.Element:
    # Names in real exports are not always valid UTF-8, and none of them is needed.
    with decoding():
        return ElementTree.fromstring(path.read_text(encoding="utf-8-sig", errors="replace"))


def _images(parent: ElementTree.Element, kind: str) -> list[ElementTree.Element]:
    return [image for image in parent.iter("Image") if kind in ("*", image.findtext("ImageType/Type"))]


def _picture(path: Path, image: ElementTree.Element) -> Path:
    return path.with_name(PureWindowsPath(image.findtext("ImageData/ExamURL", "")).name)


def _number(image: ElementTree.Element, name: str) -> float:
    with decoding():
        return float(image.findtext(f"{_CONTEXT}/{name}") or 0)
