import csv
import shutil
from unittest.mock import patch

import pytest
import torch

from monai_ext.bundle import launch
from monai_ext.data.datalist import load_datalist
from monai_ext.locations import recipe_names
from monai_ext.simulation.phantom import write_phantom

SOURCE_ALONE = {"supervised", "contrastive_source", "pair_accuracy_source"}
CONTRASTIVE = SOURCE_ALONE | {"contrastive_target", "pair_accuracy_target"}
WITHOUT_LABELS = {"adapt", "scout", "starter"}  # these have tests of their own
TERMS = {
    "default": {"supervised", "teacher"},
    "from_scratch": {"supervised", "teacher"},
    "baseline": {"supervised"},
    "baseline+upper_bound": {"supervised"},
    "segclr": CONTRASTIVE,
    "segclr+p_augm": CONTRASTIVE,
    "segclr+p_slice": CONTRASTIVE,
    "segclr+c_pool": CONTRASTIVE,
    "segclr+source_only": SOURCE_ALONE,
    **{f"segclr+{name}": CONTRASTIVE for name in ("strong", "same_eye", "queue", "device_pairs", "plain")},
    "by_class": {"supervised", "teacher", "by_class_source", "by_class_target"},
    "segclr+group_norm": CONTRASTIVE,
    "segsiam": CONTRASTIVE,
    "simclr": CONTRASTIVE,
    "simsiam": CONTRASTIVE,
    "contrastive": CONTRASTIVE | {"teacher"},
    "no_teacher": {"supervised"},
    **{name: {"supervised", "teacher"} for name in ("no_cysts", "no_histogram", "no_lighting", "batch_dice")},
    "full_size": {"supervised", "teacher"},
}


def weights(run):
    return torch.cat([value.flatten() for value in torch.load(run / "models/model.pt").values()])


@pytest.fixture(scope="module")
def tiny_list(tmp_path_factory):
    """With B-scans close enough for P_slice to pair different ones."""
    return write_phantom(tmp_path_factory.mktemp("dense"), training=1, validation=1, unlabeled=2, test=1, bscans=16)


@pytest.fixture(scope="module")
def runs(tiny_list, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    with patch("monai_ext.handlers.history.draw_curves"):  # it takes longer than these runs do
        for recipe in TERMS:
            launch.train(
                tiny_list,
                folder / recipe,
                recipe,
                **quick | {"batch_size": 4, "target_batch_size": 4},
                workers=0,
                compile=False,
            )
    return folder


def test_every_overlay_is_tried():
    assert {part for recipe in TERMS for part in recipe.split("+")} == set(recipe_names()) - WITHOUT_LABELS


@pytest.mark.parametrize("recipe", TERMS)
def test_a_recipe_trains_its_own_terms(runs, recipe):
    with (runs / recipe / "history.csv").open() as history:
        columns = next(csv.reader(history))
    assert {name for name in columns if not name.startswith("val_")} == TERMS[recipe] | {
        "step",
        "time",
        "elapsed",
        "loss",
    }


def test_no_two_recipes_are_the_same(runs):
    learned = [recipe for recipe in TERMS if recipe != "full_size"]  # `quick` undoes most of that one
    assert len({weights(runs / recipe).numpy().tobytes() for recipe in learned}) == len(learned)


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA kernels do not repeat bit for bit")
def test_target_labels_reach_neither_training_nor_selection(runs, tiny_list, quick, tmp_path):
    copy = shutil.copytree(tiny_list.parent, tmp_path / "data") / tiny_list.name
    datalist = load_datalist(copy)
    for entry in datalist.test + datalist.target_training:
        entry.label.write_bytes(b"unreadable")
    launch.train(copy, tmp_path / "run", **quick | {"batch_size": 4, "target_batch_size": 4})
    assert torch.equal(weights(tmp_path / "run"), weights(runs / "default"))
