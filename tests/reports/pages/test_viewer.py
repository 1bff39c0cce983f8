"""Reading one scan."""

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from monai_ext.reports.pages.viewer import runs
from monai_ext.reports.pictures import class_colour
from tests.reports.pages.cohorts import CLASSES

BLOCK = (100 / 120, 75 / 200)
"""The middle of the block, as shares of the picture."""


@pytest.fixture
def first(page, cohort):
    page.open(cohort, "#scan/first")
    page.wait_for("#position", "B-scan 2 ")
    return page


def test_arrows_step_through_the_bscans_as_the_map_shows_them(first):
    assert first.texts("#areas tbody tr")[0] == "IRF 0.500"
    steps = {Keys.RIGHT: 3, Keys.UP: 4, Keys.LEFT: 3, Keys.DOWN: 2, "c": 6, "l": 2, Keys.LEFT * 5: 0}
    for keys, bscan in steps.items():
        first.press(keys)
        assert first.text("#position") == f"B-scan {bscan} (0 to 12)"
    assert first.texts("#areas tbody tr")[0] == "IRF 0"


def test_the_mask_each_class_and_the_opacity_can_be_switched(first):
    assert first.pixel(".frame", *BLOCK) == pytest.approx(np.multiply(class_colour(1), 0.2), abs=3)
    for keys, lesions, surfaces in (("m", 0, 0), ("m2", 1, 2), ("1", 0, 2), ("1s", 1, 0)):
        first.press(keys)
        assert (len(first.texts(".lesion")), len(first.texts(".surface"))) == (lesions, surfaces)
    assert first.each("[name=class]", "node.checked") == [True, False, True, True]
    first.find("[name=opacity]").send_keys(Keys.END)
    assert first.pixel(".frame", *BLOCK) == class_colour(1)


def test_the_pointer_names_the_class_or_the_surface(first):
    assert first.tip(".frame", *BLOCK).startswith("IRF Retina 900 µm A-scan ")
    assert first.tip(".frame", 0.3, 40 / 200).startswith("Inner limiting membrane Retina 800 µm")


def test_the_scale_bar_holds_at_every_aspect_and_zoom(first):
    """The block is 1 mm wide and 0.5 mm high."""
    for keys, aspect in (("", 1), ("a", 2 / 3), ("a", 2), ("a+++", 1)):
        first.press(keys)
        lesion, bar = first.box(".lesion"), first.box(".scale")
        mm = int(first.text(".scale").removesuffix(" µm")) / 1000
        assert lesion["width"] / lesion["height"] == pytest.approx(aspect, rel=0.03)
        assert (bar["width"], bar["height"]) == pytest.approx(
            (mm * lesion["width"], 2 * mm * lesion["height"]), abs=1.5
        )


def test_zooming_keeps_what_is_under_the_pointer_and_dragging_pans(first):
    def middle():
        box = first.box(".lesion")
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    first.point(".frame", *BLOCK).click().perform()
    before, width = middle(), first.box(".lesion")["width"]
    ActionChains(first.browser).scroll_from_origin(ScrollOrigin.from_viewport(*map(int, before)), 0, -100).perform()
    first.wait_for(".zoomed .scale", "µm")
    assert first.box(".lesion")["width"] == pytest.approx(width * 2**0.5, abs=2)
    assert middle() == pytest.approx(before, abs=2)
    first.point(".frame", 0.5, 0.5).click_and_hold().move_by_offset(30, -20).release().perform()
    first.press(Keys.RIGHT, Keys.LEFT)
    assert middle() - before == pytest.approx([30, -20], abs=2)
    first.press("0")
    assert middle() == pytest.approx(before, abs=1)


def test_an_outline_encloses_exactly_the_voxels_of_its_class(first):
    mask = np.random.default_rng(0).integers(3, size=(9, 7), dtype=np.uint8)
    script = """
        const paths = outlines(expandRuns(arguments[0], 63), 9), pen = element("canvas").getContext("2d");
        const inside = (x, y) => [...paths].filter(([, d]) => pen.isPointInPath(new Path2D(d), x + .5, y + .5));
        return [...Array(9).keys()].map((x) => [...Array(7).keys()].map((y) => inside(x, y).map(([value]) => value)));
    """
    assert first.run(script, runs(mask)) == [[[value] if value else [] for value in row] for row in mask.tolist()]


def test_maps_have_superior_up_and_lead_to_the_bscan(first):
    thickness, irf = "aside .map svg", ".maps .map:nth-child(2) svg"
    places = dict(first.each("aside .side", "[node.textContent, node.getBoundingClientRect().toJSON()]"))
    assert places["S"]["y"] < places["I"]["y"]
    assert places["T"]["x"] < places["N"]["x"]
    assert first.texts("aside .figure")[:5] == ["800"] * 5
    assert first.tip(thickness, 0.8, 0.5).startswith("900 µm")
    assert first.tip(irf, 0.8, 0.81).startswith("500 µm")
    assert first.pixel(irf, 0.85, 0.79)[0] > 200 > 50 > first.pixel(irf, 0.85, 0.21)[0]
    first.point(thickness, 0.5, 0.02).click().perform()
    assert first.text("#position").startswith("B-scan 12 ")
    assert "Outer nasal Outer inferior" in first.text("#sectors thead")
    assert not first.texts("#unnamed")


def test_what_is_not_measured_is_hatched_and_has_no_figure(page, cohort):
    page.open(cohort, "#scan/shut/6")
    page.wait_for("#position", "B-scan 6 ")
    assert page.text("#scan .warning").startswith("Blink. The eye was shut. <img")
    assert "Central subfield \N{EN DASH}" in page.text(".tiles")
    assert "not measured" in page.text(".toolbar")
    assert page.box(".hatching") == pytest.approx(page.box(".frame image"), abs=1)
    for place in (".frame", "aside .map svg", ".maps .map:nth-child(3) svg"):
        assert page.tip(place, 0.4, 0.5).startswith("Not measured")


def test_unknown_sides_are_not_named_and_the_page_says_what_is_missing(page, cohort):
    page.open(cohort, "#scan/sideless%20%231")
    page.wait_for("#unnamed", "state the eye (OD or OS) and the side on which B-scan 0 lies")
    assert page.text("#sectors thead").startswith("Central Inner top Inner right Inner bottom Inner left")
    assert not page.texts(".side")
    assert page.text("#models") == "Model: <img src=x onerror=alert(1)> (two). Trained on: Other eyes."


def test_a_line_scan_has_areas_and_no_maps(page, cohort):
    page.open(cohort, "#scan/line")
    page.wait_for("#lesions tbody", "IRF 0.500 1")
    assert not page.texts(".map")


def test_names_stay_text(page, cohort):
    page.open(cohort)
    assert CLASSES.names[4] in page.text("#scan-list thead")
    page.click("#scan-list a")
    page.wait_for("#scan .title", "<img src=x onerror=alert(1)> ok corrected")
    assert "as you corrected it" in page.text(".facts")
    assert page.run("return document.images.length") == 0
