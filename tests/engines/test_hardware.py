"""What the settings ask of a GPU, seen without one."""

from types import SimpleNamespace

import pytest
import torch

from monai_ext.engines.hardware import kernels, set_up_device


@pytest.mark.parametrize(("name", "chosen"), [("auto", "cuda:3"), ("cuda", "cuda:3"), ("cuda:1", "cuda:1")])
def test_under_torchrun_a_rank_takes_its_own_gpu(name, chosen, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "empty", lambda _, device: SimpleNamespace(device=torch.device(device)))
    assert set_up_device(name) == torch.device(chosen)


@pytest.mark.parametrize(("precision", "allowed"), [("float32", False), ("auto", True)])
def test_float32_forbids_tf32_and_leaves_the_process_as_it_was(precision, allowed):
    cuda = torch.device("cuda")
    with kernels(cuda, precision, search=True), kernels(cuda, precision):
        assert (torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark) == (allowed, True)
    assert (torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark) == (True, False)
