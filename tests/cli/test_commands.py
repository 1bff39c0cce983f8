import csv
import json
import shutil

import nibabel
import numpy as np
import pytest

from monai_ext.cli import main
from monai_ext.data.datalist import load_datalist
from monai_ext.simulation.treatment import write_study


def run(*arguments):
    return main(list(map(str, arguments)))


def options(settings):
    return [f"--{key}={value}" for key, value in settings.items()]


def rows(path):
    with path.open() as table:
        return list(csv.DictReader(table))


def test_evaluate_scores_the_masks_that_predict_writes(trained_run, tiny_list, tmp_path):
    entry = next(entry for entry in load_datalist(tiny_list).test if entry.domain == "source")
    assert run("predict", entry.image, "--model", trained_run, "--output_dir", tmp_path / "p") == 0
    assert run("evaluate", "--datalist", tiny_list, "--model", trained_run, "--output_dir", tmp_path / "e") == 0
    [file] = map(nibabel.load, (tmp_path / "p").glob("*_seg.nii.gz"))
    mask, truth = np.asarray(file.dataobj), np.asarray(nibabel.load(entry.label).dataobj)
    scores = json.loads((tmp_path / "e/summary.json").read_text())["domains"]["source"]["classes"]
    voxel_nl = np.prod(file.header.get_zooms()) * 1000
    assert mask.any()
    for value, row in enumerate(rows(tmp_path / "p/volumes.csv"), start=1):
        found, true = mask == value, truth == value
        assert float(row["volume_nl"]) == pytest.approx(found.sum() * voxel_nl, rel=1e-3)
        assert scores[row["class"]]["dice"] == pytest.approx(2 * (found & true).sum() / (found.sum() + true.sum()))
        assert scores[row["class"]]["uvd_nl"] == pytest.approx((found ^ true).sum() * voxel_nl, rel=1e-3)


def test_a_bad_file_does_not_stop_the_batch_and_is_retried(trained_run, tiny_list, tmp_path, capsys):
    scan = load_datalist(tiny_list).test[0].image
    for name in "abc":
        (tmp_path / "in" / name).mkdir(parents=True)
        shutil.copy(scan, tmp_path / "in" / name / "oct.nii.gz")
    (tmp_path / "in/b/oct.nii.gz").write_bytes(scan.read_bytes()[:5000])
    command = ["predict", tmp_path / "in", "--model", trained_run, "--output_dir", tmp_path / "out"]
    assert run(*command) == 1
    assert "b/oct.nii.gz" in capsys.readouterr().err
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "out").glob("*_seg.nii.gz")}
    assert len(written) == len(rows(tmp_path / "out/volumes.csv")) / 4 == 2

    shutil.copy(scan, tmp_path / "in/b/oct.nii.gz")
    assert run(*command) == run(*command) == 0
    assert len(rows(tmp_path / "out/volumes.csv")) == 12
    assert written == {path: path.stat().st_mtime_ns for path in written}


def test_a_scan_of_noise_gets_no_figure(trained_run, tiny_list, tmp_path, capsys):
    scan = load_datalist(tiny_list).test[0].image
    image = nibabel.load(scan)
    noise = np.random.default_rng(0).integers(0, 80, image.shape, dtype=np.uint8)
    nibabel.save(nibabel.Nifti1Image(noise, image.affine), tmp_path / "noise.nii")
    assert run("predict", tmp_path / "noise.nii", scan, "--model", trained_run, "--output_dir", tmp_path / "out") == 1
    assert "noise.nii: shows no retina" in capsys.readouterr().err
    assert {row["image"] for row in rows(tmp_path / "out/volumes.csv")} == {str(scan)}


def test_predictions_and_an_evaluation_do_not_overwrite_each_other(trained_run, tiny_list, tmp_path, capsys):
    predict = ["predict", load_datalist(tiny_list).test[0].image, "--model", trained_run, "--output_dir"]
    evaluate = ["evaluate", "--datalist", tiny_list, "--model", trained_run, "--output_dir"]
    assert run(*predict, tmp_path / "p") == run(*evaluate, tmp_path / "e") == 0
    assert run(*predict, tmp_path / "e") == run(*evaluate, tmp_path / "p") == 1
    assert capsys.readouterr().err.count("Choose another output_dir") == 2


def test_from_folders_to_a_model_without_writing_json(tiny_list, quick, tmp_path):
    datalist = load_datalist(tiny_list)
    for folder, entries, field in (
        ("images", datalist.training + datalist.validation, "image"),
        ("masks", datalist.training + datalist.validation, "label"),
        ("other", datalist.unlabeled, "image"),
    ):
        (tmp_path / folder).mkdir()
        for index, entry in enumerate(entries):
            shutil.copy(getattr(entry, field), tmp_path / folder / f"{entry.domain}{index}.nii.gz")
    folders = ["--images", tmp_path / "images", "--masks", tmp_path / "masks", "--unlabeled", tmp_path / "other"]
    assert run("datalist", *folders, "--classes", "IRF,SRF,PED,SHRM", "--output", tmp_path / "list.json") == 0
    assert run("check", "--datalist", tmp_path / "list.json") == 0
    assert run("train", "--datalist", tmp_path / "list.json", "--output_dir", tmp_path / "run", *options(quick)) == 0
    assert (tmp_path / "run/models/model.pt").exists()


def test_the_demo_names_its_pages(tiny_list, quick, tmp_path, capsys):
    shutil.copytree(tiny_list.parent, tmp_path / "phantom")
    write_study(tmp_path / "visits", subjects=1, shape=(192, 200, 9))
    assert run("demo", "--output_dir", tmp_path, *options(quick)) == 0
    printed = capsys.readouterr().err
    for page in (tmp_path / folder / "report.html" for folder in ("evaluation", "predictions", "visits/results")):
        assert page.exists()
        assert str(page) in printed
    with (tmp_path / "visits/results/changes.csv").open() as table:
        changes = [float(row["change_nl"]) for row in csv.DictReader(table) if row["class"] == "IRF"]
    assert 0 == changes[0] > changes[1] > changes[2]
