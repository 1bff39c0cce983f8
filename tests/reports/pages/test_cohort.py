"""Finding one's way through a cohort."""

import shutil

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from monai_ext.reports.predictions import PredictionFolder
from monai_ext.reports.predictions import page as prediction_page
from tests.reports.pages.cohorts import MARKUP, block, predicted, saved
from tests.reports.results import MODEL

NAMES = "#scan-list td:first-child"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """150 rows, with the pictures beside the page. Only the last scan has any, and its name needs quoting."""
    folder = tmp_path_factory.mktemp("large")
    last = saved(folder, predicted("zé 50% #1?", block()))
    others = [last | {"name": f"patient{n}", "image": f"/{n}", "fluid_nl": 10_000.1 + n} for n in range(149)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prediction_page, "INLINE_BYTES", 0)
        prediction_page.write_report(folder, lambda: iter([*others, last]))
    return folder / "report.html"


def test_every_file_has_a_row_with_its_status_and_reason(page, cohort):
    page.open(cohort)
    _, failed, first, line, skipped, shut, _ = page.texts("#scan-list tbody tr")
    assert first == "first ok OD yes 800 250.0 0 250.0 0 0 0"
    assert "0.500 mm²" in line
    assert shut.startswith("shut review blink, figures withheld OD yes" + " \N{EN DASH}" * 3)
    assert failed == f"bad.nii failed /scans/bad.nii: is damaged. {MARKUP}"
    assert skipped.startswith("notes.pdf skipped")
    assert "2 different models" in page.text("#models")


def test_the_list_filters_by_status_reason_and_name(page, cohort):
    page.open(cohort)
    page.click("button[value=failed]")
    assert page.texts(NAMES) == ["bad.nii"]
    page.click("button[value='']")
    for reason, names in (("blink", ["shut"]), ("corrected", [MARKUP])):
        Select(page.find("#reason")).select_by_value(reason)
        assert page.texts(NAMES) == names
    Select(page.find("#reason")).select_by_value("")
    page.find("#search").send_keys("SIDEless")
    assert page.texts(NAMES) == ["sideless #1"]
    assert page.text("#selection") == "1 of 7, filtered by: “SIDEless”."


def test_keys_lead_through_the_scans_as_they_are_sorted_and_back(page, cohort):
    page.open(cohort)
    page.click("#scan-list th:nth-child(8) button")
    assert page.texts(NAMES)[:5] == [MARKUP, "first", "sideless #1", "line", "bad.nii"]
    page.find("#scan-list a").send_keys(Keys.DOWN)
    page.press(Keys.ENTER)
    page.wait_for("#scan h2", "first")
    page.press("n")
    page.wait_for("#scan h2", "sideless")
    page.press(Keys.ESCAPE)
    page.wait_for("#scan-list a:focus", "sideless")


def test_the_bscans_to_label_open_one_after_another(page, cohort):
    page.open(cohort, "#label")
    page.click("#label-list td:nth-child(2)")
    for name, bscan in (("shut", 9), ("first", 11), ("first", 4)):
        page.wait_for("#position", f"B-scan {bscan} ")
        assert page.text("#scan h2") == name
        page.press("n")


def test_a_large_cohort_loads_pictures_when_asked_and_brings_the_scan_into_view(page, large):
    assert "data:image/jpeg" not in large.read_text(encoding="utf-8")
    page.open(large)
    page.find("#scan-list tbody tr:last-child").click()
    page.wait_for("#position", "B-scan 2 ")
    assert 0 < page.box(".frame")["top"] < page.box(".frame")["bottom"] < 800
    page.press("p")
    page.wait_for("#scan .error", "Keep the folder report_files beside this page")
    assert "IRF 250.0" in page.text("#lesions")
    assert ["ERR_FILE_NOT_FOUND" in entry["message"] for entry in page.browser.get_log("browser")] == [True]


def test_sorting_scrolls_to_the_top(page, large):
    page.open(large)
    assert page.run("const list = byId('scan-list'); list.scrollTop = 2000; return list.scrollTop") == 2000
    page.find("#scan-list th:nth-child(6) button").click()
    assert page.run("return byId('scan-list').scrollTop") == 0
    assert page.texts(NAMES)[0] == "patient148"


def test_tables_fit_a_tablet(page, cohort):
    page.resize(768, 1024)
    page.open(cohort)
    for columns in page.each("#columns", "[...node.options].map(({text}) => text)")[0]:
        Select(page.find("#columns")).select_by_visible_text(columns)
        assert page.overflowing() == []
    page.open(cohort, "#scan/first")
    page.wait_for("#sectors", "Retina")
    assert page.overflowing() == []


def test_a_scan_prints_whole_on_one_sheet_with_its_keys_and_no_other_scan(page, cohort):
    page.open(cohort, "#scan/first")
    page.wait_for("#position", "B-scan 2 ")
    rows = page.texts("#lesions tbody tr, #sectors tbody tr")
    [sheet] = page.printed()
    for expected in (rows[0], rows[4], rows[5], "IRF SRF PED", "ILM", "700 µm", "200 µm", "Trained on: Nothing."):
        assert expected in sheet
    assert not any(other in sheet for other in ("shut", "sideless", "bad.nii", "Other eyes"))


def test_the_list_prints_every_row_with_every_digit(page, large):
    page.open(large)
    rows = page.texts("#scan-list tbody tr")
    sheets = page.printed()
    assert all(row in " ".join(sheets) for row in rows[:-1])
    assert all("Status" in sheet for sheet in sheets[:3])


def test_a_folder_of_format_1_shows_whole_without_its_scans(page, format_1):
    shutil.rmtree(format_1 / "phantom")
    (format_1 / "notes.txt").write_text("no scan")
    PredictionFolder(format_1 / "predictions", [format_1 / "notes.txt"], MODEL).finish()
    page.open(format_1 / "predictions/report.html")
    assert len(page.texts("#scan-list a")) == 3
    page.click("#scan-list a")
    page.wait_for("#position", "(0 to 3)")
    areas = [float(text.lstrip("<")) for text in page.texts("#areas td.number")]
    script = """
        const [lateral, axial] = scans[0].spacing, [first] = JSON.parse(byId(scans[0].pictures).textContent).bscans
          .filter(({index}) => index == document.querySelector(".stepper input").value);
        const labels = expandRuns(first.mask, first.size[0] * first.size[1]);
        return scans[0].classes.map((_, at) => labels.filter((value) => value === at + 1).length * lateral * axial);
    """
    assert sum(areas) > 0.01
    assert page.run(script) == pytest.approx(areas, abs=0.002)
    assert page.texts(".lesion")
    assert len(page.texts(".map")) == 1 + len(areas)
