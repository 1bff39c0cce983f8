"""One real browser for all tests of the pages."""

import os
from pathlib import Path

import numpy as np
import pytest
from selenium import webdriver

from monai_ext.findings import Finding
from monai_ext.reports.predictions.page import write_report
from monai_ext.reports.predictions.records import record_without_result
from monai_ext.volume import Spacing
from tests.programs import program
from tests.reports.pages.browsing import Page
from tests.reports.pages.cohorts import MARKUP, block, predicted, saved

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
)


@pytest.fixture(scope="session")
def browser():
    program("pdftotext")
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium", "chromium-browser", "google-chrome")
    for flag in FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root otherwise.
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def page(browser):
    """Any error in the browser's console fails the test."""
    browser.get("about:blank")
    page = Page(browser)
    page.resize(1280, 800)
    yield page
    assert browser.get_log("browser") == []


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """The page of five scans and two other files. It is moved out of its folder, so it has nothing else to load."""
    folder = tmp_path_factory.mktemp("cohort") / "out"
    seen = np.ones((120, 13), bool)
    seen[:, 5:8] = False
    blink = {"findings": (Finding("blink", f"The eye was shut. {MARKUP}"),)}
    predictions = [
        predicted("first", block()),
        predicted(MARKUP, block(3) + block(4) + block(5, value=4), fields={"corrected": True}),
        predicted("line", block()[..., 2:3], pattern="line", spacing=Spacing(0.05, 0.01, None)),
        predicted("shut", block(), measured=seen, fields=blink),
        predicted("sideless #1", 0 * block(), eye={}),
    ]
    other_model = {"name": MARKUP, "id": "two", "trained_on": "Other eyes."}
    records = [saved(folder, prediction) for prediction in predictions[:-1]]
    records += [
        saved(folder, predictions[-1], other_model),
        record_without_result("failed", Path("/scans/bad.nii"), f"/scans/bad.nii: is damaged. {MARKUP}"),
        record_without_result("skipped", Path("/scans/notes.pdf"), "/scans/notes.pdf: is no scan."),
    ]
    chosen = [(records[3], 9), (records[0], 11), (records[0], 4)]
    to_label = [
        {"image": record["image"], "name": record["name"], "bscan": bscan, "doubt": 0.5, "doubtful_mm2": 0.02}
        for record, bscan in chosen
    ]
    write_report(folder, lambda: iter(records), to_label)
    return (folder / "report.html").rename(folder.parent / "alone.html")
