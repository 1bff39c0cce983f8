"""Several ranks compute what one process computes on all of their data."""

import numpy as np
import torch
from torch import nn

from monai_ext.classes import IGNORE
from monai_ext.data.cache import SliceCache
from monai_ext.data.datalist import load_datalist
from monai_ext.engines import BandValidator, RetinaInferer, SemiSupervisedTrainer
from monai_ext.losses import JointLoss, LogDiceLoss, NTXentLoss, SimSiamLoss
from monai_ext.networks import MLP, PoolHead, SegCLRNet, UNet
from monai_ext.ranks import average_buffers, rank, world_size
from monai_ext.transforms import RetinaView
from tests.distributed.group import on_ranks


def gradients(contrastive, predictor=False):
    """Of the second of two steps on this rank's share of one batch, in which the shares differ in class and grading."""
    torch.manual_seed(0)
    batch = {key: torch.rand(4, 1, 16, 16) for key in ("image", "image_pair", "target", "target_pair")}
    batch["label"] = torch.cat([torch.randint(3, (2, 1, 16, 16)), torch.randint(2, (2, 1, 16, 16))]).byte()
    batch["label"][3, :, :, 4:] = IGNORE
    unet = UNet(out_channels=3, channels=(4, 8), norm=("group", {"num_groups": 2}))
    network = SegCLRNet(unet=unet, head=PoolHead(channels=8), predictor=MLP() if predictor else None)
    supervised = LogDiceLoss(cross_entropy=1.0)
    SemiSupervisedTrainer(
        device="cpu",
        max_epochs=2,
        train_data_loader=[{key: tensor.chunk(world_size())[rank()] for key, tensor in batch.items()}],
        network=network,
        optimizer=torch.optim.SGD(network.parameters(), 1e-3),
        loss_function=JointLoss(supervised=supervised, contrastive=contrastive, supervised_weight=1, teacher_weight=1),
        precision="float32",
    ).run()
    return {name: weight.grad.numpy() for name, weight in network.named_parameters() if weight.grad is not None}


def gradients_by_loss():
    return {"dice": gradients(None), "nt_xent": gradients(NTXentLoss()), "simsiam": gradients(SimSiamLoss(), True)}


def test_gradients_equal_those_of_one_process_on_the_joined_batch():
    expected = gradients_by_loss()
    assert all(np.abs(expected[loss]["head.2.0.weight"]).max() > 1e-4 for loss in ("nt_xent", "simsiam"))
    for found in on_ranks(gradients_by_loss):
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=2e-6)


def running_mean():
    norm = nn.BatchNorm2d(1, momentum=1.0)
    norm(torch.full((2, 1, 2, 2), 10.0 * rank()))
    average_buffers(norm)
    return norm.running_mean.item()


def test_batch_norm_tracks_the_mean_of_all_ranks():
    assert on_ranks(running_mean) == [5.0, 5.0]


def validate(datalist, folder):
    view = RetinaView(pixel_mm=(0.016, 0.06), height=48)
    scans = SliceCache(datalist=load_datalist(datalist), view=view, folder=folder).validation
    # Each class gets a range of grey levels, so that every B-scan moves the scores.
    greys = torch.linspace(0.6, 0.0, len(scans[0].summary.voxels))
    network = nn.Conv2d(1, len(greys), 1)
    network.load_state_dict({"weight": 2 * greys.view(-1, 1, 1, 1), "bias": -(greys**2)})
    inferer = RetinaInferer(view=view, precision="float32")
    validator = BandValidator(device="cpu", scans=scans, network=network, inferer=inferer)
    validator.run()
    return len(scans), validator.state.metrics


def test_validation_with_fewer_volumes_than_ranks(tiny_list, tmp_path):
    found = on_ranks(validate, tiny_list, tmp_path, ranks=3)
    volumes, scores = expected = validate(tiny_list, tmp_path)
    assert volumes == 1
    assert scores["val_dice"] > 0
    assert found == [expected] * 3
