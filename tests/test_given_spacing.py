from pathlib import Path

import pytest

from monai_ext.errors import UserError
from monai_ext.given_spacing import join_spacing, parse_spacing


@pytest.mark.parametrize(
    "given", [[6, 1.9, 6], "6,1.9,6", "(6, 1.9, 6)", "6 x 1,9 x 6 mm", "6; 1,9; 6", "6, 1,9, 6", "6X1.9X6", "6 1.9 6"]
)
def test_all_spellings_give_the_same_numbers(given):
    assert parse_spacing(given) == (6, 1.9, 6)


def test_words_may_stand_anywhere_and_options_become_words():
    assert parse_spacing("Override 6,2,6,FIELD") == (6, 2, 6, "field", "override")
    assert join_spacing(field_mm="6,2,6", override_header=True) == [6, 2, 6, "field", "override"]
    assert join_spacing() is None


@pytest.mark.parametrize("given", ["0,0117,0,002", "6", "6,2,6,feld", [1, 0], [True, 1], None, {"x": 1, "y": 2}])
def test_what_is_no_size_is_refused(given):
    with pytest.raises(UserError, match="Give lateral, axial and B-scan"):
        parse_spacing(given)


@pytest.mark.parametrize("arguments", [((1, 1), (6, 2), False), (None, None, True)])
def test_options_that_contradict_each_other_are_refused(arguments):
    with pytest.raises(UserError, match="field_mm"):
        join_spacing(*arguments)


def test_a_table_overrides_the_scans_that_it_names(tmp_path):
    from monai_ext.reports.predictions.spacings import find_spacings

    table, scans = tmp_path / "sizes.csv", [Path("/scans", name) for name in ("a.dcm", "b", "c.dcm")]
    table.write_text("Image;Spacing\na.dcm;0,0114 0,00387 0,12\nb;6 x 2 x 6 field\nc.dcm;\n")
    expected = [[0.0114, 0.00387, 0.12, "override"], [6, 2, 6, "field", "override"], None]
    assert find_spacings(scans, table) == dict(zip(scans, expected, strict=True))
    table.write_text("image,spacing\na.dcm,small\n")
    with pytest.raises(UserError, match="line 2: the spacing is 'small'"):
        find_spacings(scans, table)
