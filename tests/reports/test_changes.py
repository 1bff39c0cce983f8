"""Studies of a flat retina with box-shaped fluid, whose changes are known exactly."""

import csv

import nibabel as nib
import numpy as np
import pytest

from monai_ext.anatomy.surfaces import Surfaces
from monai_ext.classes import Classes
from monai_ext.findings import Finding
from monai_ext.measure.eyes import Eye
from monai_ext.reports.predictions import PredictionFolder
from monai_ext.volume import FileGrid, Spacing, Volume
from tests.reports.results import MODEL, measured

CLASSES = Classes(("background", "IRF"), (0, 1))


def eye_with(boxes, *, thickness=300, shape=(60, 24), step=(0.1, 0.25), fovea=None, **facts):
    """`boxes` are (x0, x1, y0, y1, height), in mm from the fovea. That is in the middle; () leaves it unstated."""
    stated, fovea = fovea, fovea or ((shape[0] - 1) / 2, (shape[1] - 1) / 2)
    x, y = ((np.arange(size) - at) * mm for size, at, mm in zip(shape, fovea, step, strict=True))
    if facts.get("first_bscan") == "inferior":
        y = -y
    mask = np.zeros((shape[0], 64, shape[1]), np.uint8)
    for x0, x1, y0, y1, height in boxes:
        mask[np.ix_((x0 < x) & (x < x1), range(10, 10 + round(height * 100)), (y0 < y) & (y < y1))] = 1
    surfaces = Surfaces(np.full(shape, 5.0), np.full(shape, 5 + thickness / 10))
    return mask, surfaces, Spacing(step[0], 0.01, step[1]), () if stated == () else fovea, facts


def run_study(folder, scans, table=None, model=MODEL):
    """`scans` are named after their visits; None is one that fails."""
    paths = {name: folder / f"{name}.nii" for name in scans}
    for name, path in paths.items():
        nib.save(nib.Nifti1Image(np.frombuffer(name.encode(), np.uint8)[None, None], np.eye(4)), path)
    rows = "".join(f"{name},P1,OD,{name},treated\n" for name in scans)
    (folder / "visits.csv").write_text(table or f"image,subject,laterality,visit,arm\n{rows}")
    results = PredictionFolder(folder / "out", list(paths.values()), model, visits=folder / "visits.csv")
    for name, scan in scans.items():
        if scan is None:
            results.fail(paths[name], "is damaged")
            continue
        mask, surfaces, spacing, fovea, facts = scan
        volume = Volume(mask, spacing, paths[name], FileGrid(np.diag([*spacing, 1])), **facts)
        eye = Eye(fovea or None, results.eye(paths[name]).laterality)
        results.add(measured(volume, mask, CLASSES, eye, surfaces=surfaces, findings=volume.findings))
    results.finish()
    return {row["visit"]: row for row in read(folder / "out/changes.csv")}


def read(path):
    with path.open(encoding="utf-8", newline="") as table:
        return list(csv.DictReader(table))


def central(height):
    """Its volume is 1,000 nL for each mm of height."""
    return (-0.5, 0.5, -0.5, 0.5, height)


def test_changes_since_the_first_and_the_previous_visit(tmp_path):
    scans = {
        "w12": eye_with([central(0.1)], thickness=302),
        "w0": eye_with([central(0.3)], thickness=450),
        "w4": eye_with([central(0.1)]),
    }
    rows = run_study(tmp_path, scans)
    columns = ("volume_nl", "change_nl", "change_previous_nl", "cst_change_um", "cst_change_previous_um")
    assert {visit: [row[column] for column in columns] for visit, row in rows.items()} == {
        "w0": ["300.0", "0.0", "", "0.0", ""],
        "w4": ["100.0", "-200.0", "-200.0", "-150.0", "-150.0"],
        "w12": ["100.0", "-200.0", "0.0", "-148.0", "2.0"],
    }
    assert list(rows) == ["w0", "w4", "w12"]
    assert [value for column, value in rows["w12"].items() if "repeatability" in column] == ["no", "no", "yes", "yes"]
    assert not any(row["notes"] for row in rows.values())
    for table in (tmp_path / "out").glob("*.csv"):
        assert table.read_text().startswith("image,subject,laterality,visit,arm,")
        assert all(row["arm"] == "treated" for row in read(table))


