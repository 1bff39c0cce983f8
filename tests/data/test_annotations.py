"""Masks as annotation tools save them, from the file to class indices."""

import nrrd
import numpy as np
import pytest
from PIL import Image

from monai_ext.classes import IGNORE
from monai_ext.data.cases import read_classes
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError
from monai_ext.io import read_volume
from tests.data.scans import LABELS, write_list
from tests.io.writers import SPACING, fluid, nifti, retina

MASK = fluid()
IRF, SRF = MASK == 1, MASK == 2
BSCAN = np.maximum(MASK[:, :, 0], MASK[:, :, -1]).T
PINK, GREEN = (250, 50, 83), (61, 245, 61)
COLOURS = np.uint8([(0, 0, 0), PINK, GREEN])
ONE_CLASS = {"1": "fluid"}


def load(folder, label, labels):
    bscans = 12 if label.suffix == ".nrrd" else 1
    entry = {"image": nifti(folder / "scan.nii", retina()[:, :, :bscans]).name, "label": str(label)}
    path = write_list(folder, labels=labels, training=[entry])
    if labels is None:
        path.write_text(path.read_text().replace('"labels": null, ', ""))
    return load_datalist(path)


def read(folder, label, labels=LABELS):
    datalist = load(folder, label, labels)
    datalist.save(folder / "saved.json")
    assert load_datalist(folder / "saved.json") == datalist
    return read_classes(label, read_volume(folder / "scan.nii"), datalist)


def segmentation(folder, layers, segments, corner=(0, 0, 0)):
    """As 3D Slicer writes it. A segment is (name, layer, value)."""
    several = len(layers) > 1
    header = {
        "space": "right-anterior-superior",
        "space origin": np.multiply(corner, SPACING),
        "kinds": ["list"] * several + ["domain"] * 3,
        "space directions": np.vstack([[np.nan] * 3] * several + list(np.diag(SPACING))),
    }
    for index, fields in enumerate(segments):
        keys = (f"Segment{index}_{key}" for key in ("Name", "Layer", "LabelValue"))
        header |= dict(zip(keys, map(str, fields), strict=False))
    nrrd.write(str(folder / "a.seg.nrrd"), np.uint8(layers if several else layers[0]), header)
    return folder / "a.seg.nrrd"


def picture(folder, pixels, name="mask.png"):
    Image.fromarray(np.uint8(pixels)).save(folder / name, quality=85)
    return folder / name


@pytest.mark.parametrize(
    ("layers", "segments", "corner"),
    [
        ([IRF, SRF], [("IRF", 0, 1), ("SRF", 1, 1)], (0, 0, 0)),
        ([SRF, IRF], [("srf",), ("Intraretinal fluid",)], (0, 0, 0)),
        ([2 * IRF + SRF], [("IRF", 0, 2), ("SRF", 0, 1), ("unused", 0, 3)], (0, 0, 0)),
        ([IRF, IRF | SRF], [("IRF", 0, 1), ("SRF", 1, 1)], (0, 0, 0)),
        ([MASK], [("Segment_1", 0, 1), ("Segment_2", 0, 2)], (0, 0, 0)),
        ([MASK[10:55, 36:46]], [("IRF", 0, 1), ("SRF", 0, 2)], (10, 36, 0)),
        ([MASK[:55, :46]], [("IRF", 0, 1), ("SRF", 0, 2)], (0, 0, 0)),
        ([np.pad(MASK, 1)], [("IRF", 0, 1), ("SRF", 0, 2)], (-1, -1, -1)),
    ],
)
def test_segments_are_matched_by_name_in_any_layer_and_extent(tmp_path, layers, segments, corner):
    np.testing.assert_array_equal(read(tmp_path, segmentation(tmp_path, layers, segments, corner)), MASK)


