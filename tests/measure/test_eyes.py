from pathlib import Path

import pytest

from monai_ext.errors import UserError
from monai_ext.measure.eyes import Eye, find_eyes

SCANS = [Path("/data/a/oct.mhd"), Path("/data/b/oct.mhd"), Path("/data/b/Left.nii.gz")]


def from_table(tmp_path, text, scans=SCANS):
    table = tmp_path / "eyes.CSV"
    table.write_text(text, encoding="utf-8")
    return list(find_eyes(scans, str(table), str(table)).values())


@pytest.mark.parametrize("text", ["256,24.5", "256, 24.5", "(256, 24.5)", "256 24.5"])
def test_a_fovea_for_one_scan(text):
    assert find_eyes(SCANS[:1], text, None) == {SCANS[0]: Eye(fovea=(256, 24.5))}


@pytest.mark.parametrize(
    ("text", "eye"),
    [
        ("od", Eye(laterality="OD")),
        ("Left", Eye(laterality="OS")),
        ("R, inferior", Eye(laterality="OD", first_bscan="inferior")),
        ("inferior", Eye(first_bscan="inferior")),
    ],
)
def test_a_laterality_for_all_scans(text, eye):
    assert find_eyes(SCANS, None, text) == dict.fromkeys(SCANS, eye)


@pytest.mark.parametrize("text", ["", "256", "1,2,3", "-1,2", "nan,2", "inf,2", "a,b"])
def test_a_bad_fovea_is_refused(text):
    with pytest.raises(UserError, match=r"--fovea .*such as 256,24"):
        find_eyes(SCANS[:1], text, None)


@pytest.mark.parametrize("text", ["", "OU", "OD,OS", "OD,up"])
def test_a_bad_laterality_is_refused(text):
    with pytest.raises(UserError, match=r"--laterality .*give OD"):
        find_eyes(SCANS, None, text)


def test_one_fovea_cannot_serve_a_batch():
    with pytest.raises(UserError, match=r"cannot serve 3 scans.*CSV"):
        find_eyes(SCANS, "256,24", None)


@pytest.mark.parametrize(
    "text",
    [
        "image,fovea_ascan,fovea_bscan,laterality,first_bscan\n"
        "/data/a/oct.mhd,1,2.5,OD,\nLeft.nii.gz,,,OS,inferior\nother.nii,1,1,OD,\n",
        "\ufeffMy study;;\r\n\r\nImage; Laterality;Fovea ascan;Fovea B-scan;First bscan\r\n;;;;\r\n"
        "a\\OCT.mhd;right;1;2,5\r\nleft; L ;;;Inferior\r\n",
        "laterality\timage\tfovea_ascan\tfovea_bscan\tfirst_bscan\nOD\ta/oct\t1\t2.5\nOS\tb/Left\t\t\tinferior",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, caplog, text):
    assert from_table(tmp_path, text) == [Eye((1, 2.5), "OD"), Eye(), Eye(None, "OS", "inferior")]
    assert "gives no laterality for 1 of the scans" in caplog.text


def test_a_path_from_the_table_settles_a_shared_name(tmp_path):
    scans = [tmp_path / "oct.mhd", tmp_path / "a/oct.mhd"]
    text = "image,fovea_ascan,fovea_bscan,laterality\n./oct.mhd,1,2,OD"
    assert from_table(tmp_path, text, scans) == [Eye((1, 2), "OD"), Eye()]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("oct.mhd,1,2,OD", "line 2: oct.mhd fits 2 scans"),
        ("left,1,2,OD\nleft,1,3,OD", "line 3: left has an earlier row"),
        ("other,1,2,OD", "no row gives fovea_ascan"),
        ("left,1,,OD", "line 2: a fovea is"),
        ("left,1,2,both", "line 2: give OD"),
    ],
)
def test_a_bad_row_is_named(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        from_table(tmp_path, f"image,fovea_ascan,fovea_bscan,laterality\n{rows}")


@pytest.mark.parametrize(("content", "message"), [(None, "cannot be read"), (b"\xff\xfe", "UTF-8"), (b"a,b", "header")])
def test_a_bad_table_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "eyes.csv").write_bytes(content)
    with pytest.raises(UserError, match=f"eyes.csv: .*{message}"):
        find_eyes(SCANS, None, str(tmp_path / "eyes.csv"))
