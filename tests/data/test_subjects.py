from pathlib import Path

import pytest

from monai_ext.data.subjects import subjects_of
from monai_ext.errors import UserError

ROOT = Path("/images")


def subjects(names, pattern=None):
    scans = [ROOT / name for name in names]
    return list(map(subjects_of(scans, ROOT, pattern).get, scans))


@pytest.mark.parametrize(
    "layout",
    [
        "patient_{who}/visit0{n}.nii.gz",
        "{who}/2024-01-0{n}/oct.mhd",
        "patient_data/{who}/scan{n}.nii",
        "visit{n}/{who}.nii.gz",
        "{who}_OD/scan{n}.nii",
        "{who}_OD_month{n}.nii.gz",
        "site{n}/patient_{who}_scan.dcm",
        "{who}_visit{n}.e2e/series1",
        "visit{n}_OD/{who}.nii",
        "{n}months/{who}_L.nii",
        "{who}_0{n}.03.2024.nii",
    ],
)
def test_a_patients_scans_share_a_subject(layout):
    a1, a2, b1, b2 = subjects([layout.format(who=who, n=n) for who in ("Ann", "Bob") for n in (1, 2)])
    assert a1 == a2 != b1 == b2


def test_a_patients_folder_may_be_named_like_a_month():
    assert subjects(["M01/visit1.nii", "M01/visit2.nii", "M02/visit1_OD.nii"]) == ["M01", "M01", "M02"]


def test_names_that_tell_nothing_are_left_alone():
    assert subjects(["scan_1.nii", "scan_2.nii", "group3.nii", "P012b.nii"]) == [None, None, None, "P012"]


def test_a_pattern_replaces_the_rules_and_must_fit_every_scan():
    assert subjects(["x/DME-10-1.jpeg", "x/CNV-7-2.jpeg"], r"-(\d+)-") == ["10", "7"]
    for pattern, expected in ((r"-(\d+)-", "other.png: the subject pattern"), ("(", "no regular expression")):
        with pytest.raises(UserError, match=expected):
            subjects(["DME-10-1.jpeg", "other.png"], pattern)
