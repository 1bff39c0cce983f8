"""The paper's recipes, as shipped, are a fair comparison."""

import csv
import json
from statistics import fmean

import pytest
import torch

import monai_ext
from monai_ext.bundle import launch
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError
from monai_ext.locations import CONFIGS, recipe_files
from monai_ext.runs.model import Model
from monai_ext.simulation.phantom import write_phantom

PAPER = ("baseline", "segclr", "segsiam", "simclr", "simsiam")
BRIEF = {"epochs": 1, "epoch_length": 2, "mlflow": False}


def trainer_of(recipe, datalist, folder, **settings):
    settings |= {"datalist": datalist, "output_dir": folder}
    workflow = launch.open_workflow([CONFIGS / "train.json", *recipe_files(recipe)], settings)
    workflow.initialize()
    return workflow.trainer


def test_they_differ_only_in_their_method():
    method = {"head", "predictor", "contrastive_loss", "use_unlabeled", "pairing"}
    pretraining = {"pretrain_share", "epoch_length"}  # the next test sees to these
    overlays = [json.loads(recipe_files(name)[0].read_text()) for name in PAPER]
    shared = [{key: value for key, value in overlay.items() if key not in method | pretraining} for overlay in overlays]
    assert shared == [shared[0]] * 5


@pytest.mark.filterwarnings("ignore:.*lr_scheduler.step")
@pytest.mark.parametrize("settings", [{}, {"epochs": 3}])
def test_they_have_the_same_supervised_steps_at_the_same_rates(settings, tiny_list, tmp_path):
    def supervised_rates(recipe):
        trainer, rates = trainer_of(recipe, tiny_list, tmp_path, **settings), []
        for _ in range(trainer.total_steps):
            rates += trainer.lr_scheduler.get_last_lr()
            trainer.lr_scheduler.step()
        return rates[trainer.pretrain_steps :]

    baseline, *others = map(supervised_rates, PAPER)
    assert others == [baseline] * 4


@pytest.mark.parametrize(("recipe", "numbers"), [("segclr", 16 * 24), ("segclr+full_size", 32 * 32)])
def test_c_ch_sees_a_fine_map(recipe, numbers, tiny_list, tmp_path):
    assert trainer_of(recipe, tiny_list, tmp_path).network.head[-1][0].in_features == numbers


def test_the_contrastive_loss_falls_and_pairs_are_found(quick, tmp_path):
    """With one eye of each device, so that telling eyes apart cannot help."""
    datalist = write_phantom(tmp_path / "phantom", training=1, validation=1, unlabeled=1, test=0, bscans=32)
    settings = {"epochs": 1, "epoch_length": 400, "batch_size": 4, "target_batch_size": 4, "channels": [8, 8, 8, 8]}
    settings |= {"view_size": [32, 32], "pixel_mm": [0.024, 0.06]}
    launch.train(datalist, tmp_path / "run", "segclr+same_eye+strong", **quick | settings)
    with (tmp_path / "run/history.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["loss"]]
    chance = torch.tensor(7.0).log().item()
    for domain in ("source", "target"):
        losses, hits = ([float(row[f"{name}_{domain}"]) for row in rows] for name in ("contrastive", "pair_accuracy"))
        assert fmean(losses[-2:]) < min(losses[0] - 0.1, chance - 0.3)
        assert fmean(hits[-2:]) > 2 / 7


def test_a_run_from_another_takes_its_network_and_refuses_another_dilation(tiny_list, trained_run, tmp_path):
    settings = BRIEF | {"init_from": trained_run, "pixel_mm": [0.016, 0.06], "view_size": [48, 64]}
    launch.train(tiny_list, tmp_path / "run", "segclr", **settings)
    assert Model(tmp_path / "run").description["network"] == Model(trained_run).description["network"]
    with pytest.raises(UserError, match="was trained with dilated 0"):
        launch.train(tiny_list, tmp_path / "other", "segclr", **settings, dilated=1)


def test_a_model_of_plain_bscans_predicts_through_that_view_and_is_judged_as_others_are(tiny_list, tmp_path):
    launch.train(tiny_list, tmp_path / "run", "baseline+plain", **BRIEF)
    assert Model(tmp_path / "run").view.plain
    scan = load_datalist(tiny_list).test[0].image
    plain, usual = (monai_ext.load(model).predict(scan) for model in (tmp_path / "run", None))
    assert plain.mask.shape == usual.mask.shape
    assert plain.figures["signal"] == usual.figures["signal"]
    with pytest.raises(UserError, match="was trained with plain_view True"):
        launch.train(tiny_list, tmp_path / "other", init_from=tmp_path / "run", pixel_mm=[0.0125, 0.025], **BRIEF)


@pytest.mark.parametrize(
    ("recipe", "message"), [("starter+plain", "flattened bands"), ("segsiam+queue", "queue has no effect")]
)
def test_an_overlay_that_cannot_work_is_refused(recipe, message, tiny_list, tmp_path):
    with pytest.raises(UserError, match=message):
        launch.train(tiny_list, tmp_path / "run", recipe, **BRIEF)
