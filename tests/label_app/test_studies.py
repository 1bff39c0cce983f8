"""The studies folder: its formats, its labels, and the split into training and validation."""

import json
import shutil
import subprocess
import sys
from itertools import product

import nibabel
import numpy as np
import pytest
import SimpleITK

from monai_ext.classes import IGNORE, Classes
from monai_ext.cli import main
from monai_ext.data.cases import read_case, read_classes
from monai_ext.errors import UserError
from monai_ext.io import read_volume, write_mask
from monai_ext.label_app.infer import Segment
from monai_ext.label_app.served_model import ServedModel
from monai_ext.label_app.split import split_studies
from monai_ext.label_app.studies import Studies
from monai_ext.label_app.train import Adapt
from monai_ext.runs.model import Model
from tests.io import writers
from tests.label_app.servers import fill_studies, save_like, voxels

SPREAD = Classes(["background", "IRF", "SRF", "PED", "SHRM"], [0, 64, 128, 255, 300])


@pytest.fixture
def entries(tiny_list, tmp_path):
    return fill_studies(tmp_path / "studies", tiny_list)


def test_nifti_holds_label_values_and_nrrd_counts_from_one(trained_run, entries, tmp_path):
    run = shutil.copytree(trained_run, tmp_path / "run")
    description = Model(run).description
    description["classes"]["values"] = SPREAD.values
    (run / "configs/model.json").write_text(json.dumps(description))
    segment = Segment(ServedModel(run, tmp_path), tmp_path)
    request = {"image": entries["eye01"].image, "name": "eye01"}

    nifti, by_value = segment(request)
    nrrd, by_place = segment(request | {"result_extension": ".nrrd", "result_dtype": "uint8"})
    places = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(nrrd)).T
    assert places.any()
    assert np.array_equal(np.array(SPREAD.values)[places], voxels(nifti))
    assert list(by_value["label_names"].values()) == [64, 128, 255, 300]
    assert list(by_place["label_names"].values()) == [1, 2, 3, 4]
    with pytest.raises(UserError, match="uint8 cannot hold the label value 300"):
        segment(request | {"result_dtype": "uint8"})


def test_a_label_is_stored_in_label_values_and_replaces_one_of_another_format(entries, tmp_path):
    studies, entry = Studies(tmp_path / "studies", SPREAD, tmp_path), entries["eye01"]
    save_like(np.full_like(voxels(entry.label), 254), entry.image, tmp_path / "studies/labels/final/eye01.nii")
    segments = [{"name": name, "idx": index} for index, name in SPREAD.foreground.items()]
    studies.save_label("eye01", str(entry.label), "final", {"label_info": segments, "bscans": [2]})

    listed, stored = studies.contents()
    label = read_case(stored["eye01"], listed)[1]
    assert np.array_equal(label[..., 2], voxels(entry.label)[..., 2])
    assert (np.delete(label, 2, axis=2) == IGNORE).all()
    assert set(np.unique(voxels(stored["eye01"].label))) <= {254, *SPREAD.values}


def test_a_label_adds_to_the_earlier_grading_of_which_a_copy_stays(entries, tmp_path):
    studies, entry = Studies(tmp_path / "studies", Model().classes, tmp_path), entries["eye01"]
    truth, labels = voxels(entry.label), tmp_path / "studies/labels"
    studies.save_label("eye01", str(entry.label), "final", {"bscans": [1, 2, 3]})
    first = (labels / "final/eye01.nii.gz").read_bytes()
    dry = save_like(0 * truth, entry.image, tmp_path / "dry.nii.gz")
    studies.save_label("eye01", dry, "final", {"bscans": [3, 4]})

    wanted = np.full_like(truth, IGNORE)
    wanted[..., 1:3], wanted[..., 3:5] = truth[..., 1:3], 0
    assert truth[..., 1:3].any()
    assert np.array_equal(voxels(labels / "final/eye01.nii.gz"), wanted)
    studies.save_label("eye01", dry, "final", {})
    assert (labels / "earlier/eye01/final_001.nii.gz").read_bytes() == first
    assert np.array_equal(voxels(labels / "earlier/eye01/final_002.nii.gz"), wanted)
    with pytest.raises(UserError, match="holds labels of 1 IRF, 2 SRF, 3 PED, 4 SHRM, but the model has 64 IRF"):
        Studies(tmp_path / "studies", SPREAD, tmp_path)


