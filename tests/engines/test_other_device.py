"""What a GPU needs of a step, checked without one: PyTorch's meta device holds no values and mixes with no other."""

from contextlib import nullcontext

import pytest
import torch
from torch.overrides import TorchFunctionMode

from monai_ext.bundle.launch import open_workflow
from monai_ext.locations import CONFIGS, recipe_files


class NoFloat64(TorchFunctionMode):
    """Apple's GPUs have none."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        assert not (isinstance(result, torch.Tensor) and result.is_meta and result.dtype == torch.float64), function
        return result


@pytest.mark.parametrize("recipe", ["default+contrastive+queue+by_class", "segsiam"])
def test_a_step_stays_on_its_device_and_reads_no_value_back(recipe, tiny_list, quick, tmp_path, monkeypatch):
    # The meta device has no autocast, generator or fused optimizer.
    generator = torch.Generator()
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch, "Generator", type("Generator", (), {"__new__": lambda *_: generator}))
    settings = {"datalist": tiny_list, "output_dir": tmp_path, "device": "meta", "optimizer::fused": False}
    settings |= {"teacher_start": 0, "train::handlers": [], "epochs": 1}
    if recipe.startswith("default"):
        settings |= {"start::anatomy": True, "train::trainer::anchor": "$starts.deepcopy(@unet)"}
    workflow = open_workflow([CONFIGS / "train.json", *recipe_files(recipe)], quick | settings)
    workflow.initialize()
    trainer = workflow.trainer
    with NoFloat64():
        trainer.run()
    assert trainer.state.iteration == quick["epoch_length"]
    assert all(term.is_meta for term in trainer.state.output[0].values())
