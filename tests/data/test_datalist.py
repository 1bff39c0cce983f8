import json
import shutil
from dataclasses import replace

import pytest

from monai_ext.classes import Classes
from monai_ext.data.datalist import Entry, load_datalist
from monai_ext.errors import UserError
from tests.data.scans import block, case, speckle, write_list, write_nifti


def refusal(path):
    with pytest.raises(UserError) as error:
        load_datalist(path)
    return str(error.value)


def test_paths_are_relative_to_the_list_and_fields_have_defaults(tmp_path, monkeypatch):
    write_list(tmp_path, training=[case(tmp_path, "a")], unlabeled=[case(tmp_path, "b")["image"]])
    monkeypatch.chdir(tmp_path / "images")
    datalist = load_datalist("../list.json")
    assert datalist.classes == Classes(["background", "IRF", "SRF"], [0, 1, 2])
    assert datalist.ignore == (255,)
    assert datalist.training == (Entry(tmp_path / "images/a.nii.gz", tmp_path / "labels/a.nii.gz", (), "a", "source"),)
    assert datalist.unlabeled == (Entry(tmp_path / "images/b.nii.gz", None, (), "b", "target"),)


def test_labels_under_unlabeled_are_dropped(tmp_path):
    entry = case(tmp_path, "a", other_labels=["labels/a.nii.gz"])
    (loaded,) = load_datalist(write_list(tmp_path, unlabeled=[entry])).unlabeled
    assert (loaded.label, loaded.other_labels) == (None, ())


def test_scans_of_one_name_are_different_subjects(tmp_path):
    path = write_list(tmp_path, training=[case(tmp_path, "p1/oct")], test=[case(tmp_path, "p2/oct")])
    assert [entry.subject for _, entry in load_datalist(path).entries()] == ["p1/oct", "p2/oct"]


def test_a_scan_keeps_its_stated_subject_in_every_section(tmp_path):
    entry = case(tmp_path, "a", subject=7)
    assert load_datalist(write_list(tmp_path, training=[entry], unlabeled=[entry["image"]])).unlabeled[0].subject == "7"


def test_an_entrys_spacing_beats_its_domains(tmp_path):
    training = [case(tmp_path, "a", domain="x"), case(tmp_path, "b", domain="X", spacing=[0.01, 0.002])]
    path = write_list(tmp_path, training=training, test=[case(tmp_path, "c")], spacing={"x": [0.03, 0.004, 0.05]})
    spacings = [entry.spacing for _, entry in load_datalist(path).entries()]
    assert spacings == [(0.03, 0.004, 0.05), (0.01, 0.002), None]


def test_a_saved_list_loads_back_equal_from_anywhere(tmp_path):
    data = tmp_path / "data"
    write_nifti(data / "second.nii", block())
    target = case(data, "t", subject="Müller", domain="cirrus")
    path = write_list(
        data,
        labels={"3": "background", "10": "IRF", "2": "SRF", "0": "ignore", "9": "Ignore"},
        training=[case(data, "a", other_labels=["second.nii"], spacing=[0.01, 0.002, 0.1])],
        unlabeled=[target],
        target_training=[target],
        test=[case(data, "c")["image"]],
    )
    datalist = load_datalist(path)
    assert (datalist.classes.values, datalist.ignore) == ((3, 2, 10), (0, 9))
    upper_bound = replace(datalist, training=datalist.target_training)
    for derived, saved in ((datalist, data / "copy.json"), (upper_bound, tmp_path / "elsewhere/copy.json")):
        derived.save(saved)
        assert load_datalist(saved) == derived
    moved = shutil.move(data, tmp_path / "moved")
    assert load_datalist(moved / "copy.json").training[0].image == moved / "images/a.nii.gz"


def test_every_structural_problem_is_reported_at_once(tmp_path):
    twice, leaked = case(tmp_path, "twice"), case(tmp_path, "leaked")
    path = write_list(
        tmp_path,
        training=[
            case(tmp_path, "a", subject="P 1", subjcet="x"),
            {"image": "gone.nii.gz", "label": "gone_too.nii.gz"},
            case(tmp_path, "b")["image"],
            case(tmp_path, "c", spacing=[0.01, -1, 1]),
            twice,
            twice,
            leaked,
        ],
        test=[case(tmp_path, "d", subject="p\N{NO-BREAK SPACE}1"), leaked],
        unlabelled=[],
        spacing={"sorce": [0.01, 0.002, 0.1]},
    )
    message = refusal(path)
    assert message.startswith("10 problems")
    for expected in (
        "unknown section 'unlabelled'. Did you mean 'unlabeled'?",
        "training entry 1: unknown key 'subjcet'. Did you mean 'subject'?",
        "gone.nii.gz does not exist",
        "gone_too.nii.gz does not exist",
        "images/b.nii.gz has no label",
        "training entry 4: spacing is [0.01, -1, 1]",
        "'sorce', which no scan has. Did you mean 'source'?",
        "twice.nii.gz is listed 2 times in training",
        "leaked.nii.gz is in training and test",
        "subject 'P 1' is in training and test",
    ):
        assert expected in message