def test_fluid_that_only_one_scan_covers_is_no_change(tmp_path):
    boxes = [central(0.1), (2, 3, -0.5, 0.5, 0.2)]
    rows = run_study(tmp_path, {"w0": eye_with(boxes), "w4": eye_with(boxes, fovea=(39.5, 11.5))})
    assert [float(rows["w4"][column]) for column in ("volume_nl", "change_nl", "shared_area_mm2")] == [100, 0, 30]


def test_another_protocol_and_order_of_bscans_is_laid_on_the_first(tmp_path):
    boxes = [(-0.5, 0.5, 0.5, 1.5, 0.2), (-0.5, 0.5, -3, -2, 0.1)]
    narrow = eye_with(boxes, shape=(120, 40), step=(0.05, 0.125), fovea=(59.5, 23.5), first_bscan="inferior")
    row = run_study(tmp_path, {"w0": eye_with(boxes, first_bscan="superior"), "w4": narrow})["w4"]
    assert (float(row["volume_nl"]), float(row["change_nl"])) == (200, 0)
    assert row["notes"] == "The protocol differs from that of visit w0."


def test_a_later_batch_joins_the_study_and_its_device_and_model_are_noted(tmp_path):
    table = "image,subject,laterality,visit,date,device\nw0,P1,OD,w0,2024-01-01,A\nw4,P1,OD,w4,2024-01-29,B"
    run_study(tmp_path, {"w0": eye_with([])}, table)
    row = run_study(tmp_path, {"w4": eye_with([central(0.1)])}, table, MODEL | {"id": "two"})["w4"]
    assert (row["days"], row["change_nl"]) == ("28", "100.0")
    assert row["notes"].startswith("The device differs from that of visit w0. The model differs from that of visit w0.")

    PredictionFolder(tmp_path / "out", [tmp_path / "w4.nii"], MODEL).finish()
    assert [row["device"] for row in read(tmp_path / "out/volumes.csv")] == ["A", "B"]


def test_without_a_fovea_both_scans_are_compared_at_their_centres(tmp_path):
    scans = {"w0": eye_with([], fovea=()), "w4": eye_with([], fovea=(45, 11.5))}
    scans["w4"][1].bruch[38:] -= 10
    row = run_study(tmp_path, scans)["w4"]
    assert (row["cst_um"], row["cst_change_um"], row["shared_area_mm2"]) == ("200.0", "0.0", "36.0")
    assert "aligned by their centres" in row["notes"]


def test_a_change_says_that_the_earlier_scan_needs_a_look(tmp_path):
    scans = {"w0": eye_with([central(0.3)]), "w4": eye_with([central(0.1)])}
    scans["w0"][-1]["findings"] = (Finding("low signal", "It is noisy."),)
    row = run_study(tmp_path, scans)["w4"]
    assert (row["status"], row["notes"]) == ("ok", "The scan of visit w0 needs a look (low signal).")


BLINK = np.ones((60, 24), bool)
BLINK[:, 10:14] = False


@pytest.mark.parametrize(
    ("first", "note"),
    [
        (None, "The first visit (w0) has no result"),
        (eye_with([], measured=BLINK), "A volume is not known"),
        (eye_with([], laterality="OS"), "is of the other eye"),
        (eye_with([], pattern="radial"), "is no raster"),
        (eye_with([], turned=True), "is turned"),
    ],
)
def test_a_change_from_an_unusable_first_visit_is_empty(tmp_path, first, note):
    row = run_study(tmp_path, {"w0": first, "w4": eye_with([central(0.2)]), "w8": eye_with([central(0.1)])})["w8"]
    assert (row["change_nl"], row["change_previous_nl"]) == ("", "-100.0")
    assert note in row["notes"]


def test_a_scan_without_a_row_is_listed_without_a_change(tmp_path):
    rows = run_study(tmp_path, {"w0": eye_with([]), "w4": eye_with([])}, "image,subject,eye,visit\nw0,P1,R,w0")
    assert (rows[""]["change_nl"], rows[""]["notes"]) == ("", "The scan has no row in the table of visits.")
