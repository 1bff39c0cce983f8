import csv
import json
import os
import re
import tracemalloc
from contextlib import ExitStack
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from monai_ext.classes import Classes
from monai_ext.engines import Prediction
from monai_ext.errors import UserError
from monai_ext.io import read_volume
from monai_ext.reports.predictions import PredictionFolder
from tests.reports.results import MODEL, measured
from tests.resilience.events import Child

CLASSES = Classes(("background", "IRF", "SRF"), (0, 3, 7))
OTHER_MODEL = MODEL | {"id": "two"}
SPACING = (0.05, 0.01, 0.25)
BLOCK_NL = 10 * 0.05 * 10 * 0.01 * 0.25 * 1000


def save_scan(path, blocks=1, bscans=8):
    """Speckle, with a bright block in each of the first B-scans."""
    voxels = np.random.default_rng(0).integers(0, 200, (120, 160, bscans), dtype=np.uint8)
    voxels[55:65, 70:80, :blocks] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(voxels, np.diag([*SPACING, 1])), path)
    return path


def segment(folder, scan, classes=CLASSES):
    try:
        volume = read_volume(scan, folder.spacing(scan))
        found = folder.with_correction(Prediction(volume, classes, (volume.voxels == 255).astype(np.uint8)))
        folder.add(measured(volume, found.mask, found.classes, folder.eye(scan), corrected=found.corrected))
    except UserError as error:
        folder.fail(scan, str(error))


def predict(out, scans, classes=CLASSES, model=MODEL, **settings):
    folder = PredictionFolder(out, scans, model, **settings)
    for scan in folder.pending():
        segment(folder, scan, classes)
    return folder.finish()


def read_table(path):
    with path.open(encoding="utf-8", newline="") as table:
        return list(csv.DictReader(table))


def blocks_by_mask(out):
    """After checking that the table and the masks agree."""
    rows = [row for row in read_table(out / "volumes.csv") if row["class"] == "IRF"]
    blocks = {row["mask"]: round(float(row["volume_nl"]) / BLOCK_NL) for row in rows}
    assert len(blocks) == len(rows)
    assert blocks == {path.name: np.count_nonzero(nib.load(path).dataobj) / 100 for path in out.glob("*_seg.nii.gz")}
    return {name.removesuffix("_seg.nii.gz"): count for name, count in blocks.items()}


