import json
import shutil
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.bundle import ConfigParser

from monai_ext.bundle import launch
from monai_ext.classes import Classes
from monai_ext.config_text import literal
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 3}, "no setting 'epoch'. Did you mean 'epochs'"),
        ({"epochs": 0}, "epochs is 0, but must be a whole number from 1"),
        ({"learning_rate": "1e-3x"}, "must be a number above 0"),
        ({"mlflow": "false"}, "must be True or False"),
        ({"view_size": [128]}, "must be a list of 2 values"),
        ({"pixel_mm": [8, 20]}, "a size in mm"),
        ({"network_def::chanels": [4, 8]}, "network_def: UNet got an unexpected keyword argument 'chanels'"),
        ({"loss::_target_": "monai_ext.losses.Joint"}, "there is no component"),
        ({"netwrk::channels": [4, 8]}, "nested setting"),
        ({"pretrain_share": 0.5}, "needs a contrastive loss"),
        ({"contrastive_loss": "@contrastive_losses::nt_xent"}, "needs a projection head"),
        ({"train::batch_size": 2}, "no setting 'train::batch_size'. Did you mean 'batch_size'"),
        ({"temperature": 0.1}, "no effect without a contrastive loss"),
        ({"spacing": [0.01, 0.004]}, "spacing has no effect but in the recipe adapt"),
        ({"head": "c_pool"}, "a reference such as @heads::c_pool"),
        ({"head": "@heads::cpool"}, "refers to @heads::cpool"),
        ({"head": "@heads::c_ch", "contrastive_loss": "@contrastive_losses::simsiam"}, "needs a predictor"),
        ({"norm": "group"}, "does not suit the channels"),
        ({"seed": -1, "batch": 2}, "2 problems"),
    ],
)
def test_a_bad_setting_stops_before_anything_is_written(tiny_list, quick, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        launch.train(tiny_list, tmp_path / "run", **quick | settings)
    assert not (tmp_path / "run").exists()


def test_an_id_of_the_users_own_is_allowed_once_it_is_used(tiny_list, quick, tmp_path):
    launch.train(tiny_list, tmp_path / "run", **quick | {"mine": 1, "epochs": "@mine"})
    assert json.loads((tmp_path / "run/run.json").read_text())["best_epoch"] == 1


@pytest.mark.parametrize(("section", "message"), [("training", "training section"), ("unlabeled", "unlabeled section")])
def test_an_empty_section_is_named(tiny_list, quick, tmp_path, section, message):
    replace(load_datalist(tiny_list), **{section: ()}).save(tmp_path / "list.json")
    with pytest.raises(UserError, match=f"{message} is empty"):
        launch.train(tmp_path / "list.json", tmp_path / "run", **quick, use_unlabeled=True)


def test_weights_that_do_not_fit_are_refused(trained_run, tiny_list, quick, tmp_path):
    with pytest.raises(UserError, match="do not fit the network"):
        launch.train(tiny_list, tmp_path / "adapted", **quick, init_from=trained_run)
    run = shutil.copytree(trained_run, tmp_path / "run")
    torch.save({"model": torch.load(run / "models/model.pt")}, run / "models/model.pt")
    with pytest.raises(UserError, match="do not fit the network"):
        launch.evaluate(tiny_list, run, tmp_path / "out")


def test_a_list_of_other_classes_is_not_scored(trained_run, tiny_list, tmp_path):
    others = Classes(["background", "foci", "hole", "scar", "vessel"], range(5))
    replace(load_datalist(tiny_list), classes=others).save(tmp_path / "list.json")
    with pytest.raises(UserError, match="IRF, SRF"):
        launch.evaluate(tmp_path / "list.json", trained_run, tmp_path / "out")


def test_a_run_of_a_later_format_is_refused(trained_run, tiny_list, tmp_path):
    run = shutil.copytree(trained_run, tmp_path / "run")
    (run / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(UserError, match="format 99"):
        launch.evaluate(tiny_list, run, tmp_path / "out")


@given(st.text("$@%#:'\"\\ aé\n.json"))
def test_literal_text_survives_the_config_parser(text):
    assert ConfigParser({"a": 1, "text": literal(text)}).get_parsed_content("text") == text


def test_class_names_and_paths_stay_text(tiny_list, quick, tmp_path):
    names = ["background", "$1/0", "@epochs", "%a.json", "<b>#"]
    folder = tmp_path / "$x @y %z #1"
    replace(load_datalist(tiny_list), classes=Classes(names, range(5))).save(folder / "list.json")
    launch.train(folder / "list.json", folder / "run", **quick)
    paths = {"datalist": folder / "list.json", "output_dir": folder / "out"}
    launch.run_configs([folder / "run/configs/evaluate.json"], paths)
    assert json.loads((folder / "out/summary.json").read_text())["classes"] == names[1:]


def test_a_copy_of_a_training_scan_among_the_test_scans_stops_training(tiny_list, quick, tmp_path):
    datalist = load_datalist(tiny_list)
    copy = replace(datalist.test[0], image=shutil.copy(datalist.training[0].image, tmp_path / "copy.nii.gz"))
    replace(datalist, test=(copy,)).save(tmp_path / "list.json")
    with pytest.raises(UserError, match="hold the same scan"):
        launch.train(tmp_path / "list.json", tmp_path / "run", **quick)


def test_weights_of_another_grid_are_refused(trained_run, tiny_list, quick, tmp_path):
    with pytest.raises(UserError, match="was trained with pixel_mm"):
        launch.train(tiny_list, tmp_path / "run", **quick | {"pixel_mm": [0.06, 0.016]}, init_from=trained_run)
