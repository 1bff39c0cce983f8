import numpy as np
import pytest
from PIL import Image

from monai_ext.errors import UserError
from monai_ext.io import discover, find_scans, read_volume, scan_exists, scan_files, scan_stem
from tests.io import writers
from tests.io.writers import SPACING, folder, retina

SCAN = retina()


def other_eyes(count):
    """A B-scan of each of several eyes, which differ in their tilt."""
    slopes = np.resize([-0.5, 0.2, -0.1, 0.6], count)
    bscans = [[np.roll(ascan, round(slope * (x - 40))) for x, ascan in enumerate(SCAN[..., 0])] for slope in slopes]
    return np.stack(bscans, axis=2)


def test_localizers_masks_and_hidden_files_are_left_out_by_name(tmp_path):
    folder(tmp_path, SCAN)
    folder(tmp_path, writers.fluid(), "bscan_{}_mask.png", only=[0])
    for name in ("fundus.png", "IR.png", "bscan_0.png", "._bscan_1.png", "overview.jpg"):
        Image.new("L", (64, 64)).save(tmp_path / name)
    np.testing.assert_array_equal(read_volume(tmp_path, SPACING).voxels, SCAN)
    found = discover([tmp_path])
    assert found.scans == [tmp_path]
    left_out = {file.path.name for file in found.left_out}
    assert left_out == {"bscan_1_mask.png", "fundus.png", "IR.png", "bscan_0.png", "overview.jpg"}


@pytest.mark.parametrize("name", ["OD_IR_{:03}.png", "Doe_Iris_{}.png", "Nir {}.bmp", "GT_{}.png", "scan #2 ({}).png"])
@pytest.mark.parametrize("depth", [80, 96])
def test_no_word_in_a_patients_name_drops_a_scan(tmp_path, name, depth):
    found = discover([folder(tmp_path, SCAN[:, :depth], name)])
    assert (found.scans, found.left_out) == ([tmp_path], [])
    np.testing.assert_array_equal(read_volume(tmp_path, SPACING).voxels, SCAN[:, :depth])


def test_a_folder_of_masks_holds_no_scan(tmp_path):
    found = discover([folder(tmp_path, writers.fluid(), "mask_{}.png")])
    assert (found.scans, len(found.left_out)) == ([], 12)


def test_a_volume_among_other_eyes_has_a_name_of_its_own(tmp_path):
    folder(folder(tmp_path, SCAN), other_eyes(2), "img{}.png")
    assert find_scans([tmp_path]) == [tmp_path / name for name in ("bscan_#.png", "img1.png", "img2.png")]


def test_a_series_that_is_named_radial_has_no_volume(tmp_path):
    assert read_volume(folder(tmp_path / "OD Radial", SCAN), SPACING).pattern == "radial"


def test_missing_bscans_withhold_the_volume(tmp_path):
    volume = read_volume(folder(tmp_path, SCAN, only=[0, 1, 7, 9]), SPACING)
    np.testing.assert_array_equal(volume.voxels, SCAN[:, :, [0, 1, 7, 9]])
    assert volume.bscan_widths is None
    assert "missing between bscan_2.png and bscan_8.png" in volume.findings[0].text


@pytest.mark.parametrize(("old", "new"), [("bscan_12.png", "bscan_12.bmp"), ("bscan_1.png", "bscan.png")])
def test_a_bscan_that_is_named_otherwise_is_not_dropped(tmp_path, old, new):
    (folder(tmp_path, SCAN) / old).rename(tmp_path / new)
    with pytest.raises(UserError, match=f"{new} has the size of the B-scans"):
        read_volume(tmp_path, SPACING)


def test_numbers_in_steps_get_a_note(tmp_path):
    assert "steps of 2" in read_volume(folder(tmp_path, SCAN, only=[0, 2, 4]), SPACING).notes[0]


def test_a_picture_of_another_size_is_named(tmp_path):
    Image.new("L", (50, 60)).save(folder(tmp_path, SCAN) / "bscan_4.png")
    with pytest.raises(UserError, match=r"bscan_4.png is 50 x 60"):
        read_volume(tmp_path, SPACING)


@pytest.mark.parametrize(
    ("first", "second", "stems"),
    [
        ("OD_#.png", "OS_#.png", ["OD", "OS"]),
        ("eye1_#.png", "eye2_#.png", ["eye1", "eye2"]),
        ("slice#_v1.png", "slice#_v2.png", ["slice_v1", "slice_v2"]),
    ],
)
def test_two_series_in_one_folder_are_two_scans(tmp_path, first, second, stems):
    eyes = {tmp_path / first: SCAN, tmp_path / second: SCAN[::-1]}
    for pattern, voxels in eyes.items():
        folder(tmp_path, voxels, pattern.name.replace("#", "{}"))
    assert find_scans([tmp_path]) == find_scans(list(eyes)) == list(eyes)
    assert list(map(scan_stem, eyes)) == stems
    for pattern, voxels in eyes.items():
        np.testing.assert_array_equal(read_volume(pattern, SPACING).voxels, voxels)
        assert (len(scan_files(pattern)), scan_exists(pattern)) == (12, True)
    assert not scan_exists(tmp_path / "other_#.png")
    with pytest.raises(UserError, match=f"several series of pictures. Name one, such as .*{first}"):
        read_volume(tmp_path, SPACING)


@pytest.mark.parametrize(
    ("name", "voxels"),
    [
        ("patient{}.png", SCAN[:, :, :3]),
        ("img_{}.png", other_eyes(3)),
        ("{}.png", 255 - other_eyes(9)),
    ],
)
def test_numbered_pictures_of_several_eyes_are_never_a_volume(tmp_path, caplog, name, voxels):
    folder(tmp_path, voxels, name)
    assert find_scans([tmp_path]) == sorted(tmp_path.iterdir())
    pattern = tmp_path / name.format("#")
    assert str(pattern) in caplog.text
    assert read_volume(tmp_path, SPACING).bscan_widths is None
    assert read_volume(pattern, SPACING).bscan_widths is not None


@pytest.mark.parametrize("inverted", [False, True])
def test_an_eye_that_moves_and_blinks_is_still_one_volume(tmp_path, inverted):
    voxels = np.stack([np.roll(bscan, 15 * (index % 2), axis=0) for index, bscan in enumerate(SCAN.T)]).T
    voxels[:, :, 5] = 20
    voxels[:, :, -1] = 20
    assert find_scans([folder(tmp_path, 255 - voxels if inverted else voxels, "{}.png")]) == [tmp_path]
    assert read_volume(tmp_path, SPACING).bscan_widths is not None


@pytest.mark.parametrize("name", ["img_{}.png", "bscan_{}.png"])
@pytest.mark.parametrize("counts", [(6, 6), (2, 9), (4, 4, 4)])
def test_eyes_that_are_numbered_in_one_run_have_no_volume(tmp_path, name, counts):
    folder(tmp_path, np.repeat(other_eyes(len(counts)), counts, axis=2), name)
    for scan in (tmp_path, tmp_path / name.format("#")):
        volume = read_volume(scan, SPACING)
        assert volume.bscan_widths is None
        assert f"begin at {name.format(counts[0] + 1)}" in volume.findings[0].text


def test_other_eyes_that_are_named_like_bscans_have_no_volume(tmp_path):
    assert find_scans([folder(tmp_path, other_eyes(6), "slice{}.png")]) == [tmp_path]
    assert read_volume(tmp_path, SPACING).bscan_widths is None
