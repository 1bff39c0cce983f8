from copy import deepcopy

import pytest
import torch
from torch import nn

from monai_ext.networks.muon import Muon, orthogonalise


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_the_singular_vectors_stay_and_the_singular_values_come_near_one(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.logspace(-1, 0, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalise(matrix) @ right.T
    assert torch.allclose(values, values.diag().diag(), atol=1e-4)
    assert ((values.diag() > 0.65) & (values.diag() < 1.25)).all()


def test_it_fits_a_convolution_and_continues_from_its_state():
    torch.manual_seed(0)
    truth, images = nn.Conv2d(3, 4, 3), torch.randn(8, 3, 8, 8)

    def fit(network, optimizer, steps):
        for _ in range(steps):
            optimizer.zero_grad()
            (loss := (network(images) - truth(images).detach()).square().mean()).backward()
            optimizer.step()
        return loss.item()

    first, second = nn.Conv2d(3, 4, 3), nn.Conv2d(3, 4, 3)
    optimizer, resumed = Muon(first.parameters(), lr=0.02), Muon(second.parameters(), lr=0.02)
    start = fit(first, optimizer, 3)
    second.load_state_dict(first.state_dict())
    resumed.load_state_dict(deepcopy(optimizer.state_dict()))
    assert fit(first, optimizer, 80) == fit(second, resumed, 80) < start / 50
