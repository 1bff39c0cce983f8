import json

import pytest
import torch

from monai_ext.bundle import launch
from monai_ext.errors import UserError
from monai_ext.locations import BUNDLE, recipe_files
from monai_ext.runs.model import Model
from monai_ext.runs.starter import join_runs


def test_the_scouts_recipe_trains_a_run_that_joins_the_starter(tmp_path):
    brief = {"epochs": 1, "epoch_length": 2, "simulated_batch_size": 2, "simulated_validation::count": 2}
    launch.train(None, tmp_path / "scout", recipe="scout", mlflow=False, **brief)
    join_runs(BUNDLE, tmp_path / "scout", tmp_path / "bundle")

    models = Model(tmp_path / "bundle"), Model(), Model(tmp_path / "scout")
    joined, starter, scout = (model.load_into(model.network()).eval() for model in models)
    images = torch.rand(1, 1, 64, 64)
    assert torch.equal(joined(images), starter(images))
    assert torch.equal(joined.scout(images), scout(images))
    with pytest.raises(UserError, match="starter's run first"):
        join_runs(tmp_path / "scout", BUNDLE, tmp_path / "other")


def test_the_shipped_scout_is_the_recipes_network():
    recipe = json.loads(recipe_files("scout")[0].read_text())
    shipped = Model().description["network"]["scout"]
    assert all(shipped[name] == recipe[name] for name in ("channels", "norm", "patch"))
