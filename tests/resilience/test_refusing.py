"""What a run folder refuses, and that it is left as it was."""

import json
import re
import shutil

import nibabel
import numpy as np
import pytest

from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError
from tests.resilience.events import assert_same_result, contents, in_child, train


def assert_refused(message, datalist, run, settings):
    before = contents(run)
    with pytest.raises(UserError, match=message):
        train(datalist, run, settings)
    assert contents(run) == before


@pytest.fixture
def own_list(tiny_list, tmp_path):
    return shutil.copytree(tiny_list.parent, tmp_path / "data") / tiny_list.name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dropout": 0.3}, "dropout was 0.2 and is now 0.3"),
        ({"epochs": 4, "seed": 7}, "seed was 0 and is now 7; epochs was 3 and is now 4"),
        ({"optimizer::eps": 0.1}, "optimizer::eps was not given and is now 0.1"),
    ],
)
def test_a_changed_setting_is_named(tiny_list, settings, stopped, change, message):
    assert_refused(message, tiny_list, stopped, settings | change)


@pytest.mark.parametrize(("section", "part"), [("unlabeled", "image"), ("training", "label")])
def test_a_scan_with_one_changed_voxel_is_named(own_list, settings, stopped, section, part):
    entry = getattr(load_datalist(own_list), section)[1]
    image = nibabel.load(getattr(entry, part))
    voxels = np.asarray(image.dataobj).copy()
    voxels[0, 0, 0] = voxels[0, 0, 0] == 0
    nibabel.save(nibabel.Nifti1Image(voxels, image.affine, image.header), getattr(entry, part))
    assert_refused(f"but {re.escape(str(entry.image))} in {section} is new, or [^;]*$", own_list, stopped, settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [(list.pop, "number of scans in unlabeled was 2 and is now 1"), (list.reverse, "order of the scans in unlabeled")],
)
def test_a_changed_list_is_named(own_list, settings, stopped, change, message):
    document = json.loads(own_list.read_text())
    change(document["unlabeled"])
    own_list.write_text(json.dumps(document))
    assert_refused(message, own_list, stopped, settings)


def test_the_folder_names_no_scan_and_no_subject(tiny_list, stopped):
    everything = b"".join(contents(stopped).values())
    for _, entry in load_datalist(tiny_list).entries():
        for identifier in (entry.subject, entry.image.name, str(entry.image.parent)):
            assert identifier.encode() not in everything


@pytest.mark.parametrize("change", [{}, {"seed": 1}])
def test_a_finished_run_is_never_overwritten(tiny_list, settings, unbroken, change):
    assert_refused("holds a finished run", tiny_list, unbroken, settings | change)


@pytest.mark.parametrize(("name", "text"), [("notes.txt", "mine"), ("run.json", '{"tool": "another"}')])
def test_a_folder_with_other_files(tiny_list, settings, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert_refused("holds other files", tiny_list, tmp_path, settings)


def test_a_folder_of_a_later_format(tiny_list, settings, stopped):
    (stopped / "run.json").write_text('{"format_version": 99}')
    assert_refused("format 99. Upgrade", tiny_list, stopped, settings)


def test_a_second_run_aimed_at_a_busy_folder(tiny_list, settings, unbroken, tmp_path):
    refusals = []
    train(tiny_list, tmp_path, settings, {5: lambda _: refusals.append(in_child(train, tiny_list, tmp_path, settings))})
    assert "another run is writing to it" in str(refusals[0])
    assert_same_result(tmp_path, unbroken)
