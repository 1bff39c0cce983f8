import csv
import io

import pytest

from monai_ext.classes import Classes
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError
from tests.data.scans import case, write_list

ROWS = [
    ["image", "label", "other_labels", "section", "subject", "domain", "spacing", "classes"],
    ["images/a.nii.gz", "labels/a.nii.gz", "labels/b.nii.gz;labels/d.nii.gz", "training", "007", "x", "", ""],
    ["images/b.nii.gz", "", "", "unlabeled", "Müller, A", "y", "0.01, 0.002, 0.1", "IRF, SRF, 255=ignore"],
    ["images/c.nii.gz", "labels/c.nii.gz", "", "test", "NA", "y", "", ""],
]


def table(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


CLEAN = table()
VARIANTS = {
    "clean": CLEAN,
    "excel in german": "\ufeffsep=;\n" + table(delimiter=";").replace("0.01, 0.002, 0.1", "0,01 x 0,002 x 0,1 mm"),
    "tabs": table(delimiter="\t"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "title and empty rows": "Scans; by image, 2024\n,,,\n\n" + CLEAN.replace("\r\n", "\n\n,,,\n") + "# end\n",
    "other words": CLEAN.replace("label,other_labels,section,subject", " Mask ,Other labels,SPLIT,Patient ID")
    .replace("training", "Train")
    .replace("unlabeled", "Unlabelled"),
    "windows paths": CLEAN.replace("/", "\\"),
    "NA for empty": CLEAN.replace("b.nii.gz,,,", "b.nii.gz,NA,n/a,").replace("y,,", "y,NaN,-"),
    "further columns, reversed": table([["age", *reversed(row), ""] for row in ROWS]),
    "header repeated": table([*ROWS[:2], ROWS[0], *ROWS[2:]]),
}


@pytest.fixture
def load(tmp_path):
    for name in "abcd":
        case(tmp_path, name)

    def load_text(text):
        (tmp_path / "list.CSV").write_bytes(text.encode())
        return load_datalist(tmp_path / "list.CSV")

    return load_text


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_a_table_as_users_save_it_equals_the_json(tmp_path, load, text):
    expected = write_list(
        tmp_path,
        training=[case(tmp_path, "a", subject="007", domain="x", other_labels=["labels/b.nii.gz", "labels/d.nii.gz"])],
        unlabeled=[case(tmp_path, "b", subject="Müller, A", domain="y", spacing=[0.01, 0.002, 0.1])],
        test=[case(tmp_path, "c", subject="NA", domain="y")],
    )
    assert load(text) == load_datalist(expected)


def test_two_columns_are_enough(load):
    datalist = load("image,label\nimages/a.nii.gz,labels/a.nii.gz\nimages/b.nii.gz\n")
    assert [(section, entry.subject) for section, entry in datalist.entries()] == [
        ("training", "a"),
        ("unlabeled", "b"),
    ]
    assert datalist.classes == Classes(["background", "foreground"], [0, 1])


def test_a_row_that_starts_with_a_hash_is_data(load):
    assert load("subject,image,label\n#1,images/a.nii.gz,labels/a.nii.gz").training[0].subject == "#1"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("image,", "picture,", "no column is named image"),
        ("subject", "subjekt", "unknown column 'subjekt'. If it is the subject"),
        ("subject", "patient number", "unknown column 'patient number'. If it is the subject"),
        ("subject", "Participant ID", "unknown column 'Participant ID'. If it is the subject"),
        ("image,label", "image,segmentation", "unknown column 'segmentation'. If it is the label"),
        ("domain", "scanner", "unknown column 'scanner'. If it is the domain"),
        ("section", "group", "unknown column 'group'. If it is the section"),
        ("domain", "patient", "both 'subject' and 'patient' give the subject"),
        ("test", "", "line 4: the section is empty"),
        ("test", "tset", "line 4: the section is 'tset'. Did you mean 'test'"),
        ("images/c", "images/gone", "line 4: image .*gone.nii.gz does not exist"),
        ('"0.01, 0.002, 0.1"', "0.01,0.002,0.1", "line 3: more cells than the header"),
        ("0.01, 0.002, 0.1", "0,01,0,002", "line 3: spacing is '0,01,0,002'"),
        ("007,x,,", "007,x,,PED", "classes column differs"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(load, old, new, expected):
    with pytest.raises(UserError, match=expected):
        load(CLEAN.replace(old, new))


def test_an_open_quote_hides_no_rows_and_a_line_break_in_a_cell_is_fine(load):
    text = "image,label,comment\nimages/a.nii.gz,labels/a.nii.gz,{}\nimages/b.nii.gz,labels/b.nii.gz,good\n"
    assert len(load(text.format('"blurred,\nbut usable, mostly"')).training) == 2
    with pytest.raises(UserError, match="line 2: a quote is not closed"):
        load(text.format('"blurred'))
