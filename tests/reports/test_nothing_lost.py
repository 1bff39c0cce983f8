"""A prediction folder names all that it finds, and destroys neither a result nor a user's work."""

import json
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from monai_ext.bundle import launch
from monai_ext.classes import Classes
from monai_ext.engines import Prediction
from monai_ext.errors import UserError
from monai_ext.io import read_volume
from monai_ext.reports.predictions import PredictionFolder, stored_scan
from monai_ext.reports.predictions.to_label import first_to_label, worth_labelling
from monai_ext.simulation.phantom import phantom_volume
from tests.reports.results import MODEL, measured
from tests.reports.test_predictions import CLASSES, OTHER_MODEL, SPACING, blocks_by_mask, predict, read_table, save_scan


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def rows(out, *columns):
    return {Path(row["image"]).name: tuple(map(row.get, columns)) for row in read_table(out / "scans.csv")}


def correct(mask, value=3):
    """Paint a further block, as an editor would, and return the file's new bytes."""
    image = nib.load(mask)
    voxels = np.asarray(image.dataobj).copy()
    voxels[:10, :10, -1] = value
    nib.save(nib.Nifti1Image(voxels, image.affine, image.header), mask)
    return mask.read_bytes()


def test_everything_that_is_found_has_a_row(tmp_path, out):
    scans = save_scan(tmp_path / "scans/eye.nii").parent
    (scans / "broken.nii").write_text("no scan")
    (scans / "matrix.mat").write_text("no scan")
    assert len(predict(out, [scans])) == 1
    table = rows(out, "status", "reasons")
    assert {name: status for name, (status, _) in table.items() if name != "eye.nii"} == {
        "broken.nii": "failed",
        "matrix.mat": "skipped",
    }
    assert table["broken.nii"][1].startswith("is truncated")
    (scans / "broken.nii").unlink()
    (scans / "matrix.mat").unlink()
    assert predict(out, [scans]) == []
    assert list(rows(out)) == ["eye.nii"]


def test_inputs_without_any_scan_fail_and_are_named(tmp_path, out):
    (tmp_path / "matrix.mat").write_text("no scan")
    assert len(predict(out, [tmp_path])) == 1
    assert rows(out, "status") == {"matrix.mat": ("skipped",)}


@pytest.mark.parametrize("within", [".", "results"])
def test_the_folders_own_files_are_no_inputs(tmp_path, within):
    save_scan(tmp_path / "eye.nii")
    for _ in range(2):
        assert predict(tmp_path / within, [tmp_path]) == []
    assert list(rows(tmp_path / within)) == ["eye.nii"]


def test_a_corrected_mask_is_kept_and_measured(tmp_path, out):
    scan = save_scan(tmp_path / "eye.nii")
    predict(out, [scan])
    corrected = correct(out / "eye_seg.nii.gz")
    predict(out, [save_scan(tmp_path / "other.nii", 5)])
    assert "mask changed" in rows(out, "reasons")["eye.nii"][0]

    # The other model numbers its classes differently.
    for classes, model in ((CLASSES, MODEL), (Classes(("background", "fluid"), (0, 1)), OTHER_MODEL)):
        assert predict(out, [scan], classes, model) == []
        assert (out / "eye_seg.nii.gz").read_bytes() == corrected
        assert blocks_by_mask(out) == {"eye": 2, "other": 5}
        assert rows(out, "corrected") == {"eye.nii": ("True",), "other.nii": ("False",)}
        assert PredictionFolder(out, [scan], model).pending() == []

    (out / "eye_seg.nii.gz").unlink()
    predict(out, [scan])
    assert (blocks_by_mask(out)["eye"], rows(out, "corrected")["eye.nii"]) == (1, ("False",))


def test_a_mask_that_was_saved_without_a_change_is_no_correction(tmp_path, out):
    scan = save_scan(tmp_path / "eye.nii")
    predict(out, [scan])
    correct(out / "eye_seg.nii.gz", value=0)
    assert predict(out, [scan]) == []
    assert rows(out, "corrected") == {"eye.nii": ("False",)}


@pytest.mark.parametrize(("value", "blocks", "cause"), [(9, 1, "label value 9"), (3, 4, "has changed since its mask")])
def test_a_correction_that_cannot_be_used_is_left_alone(tmp_path, out, value, blocks, cause):
    predict(out, [save_scan(tmp_path / "eye.nii", bscans=1)])
    corrected = correct(out / "eye_seg.nii.gz", value)
    (failure,) = predict(out, [save_scan(tmp_path / "eye.nii", bscans=blocks)])
    assert cause in failure
    assert (out / "eye_seg.nii.gz").read_bytes() == corrected


