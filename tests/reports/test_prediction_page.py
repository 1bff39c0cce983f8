"""Drives report.html in a real browser."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from monai_ext.classes import Classes
from monai_ext.reports.pictures import class_colour
from monai_ext.reports.predictions import PredictionFolder
from monai_ext.volume import FileGrid, Spacing, Volume
from tests.reports.results import MODEL, measured

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
DRIVER = shutil.which("chromedriver")
MARKUP = "<img src=x onerror=alert(1)>"
CLASS_NAME = f"</script>{MARKUP}"

pytestmark = pytest.mark.skipif(not (BROWSER and DRIVER), reason="needs Chromium and chromedriver")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Black 6 x 2 x 6 mm scans. The first has a block in B-scan 2, on the right: inferior and nasal."""
    root = tmp_path_factory.mktemp("page")
    mask = np.zeros((120, 200, 12), np.uint8)
    mask[80:100, 50:100, 2] = 1
    raster = Volume(np.zeros_like(mask), Spacing(0.05, 0.01, 0.5), root / "first.nii", FileGrid(np.eye(4)))
    larger = replace(raster, path=root / f"{MARKUP}.nii")
    radial = replace(raster, path=root / "star.nii", pattern="radial", spacing=Spacing(0.05, 0.01, None))
    scans = [raster.path, larger.path, radial.path, root / "bad.nii"]
    classes = Classes(("background", "IRF", CLASS_NAME), (0, 1, 2))
    folder = PredictionFolder(root / "out", scans, MODEL, laterality="OD,inferior")
    folder.add(measured(raster, mask, classes, folder.eye(raster.path)))
    folder.add(measured(larger, np.ones_like(mask), classes, folder.eye(larger.path)))
    folder.add(measured(radial, mask, classes, folder.eye(radial.path)))
    folder.fail(root / "bad.nii", MARKUP)
    folder.finish()
    # Away from its folder, the page has nothing else to load.
    return (root / "out/report.html").rename(root / "alone.html")


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-background-networking", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    options.add_argument("--window-size=1300,1800")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture
def find(browser, report):
    browser.get(report.as_uri())
    yield lambda selector: browser.find_element("css selector", selector)
    assert browser.get_log("browser") == []


def pixel(element, across, down):
    picture = Image.open(io.BytesIO(element.screenshot_as_png)).convert("RGB")
    return picture.getpixel((int(across * picture.width), int(down * picture.height)))


def wait_for_scan(browser, find, name):
    WebDriverWait(browser, 20, poll_frequency=0.05).until(lambda _: find("#name").text == name)


def test_the_viewer_opens_on_the_fluid_at_true_aspect(find):
    assert find("#position").text.startswith("B-scan 2 ")
    assert find("#areas tbody tr").text == "IRF 0.500"
    assert find("#grey").rect["width"] / find("#grey").rect["height"] == pytest.approx(3, abs=0.02)


def test_the_slider_and_the_overlay_switch_change_the_picture(find):
    tinted = pytest.approx(np.multiply(class_colour(1), 0.45), abs=3)
    assert pixel(find("#bscan"), 0.75, 0.375) == tinted
    find("#overlay").click()
    assert pixel(find("#bscan"), 0.75, 0.375) == (0, 0, 0)
    find("#overlay").click()
    find("#slider").send_keys(Keys.ARROW_RIGHT)
    assert find("#position").text.startswith("B-scan 3 ")
    assert pixel(find("#bscan"), 0.75, 0.375) == (0, 0, 0)
    find("#slider").send_keys(Keys.ARROW_LEFT)
    assert pixel(find("#bscan"), 0.75, 0.375) == tinted


def test_the_map_has_superior_up_and_leads_to_the_bscan(browser, find):
    thickness = find("#maps figure:nth-child(2) svg")
    assert pixel(thickness, 0.7, 0.77)[0] > 200
    assert pixel(thickness, 0.7, 0.23)[0] < 50
    letters = {text.text: text.rect for text in thickness.find_elements("css selector", "text")}
    assert letters["S"]["y"] < letters["I"]["y"]
    assert letters["T"]["x"] < letters["N"]["x"]
    ActionChains(browser).move_to_element_with_offset(thickness, 0, 4 - thickness.rect["height"] // 2).click().perform()
    assert find("#position").text.startswith("B-scan 11 ")
    assert find("#pointer").text in ("A-scan 59, B-scan 11", "A-scan 60, B-scan 11")


def test_the_cohort_sorts_filters_and_leads_to_each_scan(browser, find):
    assert find("#row-1").text.split()[:3] == ["first", "250.0", "0.0"]
    find("#cohort th:nth-child(2) button").click()
    assert find("#cohort tbody tr").get_attribute("id") == "row-2"
    find("#next").click()
    wait_for_scan(browser, find, "star")
    assert "no volume" in find("#notes").text
    assert not find("#en-face").is_displayed()
    find("#filter").send_keys("FIR")
    assert [find(f"#row-{number}").is_displayed() for number in (1, 2, 3)] == [True, False, False]


def test_names_stay_text(browser, find):
    find("#row-2 a").click()
    wait_for_scan(browser, find, MARKUP)
    assert CLASS_NAME in find("#cohort thead").text
    assert CLASS_NAME in find("#figures").text
    assert MARKUP in find("#failures").text
    assert browser.find_elements("css selector", "img[src=x]") == []
