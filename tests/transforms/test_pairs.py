import numpy as np
import pytest
import torch
from monai.data import MetaTensor

from monai_ext.transforms import RandAugmentPaird, RandCombinedPaird, RandSlicePaird


def numbered(count=201):
    """A volume whose B-scans hold their own index."""
    return torch.arange(count).float().expand(1, 2, 2, count)


def partners(data, draws=2000, **arguments):
    pair = RandSlicePaird(**arguments).set_random_state(0)
    return np.array([pair(data)["image_pair"].flatten()[0].item() for _ in range(draws)])


@pytest.mark.parametrize("gap_mm", [0.025, 0.05, 0.125])
def test_p_slice_spreads_by_sigma_in_mm(gap_mm):
    drawn = partners({"image": numbered(), "bscan": 100, "bscan_spacing": gap_mm})
    assert drawn.mean() == pytest.approx(100, abs=0.02 / gap_mm)
    assert drawn.std() * gap_mm == pytest.approx(0.25, rel=0.06)


def test_p_slice_reads_the_gap_of_a_meta_tensor():
    volume = MetaTensor(numbered(), affine=torch.diag(torch.tensor([0.01, 0.004, 0.05, 1])))
    assert partners({"image": volume, "bscan": 100}, draws=300).std() == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize(("count", "gap_mm", "reached"), [(3, 0.01, {0, 1, 2}), (1, 0.01, {0}), (9, None, {0})])
def test_p_slice_stays_among_true_neighbours(count, gap_mm, reached):
    assert set(partners({"image": numbered(count), "bscan": 0, "bscan_spacing": gap_mm})) == reached


def test_the_label_is_the_anchors_and_the_partner_has_none():
    pair = RandSlicePaird().set_random_state(1)({"image": numbered(), "label": numbered(), "bscan_spacing": 0.01})
    assert torch.equal(pair["label"], pair["image"])
    assert not torch.equal(pair["image_pair"], pair["image"])
    assert pair.keys() == {"image", "image_pair", "label", "bscan_spacing"}


def test_p_augm_draws_twice_and_follows_its_seed():
    data = {"image": torch.rand(1, 16, 16)}
    first, again, other = (RandAugmentPaird().set_random_state(seed)(data) for seed in (0, 0, 1))
    assert not torch.equal(first["image"], first["image_pair"])
    assert torch.equal(first["image_pair"], again["image_pair"])
    assert not torch.equal(first["image_pair"], other["image_pair"])


def test_p_comb_augments_two_bscans_and_moves_the_label_with_the_first():
    label = torch.zeros(1, 64, 64, 9, dtype=torch.uint8)
    label[:, 24:40, 20:36, 4] = 1
    data = {"image": label * 0.9, "label": label, "bscan": 4, "bscan_spacing": 0.01}
    pair = RandCombinedPaird().set_random_state(0)(data)
    bright, marked = pair["image"] > pair["image"].max() / 2, pair["label"] == 1
    assert not torch.equal(pair["label"], label[..., 4])
    assert (bright & marked).sum() / (bright | marked).sum() > 0.85
    assert pair["image_pair"].max() < 0.25


@pytest.mark.parametrize(("anchor", "gap_mm"), [(0, 0.25), (2, 0.25), (3, 0.1), (1, 0.9)])
def test_distinct_slices_follow_the_rounded_normal_without_the_anchor(anchor, gap_mm):
    drawn = partners({"image": numbered(5), "bscan": anchor, "bscan_spacing": gap_mm}, distinct=True).astype(int)
    rounded = np.random.default_rng(0).normal(anchor, 0.25 / gap_mm, 200_000).round().astype(int)
    kept = rounded[(rounded != anchor) & (rounded >= 0) & (rounded < 5)]
    assert anchor not in drawn
    shares = [np.bincount(indices, minlength=5) / len(indices) for indices in (drawn, kept)]
    assert shares[0] == pytest.approx(shares[1], abs=0.03)


@pytest.mark.parametrize(("count", "gap_mm"), [(1, 0.1), (9, None), (9, 3.0)])
def test_a_bscan_without_a_neighbour_pairs_with_itself_even_so(count, gap_mm):
    assert set(partners({"image": numbered(count), "bscan": 0, "bscan_spacing": gap_mm}, 200, distinct=True)) == {0}
