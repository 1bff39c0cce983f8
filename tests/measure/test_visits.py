import datetime
import random
from pathlib import Path

import pytest

from monai_ext.errors import UserError
from monai_ext.measure.dates import parse_dates
from monai_ext.measure.eyes import Eye, find_eyes
from monai_ext.measure.visit_names import places_in_time
from monai_ext.measure.visits import read_visits

SCANS = [Path(f"/data/{name}.nii.gz") for name in "abcd"]
CLEAN = """image,subject,laterality,date,arm
b.nii.gz,P10,OD,2024-03-14,sham
a.nii.gz,P10,OD,2024-02-01,sham
c.nii.gz,P10,OS,2024-02-01,sham
d.nii.gz,P2,OD,2024-02-01,"0,5 mg"
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "visits.csv").write_text(text, encoding="utf-8")
        return read_visits(tmp_path / "visits.csv", SCANS)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffStudy 7; all visits\n\n" + CLEAN.replace(",", ";").replace('"0;5 mg"', "0,5 mg") + ";;;;\nTotal: 4\n",
        CLEAN.replace("image,subject,laterality,date", "File name,Patient ID,Eye,Visit date").replace("OD", "right"),
        CLEAN.replace("2024-03-14", "3/14/2024").replace("2024-02-01", "2/1/2024"),
        CLEAN.replace("2024-03-14", "14/03/24").replace("2024-02-01", "01/02/24"),
        CLEAN.replace("a.nii.gz,P10", "DATA\\A,p10"),
        CLEAN + CLEAN,
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    visits = read(text)
    assert [[visit.scan.name[0] for visit in eye] for eye in visits.by_eye] == [["d"], ["a", "b"], ["c"]]
    cells = {"subject": "P10", "laterality": "OD", "date": "2024-02-01", "arm": "sham"}
    assert [visits.cells(SCANS[0])[column] for column in visits.columns] == list(cells.values())
    assert visits.cells(SCANS[3])["arm"] == "0,5 mg"


@pytest.mark.parametrize(
    "text",
    [
        *("2024-02-01", "2024/2/1", "20240201", "2024-02-01T09:30:00Z", "2024-02-01 9:30 AM", "01.02.2024", "1.2.24"),
        *("1 Feb 2024", "01-FEB-24", "01feb2024", "Thursday, February 1st, 2024", "45323", "45323.4"),
    ],
)
def test_dates_that_mean_one_day(text):
    assert parse_dates({"line 2": text}) == {"line 2": datetime.date(2024, 2, 1)}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["05/05/2024", "01/02/2024"], "line 3: the date 01/02/2024 is ambiguous: .* 2 January 2024 or 1 February"),
        (["24-02-13"], "is ambiguous"),
        (["13/02/2024", "02/13/2024"], "line 3: 02/13/2024 has its day and month in another order"),
        (["2024-02-30"], "is no date"),
        (["Feb 2024"], "is no date"),
        (["12"], "is no date"),
    ],
)
def test_an_unclear_date_is_named(cells, message):
    with pytest.raises(UserError, match=message):
        parse_dates({f"line {line}": text for line, text in enumerate(cells, start=2)})


@pytest.mark.parametrize(
    "names",
    [
        ["w0", "W4", "w12"],
        ["Screening", "day -7", "Baseline", "day 7", "wk 4", "Month 3", "week 16", "1 year", "final"],
        ["1", "1.5", "2", "10"],
        ["visit-1", "visit-2", "Visit 10"],
        ["C1D1", "C1D15", "C2D1"],
        ["pre", "post"],
    ],
)
def test_names_sort_in_time(names):
    shuffled = random.Random(0).sample(names, len(names))
    assert [name for _, name in sorted(zip(places_in_time(shuffled), shuffled, strict=True))] == names


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("date", "age", "no column is named date or visit"),
        ("subject", "who", "no column is named subject"),
        ("a.nii.gz,P10", "a.nii.gz,", "line 3: the subject is empty"),
        ("OS", "", "line 4: give OD"),
        ("2024-03-14", "", "line 2: the date or visit is empty"),
        ("c.nii.gz", "a.nii.gz", "line 4: a.nii.gz has an earlier row with other values"),
        (".nii.gz", ".dcm", "no row names any of the scans"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(read, old, new, message):
    with pytest.raises(UserError, match=message):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize("names", [("V2", "w4"), ("relapse", "loading")])
def test_visits_whose_order_is_unclear_are_refused(read, names):
    with pytest.raises(UserError, match="the order of the visits of P1 OD is not clear"):
        read("image,subject,laterality,visit\na,P1,OD,{}\nb,P1,OD,{}".format(*names))


def test_a_further_column_never_takes_the_place_of_one_of_ours(read):
    visits = read("image,subject,laterality,visit,status,timepoint\na,P1,OD,w0,withdrawn,x")
    columns, rows = visits.join(["image", "status", "laterality"], [{"image": str(SCANS[0]), "status": "ok"}])
    assert columns == ["image", "subject", "laterality", "visit", "visits_status", "timepoint", "status"]
    assert [[row[column] for column in columns[1:]] for row in rows] == [["P1", "OD", "w0", "withdrawn", "x", "ok"]]


def test_the_table_gives_the_sides_and_an_option_cannot_contradict_it(read):
    eyes = read(CLEAN).eyes
    assert find_eyes(SCANS, None, "inferior", eyes)[SCANS[2]] == Eye(None, "OS", "inferior")
    with pytest.raises(UserError, match=r"c\.nii\.gz: --laterality gives another laterality"):
        find_eyes(SCANS, None, "OD", eyes)


def test_a_scan_that_is_a_folder_may_be_named_by_one_of_its_files(tmp_path):
    (tmp_path / "export").mkdir()
    (tmp_path / "export/5EF0.xml").touch()
    (tmp_path / "visits.csv").write_text("image,subject,laterality,visit\nexport/5EF0.xml,P1,OD,w0")
    assert list(read_visits(tmp_path / "visits.csv", [tmp_path / "export"]).by_scan) == [tmp_path / "export"]
