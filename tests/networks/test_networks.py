import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from monai_ext.errors import UserError
from monai_ext.networks import MLP, ChannelHead, PoolHead, SegCLRNet, UNet, WeightAverage


@given(st.integers(5, 40), st.integers(5, 40), st.integers(1, 2), st.integers(0, 2))
def test_the_unet_takes_any_size(rows, columns, patch, dilated):
    unet = UNet(out_channels=3, channels=(4, 8, 12), patch=patch, dilated=dilated).eval()
    features = unet.encoder(torch.rand(2, 1, rows, columns))
    assert features[-1].shape == (2, 12, *unet.encoder.out_size((rows, columns)))
    assert unet(torch.rand(2, 1, rows, columns)).shape == (2, 3, rows, columns)


def test_c_pool_forgets_the_layout_and_c_ch_keeps_it():
    torch.manual_seed(0)
    features = torch.randn(2, 8, 3, 4)
    pool, channel = PoolHead(channels=8), ChannelHead(channels=8, size=(3, 4))
    assert pool(features).shape == channel(features).shape == (2, 128)
    assert torch.allclose(pool(features), pool(features.flip(3)), atol=1e-5)
    assert not torch.allclose(channel(features), channel(features.flip(3)), atol=0.1)


def test_embedded_views_skip_the_decoder_and_follow_the_segmented_ones():
    network = SegCLRNet(unet=UNet(out_channels=2, channels=(4, 8)), head=PoolHead(channels=8), predictor=MLP())
    decoded = []
    network.unet.classify.register_forward_hook(lambda _, inputs, output: decoded.append(len(output)))
    images = torch.rand(5, 1, 8, 8)
    outputs = network(images[:2], images[2:])
    assert decoded == [2]
    assert torch.allclose(outputs["projections"], network.head(network.unet.encoder(images)[-1]), atol=1e-5)
    assert torch.equal(outputs["predictions"], network.predictor(outputs["projections"]))


@pytest.mark.parametrize(("decay", "step", "moved"), [(0.9, 1000, 0.1), (0.9, 5, 0.5), (0.9, 0, 1), (0, 1000, 1)])
def test_the_average_moves_by_its_stated_share(decay, step, moved):
    network = nn.BatchNorm1d(1)
    average = WeightAverage(network=network, decay=decay)
    average.follow(network)
    nn.init.constant_(network.bias, 1)
    network.running_mean += 1
    average.update(step)
    assert average.network.bias.item() == average.network.running_mean.item() == pytest.approx(moved)


def test_batch_norm_treats_both_views_of_a_pair_alike():
    torch.manual_seed(0)
    parts = {"unet": UNet(out_channels=2, channels=(4, 8), norm="batch"), "head": PoolHead(channels=8)}
    source, target = torch.rand(3, 1, 8, 8), 5 * torch.rand(3, 1, 8, 8)
    together, apart = (
        SegCLRNet(**parts, **arguments)(source, torch.cat([target, source]))["projections"]
        for arguments in ({}, {"one_pass": False})
    )
    torch.testing.assert_close(together[:3], together[6:])
    assert not torch.allclose(apart[:3], apart[6:], atol=0.01)


def test_a_dilated_level_sees_as_far_as_a_halved_one_on_a_finer_map():
    def reach(dilated):
        unet, images = (
            UNet(out_channels=2, channels=(4, 4, 4, 4), norm="batch", dilated=dilated).eval(),
            torch.ones(1, 1, 96, 96),
        )
        for kernel in (weight for weight in unet.parameters() if weight.ndim == 4):
            nn.init.constant_(kernel, 0.1)
        bottleneck = unet.encode(images.requires_grad_())[-1]
        bottleneck[0, 0, bottleneck.shape[2] // 2, bottleneck.shape[3] // 2].backward()
        return bottleneck.shape[2], images.grad[0, 0].any(0).sum().item()

    assert [reach(dilated) for dilated in (0, 1, 2)] == [(12, 45), (24, 45), (48, 45)]


def test_the_first_level_cannot_be_dilated():
    with pytest.raises(UserError, match="allow 0 to 1"):
        UNet(out_channels=2, channels=(4, 8), dilated=2)


def test_a_head_with_batch_norm_tells_apart_maps_that_share_nearly_everything():
    torch.manual_seed(0)
    features = torch.randn(1, 8, 6, 8) + 0.05 * torch.randn(16, 8, 6, 8)

    def mean_cosine(norm):
        directions = nn.functional.normalize(ChannelHead(channels=8, size=(6, 8), norm=norm)(features))
        return (directions @ directions.T).mean()

    assert mean_cosine("group") > 0.99
    assert mean_cosine("batch") < 0.05