def test_a_correction_during_the_run_is_not_replaced(tmp_path, out):
    scan = save_scan(tmp_path / "eye.nii")
    predict(out, [scan])
    volume = read_volume(scan)
    late = measured(volume, np.zeros(volume.voxels.shape, np.uint8), CLASSES)
    corrected = correct(out / "eye_seg.nii.gz")
    with pytest.raises(UserError, match="was changed during the run"):
        PredictionFolder(out, [scan], OTHER_MODEL).add(late)
    assert (out / "eye_seg.nii.gz").read_bytes() == corrected


def test_a_crash_between_mask_and_record_makes_no_correction(tmp_path, out, monkeypatch):
    predict(out, [save_scan(tmp_path / "eye.nii")])
    with monkeypatch.context() as patch:
        patch.setattr(stored_scan.StoredScan, "_write_result", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            predict(out, [save_scan(tmp_path / "eye.nii", 2)])
    assert predict(out, [save_scan(tmp_path / "eye.nii", 3)]) == []
    assert blocks_by_mask(out) == {"eye": 3}


def test_a_rerun_that_fails_keeps_the_earlier_result(tmp_path, out):
    scan = save_scan(tmp_path / "drive/eye.nii")
    predict(out, [scan])
    before = (out / "scans.csv").read_bytes()
    scan.parent.rename(tmp_path / "unmounted")
    for inputs in ([scan], [scan.parent]):
        assert len(predict(out, inputs)) == 1
        assert blocks_by_mask(out) == {"eye": 1}
    status, reasons = rows(out, "status", "reasons")["eye.nii"]
    assert (status, reasons.split("; ")[0]) == ("review", "rerun failed")

    (tmp_path / "unmounted").rename(scan.parent)
    assert predict(out, [scan.parent]) == []
    assert (out / "scans.csv").read_bytes() == before


def test_a_table_of_the_users_own_is_never_replaced(tmp_path, out):
    scan = save_scan(tmp_path / "eye.nii")
    out.mkdir()
    (out / "volumes.csv").write_text("mine")
    with pytest.raises(UserError, match=r"volumes\.csv: was not written by predict"):
        predict(out, [scan])
    assert [path.read_text() for path in out.iterdir()] == ["mine"]

    (out / "volumes.csv").unlink()
    for text in ("first edit", "second edit"):
        predict(out, [scan])
        (out / "volumes.csv").write_text(text)
    for _ in range(2):
        predict(out, [scan])
    assert [path.read_text() for path in sorted(out.glob("*kept*"))] == ["first edit", "second edit"]
    assert blocks_by_mask(out) == {"eye": 1}


def test_moved_scans_keep_their_results_and_copies_get_their_own(tmp_path, out):
    for number in (1, 2):
        save_scan(tmp_path / f"old/{number}/oct.nii", number, bscans=3)
    predict(out, [tmp_path / "old"])
    correct(out / "1_oct_seg.nii.gz")
    predict(out, [tmp_path / "old"])
    new = (tmp_path / "old").rename(tmp_path / "new")
    (new / "1").rename(new / "3")
    assert PredictionFolder(out, [new], MODEL).pending() == []
    predict(out, [new])
    masks = {row["image"]: (row["mask"], row["corrected"]) for row in read_table(out / "scans.csv")}
    assert masks == {
        str(new / "3/oct.nii"): ("1_oct_seg.nii.gz", "True"),
        str(new / "2/oct.nii"): ("2_oct_seg.nii.gz", "False"),
    }
    predict(out, [shutil.copy(new / "2/oct.nii", tmp_path / "copy.nii")])
    assert blocks_by_mask(out) == {"1_oct": 2, "2_oct": 2, "copy": 2}


def test_a_folder_that_gains_a_second_series_lists_its_first_once(tmp_path, out):
    def save_series(eye, seed):
        volume, _ = phantom_volume("source", seed, shape=(96, 128, 25))
        for index, bscan in enumerate(volume.voxels.T):
            Image.fromarray(bscan).save(tmp_path / f"visit/{eye}_{index}.png")

    (tmp_path / "visit").mkdir()
    masks = []
    for seed, eye in enumerate(("OD", "OS")):
        save_series(eye, seed)
        assert predict(out, [tmp_path / "visit"], spacing=SPACING) == []
        masks.append(rows(out, "mask"))
    assert masks == [
        {"visit": ("visit_seg.nii.gz",)},
        {"OD_#.png": ("visit_seg.nii.gz",), "OS_#.png": ("OS_seg.nii.gz",)},
    ]


def test_a_folder_of_release_0_1_opens_whole(format_1, tmp_path):
    out = format_1 / "predictions"
    figures = ("image", "class", "volume_nl", "volume_1mm_nl", "mask", "model")
    before = [tuple(map(row.get, figures)) for row in read_table(out / "volumes.csv")]
    predict(out, [save_scan(tmp_path / "new.nii")])
    assert [tuple(map(row.get, figures)) for row in read_table(out / "volumes.csv")][: len(before)] == before
    assert rows(out, "status", "reasons")["eye04.nii.gz"] == ("review", "not checked")

    scans = sorted({row[0] for row in before})
    untouched, corrected = (out / "eye05_seg.nii.gz").read_bytes(), correct(out / "eye04_seg.nii.gz", value=1)
    assert predict(out, scans) == []
    assert (out / "eye04_seg.nii.gz").read_bytes() == corrected
    assert (out / ".records/eye05_seg.nii.gz").read_bytes() == untouched
    assert [name for name, (flag,) in rows(out, "corrected").items() if flag == "True"] == ["eye04.nii.gz"]


def test_figures_of_release_0_1_are_withdrawn_only_for_what_is_no_usable_scan(format_1):
    out = format_1 / "predictions"
    scans = photo, absent, sizeless = sorted({Path(row["image"]) for row in read_table(out / "volumes.csv")})
    masks = {mask: mask.read_bytes() for mask in out.glob("*_seg.nii.gz")}
    original, image = photo.read_bytes(), nib.load(photo)
    noise = np.random.default_rng(0).integers(0, 255, image.shape, dtype=np.uint8)
    nib.save(nib.Nifti1Image(noise, image.affine), photo)
    absent.unlink()
    nib.save(nib.Nifti1Image(np.asarray(nib.load(sizeless).dataobj), np.eye(4)), sizeless)
    # As if release 0.1 had been given the spacing that the last file lacks.
    for path in out.glob(".records/*.figures.json"):
        record = json.loads(path.read_text())
        stamp = json.loads(record["stamp"])
        stamp[0][2] = record["spacing"]
        path.write_text(json.dumps(record | {"stamp": json.dumps(stamp)}))

    with pytest.raises(UserError, match=r"shows no retina.*are withdrawn"):
        launch.predict(scans, None, out)
    assert rows(out, "status") == {photo.name: ("failed",), absent.name: ("review",), sizeless.name: ("review",)}
    assert {row["image"] for row in read_table(out / "volumes.csv")} == {str(absent), str(sizeless)}
    assert {mask: mask.read_bytes() for mask in masks} == masks

    photo.unlink()
    predict(out, [photo])
    assert rows(out, "status")[photo.name] == ("failed",)
    photo.write_bytes(original)
    assert predict(out, [photo]) == []
    assert rows(out, "corrected")[photo.name] == ("False",)


def test_what_release_0_1_took_for_one_scan_is_not_listed_beside_its_parts(format_1):
    out = format_1 / "predictions"
    former = Path(read_table(out / "volumes.csv")[0]["image"])
    former.unlink()
    parts = [save_scan(former / f"patient{number}.nii", number) for number in (1, 2)]
    assert predict(out, [former]) == []
    assert rows(out, "status")[former.name] == ("skipped",)
    measured_scans = {Path(row["image"]) for row in read_table(out / "volumes.csv")}
    assert measured_scans & {former, *parts} == set(parts)


def test_bscans_to_label_are_doubtful_and_apart(tmp_path):
    volume = read_volume(save_scan(tmp_path / "eye.nii", bscans=20))
    doubt = np.zeros(20)
    doubt[[4, 5, 6, 7, 15, 19]] = 0.8, 0.9, 0.7, 0.6, 0.2, 0.1
    choices = worth_labelling(Prediction(volume, CLASSES, volume.voxels, doubt=doubt, doubtful_mm2=doubt))
    assert [choice["bscan"] for choice in choices] == [5, 15, 19]
    other = [{"bscan": 0, "doubt": 0.5}]
    records = [{"image": n, "name": n, "mask": n, "to_label": c} for n, c in (("a", choices), ("b", other))]
    assert [(row["image"], row["bscan"]) for row in first_to_label(records)] == [
        ("a", 5),
        ("b", 0),
        ("a", 15),
        ("a", 19),
    ]