@pytest.mark.parametrize(
    ("first", "second", "allowed"),
    [
        ("training", "unlabeled", True),
        ("unlabeled", "target_training", True),
        ("training", "validation", False),
        ("validation", "unlabeled", False),
        ("validation", "test", False),
        ("unlabeled", "test", False),
        ("test", "target_training", False),
    ],
)
def test_held_out_subjects_are_in_no_other_section(tmp_path, first, second, allowed):
    sections = {first: [case(tmp_path, "a", subject="p")], second: [case(tmp_path, "b", subject="p")]}
    path = write_list(tmp_path, **sections)
    if allowed:
        assert [section for section, _ in load_datalist(path).entries()] == [first, second]
    else:
        assert f"subject 'p' is in {first} and {second}" in refusal(path)


def test_a_link_does_not_hide_a_leak(tmp_path):
    entry = case(tmp_path, "a")
    (tmp_path / "link.nii.gz").symlink_to(tmp_path / entry["image"])
    assert "is in training and test" in refusal(write_list(tmp_path, training=[entry], test=["link.nii.gz"]))


def test_a_mask_belongs_to_one_scan(tmp_path):
    training = [case(tmp_path, "a"), case(tmp_path, "b", label="labels/a.nii.gz")]
    message = refusal(write_list(tmp_path, training=[*training, case(tmp_path, "c", label="images/c.nii.gz")]))
    assert "labels/a.nii.gz is the mask of" in message
    assert "c.nii.gz is listed both as a scan and as a mask" in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"", "not valid JSON"),
        (b'{"training": [],}', "line 1 column"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "has the form"),
        (b"{}", "lists no scans"),
        (b'{"test": [], "test": []}', "'test' occurs 2 times"),
        (b'{"training": {"image": "a"}}', "must be a list"),
        (b'{"training": [3]}', "write it as"),
        (b'{"test": [{"image": ["a", "b"]}]}', "must be one path"),
        (b'{"test": ["' + b"x" * 5000 + b'"]}', "does not exist"),
        ('{"name": "\xfc"}'.encode("latin-1"), "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_file_is_named_with_the_cause(tmp_path, text, expected):
    (tmp_path / "list.json").write_bytes(text)
    message = refusal(tmp_path / "list.json")
    assert "list.json" in message
    assert expected in message


def test_other_files_are_refused_unread(tmp_path):
    assert "does not exist" in refusal(tmp_path / "list.json")
    assert "a .json or .csv file" in refusal(write_nifti(tmp_path / "a.nii", speckle("a")))
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(2**30)
    assert "64 MB at most" in refusal(tmp_path / "huge.csv")


@pytest.mark.parametrize(
    ("masks", "names", "values"),
    [([255, 255], ("foreground",), (255,)), ([1, 3], ("class_1", "class_3"), (1, 3))],
)
def test_classes_that_are_not_stated_come_from_the_training_masks(tmp_path, masks, names, values):
    training = [case(tmp_path, f"s{number}", block(value)) for number, value in enumerate(masks)]
    (tmp_path / "list.json").write_text(json.dumps({"training": training, "test": [case(tmp_path, "t", block(9))]}))
    assert load_datalist(tmp_path / "list.json").classes == Classes(("background", *names), (0, *values))


@pytest.mark.parametrize("graded", [["srf"], "Subretinal fluid;"])
def test_an_entry_may_grade_only_some_classes(tmp_path, graded):
    entries = [case(tmp_path, "a", graded=graded), case(tmp_path, "b")]
    datalist = load_datalist(write_list(tmp_path, training=entries))
    assert [datalist.graded_classes(entry) for entry in datalist.training] == [[2], [1, 2]]
    datalist.save(tmp_path / "saved.json")
    assert load_datalist(tmp_path / "saved.json") == datalist
    with pytest.raises(UserError, match="graded names 'PED', which is no class"):
        load_datalist(write_list(tmp_path, training=[case(tmp_path, "a", graded=["PED"])]))
