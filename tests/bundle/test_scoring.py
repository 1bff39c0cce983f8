import json
import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from monai_ext.bundle import launch
from monai_ext.classes import Classes
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError


def evaluate(datalist, run, folder, **settings):
    datalist.save(folder / "list.json")
    launch.evaluate(folder / "list.json", run, folder / "out", **settings)
    return json.loads((folder / "out/summary.json").read_text())


@pytest.fixture(scope="module")
def listed(tiny_list):
    """Only the test scan of the source device."""
    whole = load_datalist(tiny_list)
    test = tuple(entry for entry in whole.test if entry.domain == "source")
    return replace(whole, training=(), validation=(), unlabeled=(), target_training=(), test=test)


@pytest.fixture(scope="module")
def plain(listed, trained_run, tmp_path_factory):
    return evaluate(listed, trained_run, tmp_path_factory.mktemp("plain"))["domains"]["source"]["classes"]


def test_classes_are_matched_by_name(listed, plain, trained_run, tmp_path):
    classes = Classes(("background", "scar", "subretinal fluid", "foci", "atrophy"), range(5))
    summary = evaluate(replace(listed, classes=classes), trained_run, tmp_path)
    assert plain["SRF"]["tp"] + plain["SRF"]["fn"] > 0
    assert summary["domains"]["source"]["classes"] == {"subretinal fluid": plain["SRF"]}
    assert [note.partition(": ")[2] for note in summary["notes"][1:]] == ["scar, foci, atrophy.", "IRF, PED, SHRM."]

    with pytest.raises(UserError, match="the model finds IRF, SRF"):
        evaluate(replace(listed, classes=Classes(("background", "fluid"), (0, 1))), trained_run, tmp_path)


def test_a_class_is_not_scored_where_it_is_not_graded(listed, plain, trained_run, tmp_path):
    [entry] = listed.test
    image = nib.load(entry.label)
    only_irf = np.where(np.asarray(image.dataobj) == 1, 1, 0).astype(np.uint8)
    nib.save(nib.Nifti1Image(only_irf, image.affine), tmp_path / "irf.nii.gz")
    copy = shutil.copy(entry.image, tmp_path / "copy.nii.gz")
    partial = replace(entry, image=copy, label=tmp_path / "irf.nii.gz", other_labels=(), graded=("IRF",))
    summary = evaluate(replace(listed, test=(partial, entry)), trained_run, tmp_path)
    scores = summary["domains"]["source"]["classes"]
    assert scores["IRF"]["fn"] == 2 * plain["IRF"]["fn"]
    assert sum(plain[name]["fp"] for name in ("SRF", "PED", "SHRM")) > 0
    for name in ("SRF", "PED", "SHRM"):
        assert scores[name] == plain[name]
        assert set(summary["volumes"][0]["classes"][name].values()) == {None}


def test_a_scan_that_the_model_was_trained_on_is_scored_apart(listed, plain, tiny_list, trained_run, tmp_path, capsys):
    trained = load_datalist(tiny_list).training[0]
    copy = replace(trained, image=shutil.copy(trained.image, tmp_path / "renamed.nii.gz"))
    summary = evaluate(replace(listed, test=(*listed.test, copy)), trained_run, tmp_path)
    assert summary["seen"] == [str(copy.image)]
    assert summary["domains"]["source"]["classes"] == plain
    assert summary["domains"]["source (trained on)"]["volumes"] == 1
    assert str(copy.image) in capsys.readouterr().out


def test_a_run_of_release_0_1_knows_its_training_scans_too(format_1, tmp_path):
    whole = load_datalist(format_1 / "phantom/datalist.json")
    seen = whole.training[0], whole.validation[0]
    mixed = replace(whole, training=(), validation=(), test=(*seen, whole.test[0]))
    assert evaluate(mixed, format_1 / "finished", tmp_path)["seen"] == [str(entry.image) for entry in seen]
