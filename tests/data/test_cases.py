import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_ext.classes import IGNORE
from monai_ext.data.cases import read_case
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError
from tests.data.scans import LABELS, SHAPE, block, case, speckle, write_list, write_nifti


def read(folder, mask, labels=LABELS):
    datalist = load_datalist(write_list(folder, labels=labels, training=[case(folder, "a", mask)]))
    return read_case(datalist.training[0], datalist)[1]


@given(
    st.lists(st.integers(0, 127), min_size=3, max_size=8, unique=True),
    st.sampled_from([np.uint8, np.int8, np.uint16, np.int32, np.uint64, np.float32]),
)
def test_values_become_class_indices(tmp_path_factory, values, dtype):
    background, ignored, *classes = values
    labels = {background: "background", ignored: "ignore"} | {value: f"c{value}" for value in classes}
    raw = np.random.default_rng(0).choice(values, SHAPE)
    order = [background, *sorted(classes)]
    expected = np.vectorize(lambda value: IGNORE if value == ignored else order.index(value))(raw)
    mask = read(tmp_path_factory.mktemp("case"), raw.astype(dtype), labels)
    assert mask.dtype == np.uint8
    np.testing.assert_array_equal(mask, expected)


@pytest.mark.parametrize(
    ("labels", "value", "index"),
    [({1: "IRF"}, 255, 1), ({1: "IRF", 255: "ignore"}, 255, IGNORE), ({1: "IRF", 65535: "SRF"}, 65535, 2)],
)
def test_the_largest_values_mean_what_the_list_says(tmp_path, labels, value, index):
    np.testing.assert_array_equal(read(tmp_path, block(value, np.uint16), labels), block(index))


@pytest.mark.parametrize(
    ("labels", "mask", "expected"),
    [
        (LABELS, block(7), "unknown label value 7; the data list has 0 background, 1 IRF, 2 SRF"),
        ({1: "IRF", 2: "SRF"}, block(255), "unknown label value 255"),
        ({1: "IRF"}, block(255) + block(1)[::-1], "unknown label value 255"),
        ({1: "background", 2: "IRF"}, block(2), "unknown label value 0"),
        (LABELS, speckle("a"), r"unknown label values 3, 4, .*\.\.\."),
        (LABELS, block(-5, np.int16), "from -5 to 0"),
        (LABELS, block(2**30, np.int32), "to 1073741824"),
        (LABELS, block()[:, :20], ""),
    ],
)
def test_a_mask_that_does_not_fit_is_named(tmp_path, labels, mask, expected):
    with pytest.raises(UserError, match=f"labels/a.nii.gz: .*{expected}"):
        read(tmp_path, mask, labels)


def test_the_lists_spacing_reaches_the_reader(tmp_path):
    write_nifti(tmp_path / "a.nii", speckle("a"), spacing=(1, 1, 1))
    datalist = load_datalist(write_list(tmp_path, unlabeled=["a.nii"], spacing=[0.03, 0.004, 0.2]))
    volume, label = read_case(datalist.unlabeled[0], datalist)
    assert (volume.spacing, label) == ((0.03, 0.004, 0.2), None)