def test_segments_name_the_classes_and_may_mark_what_is_ungraded(tmp_path):
    path = segmentation(tmp_path, [MASK, SRF], [("IRF", 0, 1), ("SRF", 0, 2), ("Ignore", 1, 1)])
    assert load(tmp_path, path, None).classes.names == ("background", "IRF", "SRF")
    np.testing.assert_array_equal(read(tmp_path, path), np.where(SRF, IGNORE, MASK))


def test_a_segment_of_no_class_is_refused(tmp_path):
    with pytest.raises(UserError, match="its 'cysts' is none of the classes IRF, SRF"):
        read(tmp_path, segmentation(tmp_path, [MASK], [("cysts", 0, 1), ("SRF", 0, 2)]))


def test_a_lone_segment_is_the_only_class_unless_it_is_named_otherwise(tmp_path):
    only_irf = {"1": "IRF"}
    np.testing.assert_array_equal(
        read(tmp_path, segmentation(tmp_path, [3 * IRF], [("Segment_3", 0, 3)]), only_irf), IRF
    )
    with pytest.raises(UserError, match="its 'SRF' is none of the classes IRF"):
        read(tmp_path, segmentation(tmp_path, [SRF], [("SRF", 0, 1)]), only_irf)


@pytest.mark.parametrize(
    ("pixels", "name"),
    [
        (255 * (BSCAN > 0), "mask.jpg"),
        ((BSCAN > 0)[..., None] * PINK, "mask.png"),
        ((BSCAN > 0)[..., None] * (0, 0, 0, 255), "mask.png"),
        ((BSCAN > 0)[..., None] * (0, 120), "mask.png"),
        (np.where(BSCAN[..., None], (*PINK, 100), (255, 255, 255, 0)), "mask.png"),
        (np.where(BSCAN[..., None], (*PINK, 255), (*PINK, 0)), "mask.png"),
    ],
)
def test_a_binary_mask_is_the_only_class_however_it_is_painted(tmp_path, pixels, name):
    np.testing.assert_array_equal(read(tmp_path, picture(tmp_path, pixels, name), ONE_CLASS)[..., 0].T, BSCAN > 0)


@pytest.mark.parametrize("name", ["mask.png", "mask.tif", "mask.jpg"])
@pytest.mark.parametrize("cvat", [False, True])
def test_colours_are_named_by_the_list_or_by_cvat(tmp_path, name, cvat):
    labels = LABELS if cvat else {"#FA3253": "IRF", "#3df53d": "SRF"}
    if cvat:
        lines = "# label:color_rgb:parts:actions\nSRF:61,245,61::\nbackground:0,0,0::\nIRF:250,50,83::\n"
        (tmp_path / "labelmap.txt").write_text(lines)
    wrong = read(tmp_path, picture(tmp_path, COLOURS[BSCAN], name), labels)[..., 0].T != BSCAN
    assert wrong.sum() <= (10 if name.endswith("jpg") else 0)


def test_several_values_and_colours_may_be_one_class(tmp_path):
    labels = {"1": "fluid", "2": "fluid", "#3df53d": "ignore", "#fa3253": "fluid"}
    np.testing.assert_array_equal(read(tmp_path, picture(tmp_path, BSCAN), labels)[..., 0].T, BSCAN > 0)
    coloured = read(tmp_path, picture(tmp_path, COLOURS[BSCAN]), labels)
    np.testing.assert_array_equal(coloured[..., 0].T, np.where(BSCAN == 2, IGNORE, BSCAN))


@pytest.mark.parametrize(
    ("pixels", "name", "expected"),
    [
        (COLOURS[BSCAN], "mask.png", "nothing names its colours #3df53d, #fa3253"),
        (BSCAN * 127, "mask.jpg", "not just black and white"),
        (BSCAN * 8, "mask.jpg", "not just black and white"),
    ],
)
def test_values_that_would_be_a_guess_are_refused(tmp_path, pixels, name, expected):
    with pytest.raises(UserError, match=expected):
        read(tmp_path, picture(tmp_path, pixels, name), ONE_CLASS)
