"""The pages of `evaluate` and `check`."""

import pytest

from monai_ext.classes import IGNORE
from monai_ext.data.entries import DataList, Entry
from monai_ext.reports.check import run_check
from monai_ext.reports.evaluation import EvaluationReport
from tests.data.scans import case, write_list
from tests.reports.pages.cohorts import CLASSES, MARKUP, block, predicted
from tests.reports.results import MODEL


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    sections = {"training": (Entry(folder, domain="spectralis"),), "unlabeled": (Entry(folder, domain="cirrus"),)}
    report = EvaluationReport(folder, CLASSES, model=MODEL, datalist=DataList(folder / "a.json", CLASSES, **sections))
    truth = block()
    truth[:10] = IGNORE
    for name in ("a", MARKUP):
        report.add(predicted(name, block()).volume, block(value=2), truth, [block(3)], domain="cirrus")
    report.finish()
    return folder / "report.html"


def test_an_evaluation_says_what_it_scored_and_fits_a_tablet_and_paper(page, evaluation):
    page.resize(768, 1024)
    page.open(evaluation)
    assert page.overflowing() == []
    sheets = " ".join(page.printed())
    for expected in (
        "Model blocks (one) Trained on Nothing.",
        "a.json, section test",
        "Unlabelled domains cirrus",
        "unnormalised volume dissimilarity",
        "IRF 0.000 250.0 nL 0.0 nL 0.0 nL 250.0 nL",
    ):
        assert expected in sheets
    assert page.run("return document.images.length") == 0


def test_truth_and_prediction_zoom_together(page, evaluation):
    truth, prediction = (f".example figure:nth-child({place}) .frame" for place in (1, 2))
    page.open(evaluation)
    assert page.tip(truth, 0.83, 0.37).startswith("IRF")
    assert page.tip(prediction, 0.83, 0.37).startswith("SRF")
    assert page.tip(prediction, 0.04, 0.5).startswith("Not graded")
    width = page.box(f"{prediction} .lesion")["width"]
    page.find(truth).send_keys("+")
    assert page.box(f"{prediction} .lesion")["width"] == pytest.approx(1.5 * width, abs=1)


def test_a_check_shows_the_few_scans_with_masks_and_counts_from_0(page, tmp_path):
    images = [{"image": case(tmp_path, f"u{number}")["image"]} for number in range(12)]
    images.insert(1, case(tmp_path, "graded"))
    run_check(write_list(tmp_path, test=images), tmp_path)
    page.open(tmp_path / "check.html")
    captions = page.texts("figcaption")
    assert len(captions) == 6
    assert "images/graded.nii.gz, B-scan 2 (0 to 3)" in captions
    assert len(page.texts(".lesion")) == 1
    page.press("m")
    assert not page.texts(".lesion")