@pytest.mark.parametrize("name", writers.FORMATS)
def test_every_format_is_one_file_on_which_its_mask_and_its_label_lie(name, tmp_path):
    (tmp_path / "studies/patient").mkdir(parents=True)
    scan, spacing = writers.write(tmp_path / "studies/patient", name, writers.retina())
    studies = Studies(tmp_path / "studies", Model().classes, tmp_path / "scratch", spacing=spacing)
    [image_id] = studies.list_images()
    volume = read_volume(scan, spacing)
    shown = SimpleITK.ReadImage(
        shutil.copy(studies.get_image_uri(image_id), tmp_path / studies.get_image_info(image_id)["name"])
    )

    bright = (volume.voxels > np.median(volume.voxels)).astype(np.uint8)
    write_mask(bright, volume, tmp_path / "mask.nrrd")
    mask = SimpleITK.Resample(
        SimpleITK.ReadImage(tmp_path / "mask.nrrd"), shown, interpolator=SimpleITK.sitkNearestNeighbor
    )
    grey = SimpleITK.GetArrayFromImage(shown)
    assert np.array_equal(SimpleITK.GetArrayFromImage(mask), grey > np.median(grey))

    SimpleITK.WriteImage(mask, tmp_path / "label.nii.gz")
    studies.save_label(image_id, str(tmp_path / "label.nii.gz"), "final", {})
    listed, entries = studies.contents()
    assert np.array_equal(read_classes(entries[image_id].label, volume, listed), bright)


def test_a_scan_never_changes_sides_and_both_sides_get_fluid(trained_run, entries, tmp_path):
    studies, record = Studies(tmp_path / "studies", Model(trained_run).classes, tmp_path), tmp_path / "split.json"
    dry = np.zeros_like(voxels(entries["eye01"].label))
    studies.save_label("eye01", save_like(dry, entries["eye01"].image, tmp_path / "dry.nii.gz"), "final", {})
    studies.save_label("eye02", str(entries["eye02"].label), "final", {})
    with pytest.raises(UserError, match="two labelled scans with fluid"):
        split_studies(*studies.contents(), record)

    training, validation = set(), set()
    for name in ("eye03", "eye04", "eye05", "eye06", "eye07"):
        studies.save_label(name, str(entries[name].label), "final", {})
        listed = split_studies(*studies.contents(), record)
        training |= {entry.subject for entry in listed.training}
        validation |= {entry.subject for entry in listed.validation}
    assert "eye01" in training
    assert (len(training), len(validation), training & validation) == (6, 1, set())


@pytest.mark.parametrize(("name", "pattern"), [("{}/visit{}", None), ("site-{}-{}", "site-([a-z]+)")])
def test_a_patient_is_on_one_side_with_all_their_scans(entries, tmp_path, name, pattern):
    root, record, entry = tmp_path / "clinic", tmp_path / "split.json", entries["eye01"]
    (root / "labels/final").mkdir(parents=True)
    ids = {}
    for patient, visit in product(["ann", "bob", "cem"], range(3)):
        scan = root / f"{name.format(patient, visit)}.nii.gz"
        scan.parent.mkdir(exist_ok=True)
        shutil.copy(entry.image, scan)
        ids[patient, visit] = name.format(patient, visit).replace("/", "_")
        if visit < 2:
            shutil.copy(entry.label, root / f"labels/final/{ids[patient, visit]}.nii.gz")
    # Release 0.1 chose a side for each scan.
    record.write_text(json.dumps({ids["ann", 0]: "validation", ids["ann", 1]: "training"}))

    listed = split_studies(*Studies(root, Model().classes, tmp_path, subject_pattern=pattern).contents(), record)
    [held_out] = {entry.subject for entry in listed.validation}
    assert (held_out != "ann", len(listed.validation), len(listed.training)) == (True, 2, 4)
    others = {"ann", "bob", "cem"} - {held_out}
    assert {entry.subject for entry in listed.training} == {entry.subject for entry in listed.unlabeled} == others


def test_without_a_model_a_round_starts_from_the_starter_and_passes_over_a_bad_scan(entries, tmp_path, monkeypatch):
    served = ServedModel(None, tmp_path / "runs")
    studies = Studies(tmp_path / "studies", served.predictor.model.classes, tmp_path)
    for name in ("eye01", "eye02"):
        studies.save_label(name, str(entries[name].label), "final", {})
    (tmp_path / "studies/damaged.nii").write_bytes(b"no scan")
    commands = []
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: commands.append(command) or sys.exit())
    with pytest.raises(SystemExit):
        Adapt(served)({"max_epochs": 1, "epoch_length": 1}, studies)
    monkeypatch.undo()
    # The round's own command, in this process, which saves starting another.
    assert main([*commands[0][commands[0].index("train") :], "--mlflow=False"]) == 0
    trained = Model(tmp_path / "runs/round_001")
    assert (trained.record["settings"]["init_from"], trained.outputs) == (Model().id, Model().outputs)


@pytest.mark.parametrize("folder", ["studies", "studies/labels/final"])
def test_two_files_with_one_id_are_refused(entries, tmp_path, folder):
    studies = Studies(tmp_path / "studies", SPREAD, tmp_path)
    studies.save_label(
        "eye01",
        save_like(0 * voxels(entries["eye01"].label), entries["eye01"].image, tmp_path / "dry.nii.gz"),
        "final",
        {},
    )
    nibabel.save(nibabel.load(entries["eye02"].image), tmp_path / folder / "eye01.nii")
    with pytest.raises(UserError, match=r"eye01.nii.* have the same id"):
        studies.contents()
