import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from monai_ext.data import cache as cache_module
from monai_ext.data.cache import SliceCache
from monai_ext.data.cases import read_case
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError
from monai_ext.transforms.view import RetinaView, middle_rows

VIEW = RetinaView(pixel_mm=(0.016, 0.06), height=48)


@pytest.fixture
def datalist(tiny_list, tmp_path):
    return load_datalist(shutil.copytree(tiny_list.parent, tmp_path / "data") / tiny_list.name)


@pytest.fixture
def decoded(monkeypatch):
    """The entries that were read from their source files."""
    entries = []
    monkeypatch.setattr(cache_module, "read_case", lambda entry, of: entries.append(entry) or read_case(entry, of))
    return entries


@pytest.fixture
def build(datalist, tmp_path):
    return lambda view=VIEW: SliceCache(datalist=datalist, view=view, folder=tmp_path / "cache")


def test_it_holds_the_views_bands_and_labels(datalist, build):
    scan = build().training[1]
    volume, label = read_case(scan.entry, datalist)
    bands = VIEW(volume.voxels.T, volume.spacing)
    for stack, planes in ((scan.images, bands.images), (scan.labels, bands.place_labels(label.T))):
        for index, height in enumerate(bands.heights):
            np.testing.assert_array_equal(stack[..., index][0], planes[index, middle_rows(planes.shape[1], height)])


def test_runs_that_start_together_decode_each_scan_once_and_no_test_label(datalist, build, decoded):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(build, [VIEW, VIEW])
    assert first.sections == second.sections == build().sections
    tested = [replace(entry, label=None, other_labels=()) for entry in datalist.test]
    assert decoded == [*datalist.training, *datalist.validation, *datalist.unlabeled, *tested]


def test_another_grid_has_other_bands_but_the_same_fingerprints(build):
    fine, coarse = build(), build(RetinaView(pixel_mm=(0.016, 0.1), height=48))
    assert coarse.training[0].images.width < fine.training[0].images.width
    assert coarse.fingerprints == fine.fingerprints


def test_a_changed_file_is_decoded_again_though_its_time_is_restored(datalist, build, decoded):
    before, entry = build(), datalist.unlabeled[0]
    stat, image = entry.image.stat(), nibabel.load(entry.image)
    nibabel.save(nibabel.Nifti1Image(np.asarray(image.dataobj)[::-1], image.affine, image.header), entry.image)
    os.utime(entry.image, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    decoded.clear()
    after = build()
    assert decoded == [entry]
    assert [name for name in after.sections if after.fingerprints[name] != before.fingerprints[name]] == ["unlabeled"]
    # A run that is under way keeps reading what it started with.
    assert not np.array_equal(before.unlabeled[0].images[..., 0], after.unlabeled[0].images[..., 0])


def test_damaged_entries_are_decoded_again(build, decoded):
    scan = build().training[0]
    bands, record = scan.images.path, scan.images.path.with_suffix(".json")
    whole, text = bands.read_bytes(), record.read_bytes()
    leftover = bands.with_name(f".partial-0-{bands.name}")
    leftover.touch()
    for path, damaged in [
        (bands, whole[:-1]),
        (bands, bytes([whole[0] ^ 1]) + whole[1:]),
        (record, text[:40]),
        (record, b"[]"),
        (record, text.replace(b'"width": ', b'"width": 1')),
    ]:
        path.write_bytes(damaged)
        decoded.clear()
        assert build().training[0] == scan
        assert decoded == [scan.entry]
        assert bands.read_bytes() == whole
    assert not leftover.exists()


def test_every_unreadable_scan_is_named(datalist, build):
    datalist.training[0].label.unlink()
    datalist.unlabeled[1].image.write_bytes(b"not a scan")
    with pytest.raises(UserError, match="2 problems") as raised:
        build()
    assert str(datalist.training[0].label) in str(raised.value)
    assert str(datalist.unlabeled[1].image) in str(raised.value)


def test_a_folder_that_cannot_be_written_is_named_once(build, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(UserError, match=r"^[^\n]*cannot be written .* Choose another cache_dir\.$"):
        build()


def test_only_its_user_can_read_it(datalist, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "segclr-oct").mkdir(0o755)
    folder = SliceCache(datalist=replace(datalist, unlabeled=(), test=()), view=VIEW).folder
    modes = {path.suffix: path.stat().st_mode & 0o777 for path in (folder, *folder.glob("*.[bj]*"))}
    assert modes == {"": 0o700, ".bands": 0o600, ".json": 0o600}


def test_only_the_window_of_a_scan_is_viewed(datalist, build, monkeypatch):
    def windowed(entry, of):
        volume, label = read_case(entry, of)
        return replace(volume, window=(slice(10, 50), slice(4, None))), label

    monkeypatch.setattr(cache_module, "read_case", windowed)
    scan = build().training[0]
    volume, label = read_case(scan.entry, datalist)
    bands = VIEW(volume.voxels[10:50, 4:, :1].T, volume.spacing)
    np.testing.assert_array_equal(scan.images[..., 0], bands.images)
    np.testing.assert_array_equal(scan.labels[..., 0], bands.place_labels(label[10:50, 4:, :1].T))
