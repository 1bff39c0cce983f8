import numpy as np
import pytest

from monai_ext.errors import UserError
from monai_ext.io import find_scans, read_label, read_volume, scan_files, scan_stem, write_mask
from tests.io import writers
from tests.io.writers import SPACING, e2e, raster_lines, retina, vol, xml_export

SCAN = retina((80, 96, 4))
both = pytest.mark.parametrize(("writer", "name"), [(vol, "scan.vol"), (xml_export, "export")])


@both
def test_uneven_gaps_eye_and_direction(tmp_path, writer, name):
    volume = read_volume(writer(tmp_path / name, SCAN, raster_lines([0.7, 0.6, 0.3, 0.1])))
    assert volume.bscan_widths == pytest.approx([0.1, 0.2, 0.25, 0.2])
    assert (volume.laterality, volume.first_bscan) == ("OS", "inferior")


@both
def test_a_star_is_told_by_its_lines(tmp_path, writer, name):
    volume = read_volume(writer(tmp_path / name, SCAN, writers.star_lines(4)))
    assert (volume.pattern, volume.bscan_widths) == ("radial", None)


@both
def test_a_vertical_raster_has_a_volume_but_no_sides(tmp_path, writer, name):
    volume = read_volume(writer(tmp_path / name, SCAN, raster_lines([0, 0.1, 0.2, 0.3])[..., ::-1]))
    assert (volume.spacing.bscan, volume.laterality) == (pytest.approx(0.1), None)


def test_circles_get_masks(tmp_path):
    one = SCAN[:, :, :1]
    for path in (vol(tmp_path / "a.vol", one, pattern=2), xml_export(tmp_path / "b", one, kind="Circle")):
        volume = read_volume(path)
        assert (volume.pattern, volume.spacing) == ("circle", (*SPACING[:2], None))
        write_mask(one > 100, volume, tmp_path / "mask.nii.gz")
        np.testing.assert_array_equal(read_label(tmp_path / "mask.nii.gz", volume), one > 100)


def test_invalid_pixels_go_black(tmp_path):
    values = writers.linear(SCAN)
    values[:5], values[5] = np.finfo(np.float32).max, np.nan
    voxels = read_volume(vol(tmp_path / "scan.vol", SCAN, values=values)).voxels
    assert not voxels[:6].any()
    np.testing.assert_array_equal(voxels[6:], SCAN[6:])


def test_bscans_are_compared_with_the_headers_count(tmp_path):
    (xml_export(tmp_path / "export", SCAN) / "0.tif").unlink()
    for path, message in [
        (vol(tmp_path / "more.vol", SCAN, count=3), "holds 4 B-scans, but its header counts 3"),
        (vol(tmp_path / "fewer.vol", SCAN, count=5), "truncated"),
        (e2e(tmp_path / "scan.e2e", SCAN, count=5), "holds 4 B-scans, but its header counts 5"),
        (tmp_path / "export", "1 of its 4 B-scans are missing"),
    ]:
        with pytest.raises(UserError, match=message):
            read_volume(path, SPACING)


def test_e2e_pixels_are_floats_of_ten_mantissa_bits(tmp_path):
    # 0xFC00 is 1; 0xEC00 is 1/16; 0xEC01, 0xEE00 and 0xEF00 are 1.001, 1.5 and 1.75 sixteenths; 0xFFFF is invalid.
    codes = writers.e2e_codes(writers.linear(SCAN))
    codes[:7, 0, 0] = [0, 0xFC00, 0xEC00, 0xEC01, 0xEE00, 0xEF00, 0xFFFF]
    voxels = read_volume(e2e(tmp_path / "scan.e2e", SCAN, codes=codes), SPACING).voxels
    assert voxels[:7, 0, 0].tolist() == [0, 255, 128, 128, 141, 147, 0]


def test_eyepy_finds_the_same_series_in_an_e2e_file(tmp_path):
    from eyepy.io.he.e2e_reader import HeE2eReader

    with HeE2eReader(path := e2e(tmp_path / "scan.e2e", SCAN)) as reader:
        ((meta, *others),) = ([part.get_meta() for part in series.slices.values()] for series in reader.series)
    volume = read_volume(path, SPACING)
    assert volume.voxels.shape == (meta["size_x"], meta["size_y"], 1 + len(others))
    assert (volume.spacing.axial, volume.first_bscan) == (meta["scale_y"], "inferior")


def test_a_flow_volume_is_no_scan(tmp_path):
    structure, flow = vol(tmp_path / "eye.vol", SCAN), vol(tmp_path / "eye_Angio.vol", SCAN)
    assert find_scans([tmp_path]) == [structure]
    with pytest.raises(UserError, match="flow volume"):
        read_volume(flow)


@pytest.mark.parametrize("preamble", [False, True])
def test_each_series_of_an_e2e_file_is_a_scan(tmp_path, preamble):
    path = e2e(tmp_path / "visit.E2E", SCAN, SCAN[:, :, :2], preamble=preamble)
    with pytest.raises(UserError, match=r"2 OCT series. Name one: visit.E2E/series1"):
        read_volume(path, SPACING)
    scans = find_scans([path])
    assert scans == find_scans([tmp_path]) == find_scans(scans)
    assert [scan_stem(scan) for scan in scans] == ["visit_series1", "visit_series2"]
    assert scan_files(scans[1]) == [path]
    volumes = [read_volume(scan, SPACING) for scan in scans]
    assert [(volume.voxels.shape[2], volume.laterality) for volume in volumes] == [(4, "OS"), (2, "OD")]