def page_data(out):
    page = (out / "report.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'(?s)id="scan-data">(.*?)</script>', page)[1])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_scan_gives_a_mask_in_label_values_and_rows_per_class(tmp_path, out):
    scan = save_scan(tmp_path / "eye.nii.gz", blocks=2)
    assert predict(out, [scan], fovea="60,0", laterality="OS") == []
    mask = nib.load(out / "eye_seg.nii.gz")
    np.testing.assert_array_equal(mask.dataobj, 3 * (np.asarray(nib.load(scan).dataobj) == 255))
    np.testing.assert_allclose(mask.affine, nib.load(scan).affine)
    irf, srf = read_table(out / "volumes.csv")
    assert [irf[key] for key in ("image", "class", "centre", "laterality")] == [str(scan), "IRF", "fovea", "OS"]
    assert float(irf["volume_nl"]) == float(irf["volume_1mm_nl"]) == pytest.approx(2 * BLOCK_NL)
    assert (srf["class"], float(srf["volume_nl"])) == ("SRF", 0)
    unnamed = [f"{ring}_{side}_nl" for ring in ("inner", "outer") for side in ("superior", "inferior")]
    assert [key for key, value in irf.items() if not value] == [*unnamed, "first_bscan"]
    assert irf["notes"] == " ".join(page_data(out)[0]["notes"])
    areas = [float(row["area_mm2"]) for row in read_table(out / "areas.csv")]
    assert areas == [0.05] * 2 + [0] * 14


def test_a_single_bscan_has_an_empty_volume(tmp_path, out):
    predict(out, [save_scan(tmp_path / "line.nii", bscans=1)])
    row = read_table(out / "volumes.csv")[0]
    assert (row["volume_nl"], row["max_area_mm2"]) == ("", "0.05")


def test_scans_of_the_same_name_never_share_a_mask(tmp_path, out):
    paths = ["a/oct.nii", "b/OCT.nii", "c/x.nii", "c/x.nii.gz", "y.nii"]
    predict(out, [save_scan(tmp_path / path, blocks) for blocks, path in enumerate(paths, start=1)])
    predict(out, [save_scan(tmp_path / "d/Y.nii", 6)])
    assert blocks_by_mask(out) == {"a_oct": 1, "b_OCT": 2, "x": 3, "x_2": 4, "y": 5, "d_Y": 6}


def test_one_scan_typed_two_ways_counts_once(tmp_path, out, monkeypatch):
    scan = save_scan(tmp_path / "a/eye.nii")
    monkeypatch.chdir(tmp_path)
    predict(out, [scan, Path("a/eye.nii")])
    assert PredictionFolder("out", [Path("out/../a/eye.nii")], MODEL).pending() == []
    assert blocks_by_mask(out) == {"eye": 1}


def test_the_longest_file_name_works(tmp_path, out):
    assert predict(out, [save_scan(tmp_path / f"{'ø' * 125}.nii")]) == []
    assert blocks_by_mask(out) == {"ø" * 100: 1}


def test_a_mask_of_the_users_own_is_left_alone_and_ours_are_no_scans(tmp_path, out):
    scan, theirs = save_scan(out / "eye.nii"), out / "eye_seg.nii.gz"
    theirs.write_text("graded")
    predict(out, [scan])
    assert theirs.read_text() == "graded"
    assert PredictionFolder(out, [scan, out / "out_eye_seg.nii.gz"], MODEL).pending() == []


def test_an_interrupted_batch_continues(tmp_path, out):
    scans = [save_scan(tmp_path / f"{n}.nii", n) for n in (1, 2, 3)]
    interrupted = PredictionFolder(out, scans, MODEL)
    segment(interrupted, scans[1])
    assert ["was not finished" in failure for failure in interrupted.finish()] == [True, True]
    assert PredictionFolder(out, scans, MODEL).pending() == [scans[0], scans[2]]
    assert predict(out, scans) == []
    assert blocks_by_mask(out) == {"1": 1, "2": 2, "3": 3}


@pytest.mark.parametrize(
    "change",
    [
        {"model": OTHER_MODEL},
        {"settings": {"spacing": SPACING}},
        {"fovea": "1,1"},
        {"laterality": "OD"},
        lambda scan, out: os.utime(scan, (1, 1)),
        lambda scan, out: (out / "eye_seg.nii.gz").unlink(),
        lambda scan, out: (out / "report_files/eye.js").unlink(),
        lambda scan, out: (out / ".records/eye.figures.json").write_text("{"),
    ],
)
def test_a_result_that_is_out_of_date_is_made_again(tmp_path, out, change):
    scan = save_scan(tmp_path / "eye.nii")
    predict(out, [scan])
    settings = {"model": MODEL}
    assert PredictionFolder(out, [scan], **settings).pending() == []
    if callable(change):
        change(scan, out)
    else:
        settings |= change
    assert PredictionFolder(out, [scan], **settings).pending() == [scan]


def test_a_failure_is_named_and_tried_again(tmp_path, out):
    good, bad = save_scan(tmp_path / "good.nii"), tmp_path / "bad.nii"
    bad.write_bytes(good.read_bytes()[:1000])
    (failure,) = predict(out, [bad, good])
    assert str(bad) in failure
    assert blocks_by_mask(out) == {"good": 1}

    assert predict(out, [good]) == []
    assert str(bad) in (out / "report.html").read_text(encoding="utf-8")

    assert predict(out, [save_scan(bad, 2), good]) == []
    assert blocks_by_mask(out) == {"bad": 2, "good": 1}
    assert "failed" not in (out / "scans.csv").read_text(encoding="utf-8")


def test_a_batch_without_any_result_still_has_a_table_and_a_page(tmp_path, out):
    folder = PredictionFolder(out, [tmp_path / "gone.nii"], MODEL)
    folder.fail(tmp_path / "gone.nii", "out of memory")
    assert folder.finish() == [f"{tmp_path / 'gone.nii'}: out of memory"]
    assert read_table(out / "volumes.csv") == []
    assert "out of memory" in (out / "report.html").read_text(encoding="utf-8")


def test_results_of_several_models_are_told_apart(tmp_path, out):
    predict(out, [save_scan(tmp_path / "a.nii")])
    predict(out, [save_scan(tmp_path / "b.nii")], Classes(("background", "fluid"), (0, 1)), OTHER_MODEL)
    rows = [(row["class"], row["model"]) for row in read_table(out / "volumes.csv")]
    assert rows == [("IRF", "one"), ("SRF", "one"), ("fluid", "two")]
    assert "2 different models" in (out / "report.html").read_text(encoding="utf-8")


def test_an_output_folder_that_is_a_file_is_refused(tmp_path, out):
    out.touch()
    with pytest.raises(UserError, match="Choose another --output_dir"):
        predict(out, [save_scan(tmp_path / "eye.nii")])


def test_processes_share_a_folder(tmp_path, out):
    scans = [save_scan(tmp_path / f"{n}/oct.nii", n) for n in (1, 2, 3)]
    with ExitStack() as stack:
        batches = [scans, scans[:2], scans[1:]]
        models = [MODEL, OTHER_MODEL, MODEL]
        children = [Child(predict, out, batch, CLASSES, model) for batch, model in zip(batches, models, strict=True)]
        assert [child.result() for child in list(map(stack.enter_context, children))] == [[], [], []]
    assert sorted(blocks_by_mask(out).values()) == [1, 2, 3]
    assert not list(out.glob("*kept*"))


def test_memory_does_not_grow_with_the_batch(tmp_path, out):
    scans = [save_scan(tmp_path / f"{n}.nii", bscans=4) for n in range(12)]
    predict(tmp_path / "warm-up", scans[:1])
    held, peaks = [], []
    for count in (3, 12):
        tracemalloc.start()
        folder = PredictionFolder(out / str(count), scans[:count], MODEL)
        for scan in folder.pending():
            segment(folder, scan)
        held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.reset_peak()
        folder.finish()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    page_per_scan = (out / "12/report.html").stat().st_size / 12
    assert max(held[1] - held[0], peaks[1] - peaks[0]) < 2 * page_per_scan
