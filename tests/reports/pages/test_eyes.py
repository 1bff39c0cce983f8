"""Following an eye over its visits."""

from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver import Keys

from monai_ext.measure.maps import ScanMaps
from monai_ext.measure.visits import read_visits
from monai_ext.reports.predictions.page import write_report
from monai_ext.reports.predictions.study import Study, maps_path
from tests.reports.pages.cohorts import MARKUP, block, predicted, saved
from tests.reports.results import MODEL

MINUS = "\N{MINUS SIGN}"
WEEKS = range(0, 48, 4)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """P1 loses its block by w4 and misses w8. Its w12 has the B-scans in the other order, and is by another model."""
    folder = tmp_path_factory.mktemp("study")
    speck = 0 * block()
    speck[90:92, 50:52, 10] = 1
    predictions = [
        predicted("a12", speck, thickness=61, eye={"laterality": "OD", "first_bscan": "superior"}),
        predicted("a0", block()),
        predicted("a4", 0 * block(), thickness=60.8),
        *(predicted(f"b{week}", block() + block(4, 2) + block(5, 3) + block(6, 4)) for week in WEEKS),
    ]
    records = [saved(folder, prediction) for prediction in predictions]
    records[0] = saved(folder, predictions[0], MODEL | {"id": "two", "name": "newer"})
    for record, prediction in zip(records, predictions, strict=True):
        ScanMaps.of(prediction.measurements).save(maps_path(folder, record["name"]))
    rows = [f"a{week},P1,OD,w{week},treated" for week in (0, 4, 8, 12)]
    rows += [f"b{week},{MARKUP},OD,w{week},{MARKUP}" for week in WEEKS]
    (folder / "visits.csv").write_text("\n".join(["image,subject,laterality,visit,arm", *rows]))
    visits = read_visits(folder / "visits.csv", [Path(record["image"]) for record in records])
    write_report(folder, lambda: iter(records), study=Study(folder, visits, lambda: iter(records)))
    return folder / "report.html"


def test_changes_within_the_repeatability_are_shown_as_such(page, study):
    page.open(study, "#eyes")
    assert f"P1 OD treated 3 w12 {MINUS}190 {MINUS}249.0 (0)" in page.text("#eye-list")
    page.click("#eye-list a[href*=P1]")
    page.wait_for("#visits", "w12")
    first, _, last = page.texts("#visits tbody tr")
    assert first.startswith("w0 ok 800 250.0 0")
    assert last.startswith(f"w12 ok 610 {MINUS}190 · (+2) 1.0 {MINUS}249.0 · (+1.0)")
    assert "w12: The model differs from that of visit w0." in page.text("#eye .warning")
    assert "w8: No result." in page.text("#eye .warning")
    assert len(page.texts("#models [data-model]")) == 2
    assert page.texts(".plot figcaption") == ["Central subfield, µm", "IRF, nL"]
    x, y = np.transpose(page.each(".plot:last-child circle", "[node.cx.baseVal.value, node.cy.baseVal.value]"))
    assert (x[1] - x[0]) / (x[2] - x[0]) == pytest.approx(1 / 3, abs=1e-4)
    assert (y[2] - y[0]) / (y[1] - y[0]) == pytest.approx(249 / 250, abs=1e-4)


def test_visits_lie_side_by_side_at_the_same_place(page, study):
    page.open(study, "#eye/P1%20OD")
    page.wait_for(".panes", "a12")
    assert page.texts(".panes figcaption") == ["w0: a0, B-scan 2", "w12: a12, B-scan 10"]
    page.press(Keys.UP)
    assert page.texts(".panes figcaption") == ["w0: a0, B-scan 3", "w12: a12, B-scan 9"]
    assert page.tip(".maps .map:nth-child(2) svg", 0.8, 0.81).startswith(f"{MINUS}500 µm")
    page.press(",")
    page.wait_for(".panes", "a4")
    assert page.texts(".panes figcaption") == ["w0: a0, B-scan 3", "w4: a4, B-scan 3"]
    assert page.tip(".maps .map:nth-child(2) svg", 0.8, 0.81).startswith(f"{MINUS}500 µm")


def test_an_eye_with_twelve_visits_fits_a_tablet_and_prints_on_one_sheet(page, study):
    page.resize(768, 1024)
    page.open(study, "#eyes")
    assert page.overflowing() == []
    page.click("#eye-list a[href*=img]")
    page.wait_for(".panes", "b44")
    assert page.overflowing() == []
    assert page.run("return document.images.length") == 0
    assert len(page.texts(".plot:first-child .hollow")) == len(WEEKS) - 1
    [sheet] = page.printed()
    for expected in (f"{MARKUP} OD", "w44 ok 800 250.0 250.0 250.0 250.0", "repeatability", "Trained on: Nothing."):
        assert expected in sheet
    assert "P1" not in sheet
