import io
import itertools
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image

from monai_ext.classes import IGNORE
from monai_ext.reports.pictures import class_colour, data_uri, overlay

RAMP = np.tile(np.arange(200), (100, 1))

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
DEFICIENCIES = {
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("deficiency", DEFICIENCIES)
def test_colour_blind_readers_tell_four_classes_from_each_other_and_from_grey(deficiency):
    colours = np.array([*map(class_colour, range(1, 5)), (150, 150, 150)]) / 255
    seen = np.clip(colours**2.2 @ np.transpose(DEFICIENCIES[deficiency]), 0, 1) ** (1 / 2.2)
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(seen, 2)) > 0.25


def test_every_class_has_a_colour_of_its_own():
    assert len({class_colour(index) for index in range(IGNORE)}) == IGNORE


@pytest.mark.parametrize(("spacing", "size"), [((0.06, 0.01, None), (480, 160)), ((0.001, 0.01), (96, 1920))])
def test_pictures_have_the_true_aspect(spacing, size):
    assert overlay(RAMP, None, spacing).size == size


@pytest.mark.parametrize("bscan", [RAMP.astype(np.uint16) * 300, RAMP / 1000, RAMP - 500])
def test_the_bit_depth_does_not_matter(bscan):
    picture, reference = (np.array(overlay(b, None, (0.06, 0.01)), dtype=int) for b in (bscan, RAMP.astype(np.uint8)))
    assert np.abs(picture - reference).max() <= 3
    assert (picture[0].max(), picture[-1].min()) == pytest.approx((0, 255), abs=2)


def test_a_blank_scan_with_nan_is_black():
    assert not np.any(overlay(np.where(RAMP == 3, np.nan, 0), None, (0.06, 0.01)))


def test_classes_are_outlined_where_they_lie_and_ungraded_columns_are_hatched():
    mask = np.zeros((100, 200), np.uint8)
    mask[10:30, 100:150], mask[80:] = 2, IGNORE
    picture = np.array(overlay(np.zeros((100, 200)), mask, (0.01, 0.01), width=100))
    assert tuple(picture[100, 20]) == class_colour(2)
    assert 0 < picture[120, 20, 0] < class_colour(2)[0]
    assert not picture[:100, :80].any()
    assert (picture[:, 80:] > 0).mean() == pytest.approx(0.1)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_data_uri_holds_the_picture(mode):
    picture = Image.new(mode, (8, 4), "white")
    with urlopen(data_uri(picture)) as response:
        np.testing.assert_array_equal(Image.open(io.BytesIO(response.read())), picture)
