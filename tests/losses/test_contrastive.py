import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from monai_ext.errors import UserError
from monai_ext.losses import ContrastiveTerm, NTXentLoss, Results, SimSiamLoss
from monai_ext.losses.contrastive import pair_accuracy


def cosine(u, v):
    return float(u @ v / (u.norm() * v.norm()))


def slow_nt_xent(first, second, tau):
    views, terms = [*first, *second], []
    for i, view in enumerate(views):
        scores = [math.exp(cosine(view, other) / tau) for other in views]
        terms.append(-math.log(scores[(i + len(first)) % len(views)] / (sum(scores) - scores[i])))
    return sum(terms) / len(terms)


@given(st.integers(2, 6), st.floats(0.2, 2), st.integers(0, 99))
def test_nt_xent_matches_the_formula(count, tau, seed):
    first, second = torch.randn(2, count, 5, generator=torch.Generator().manual_seed(seed))
    loss = NTXentLoss(temperature=tau)(first, second)
    assert loss.item() == pytest.approx(slow_nt_xent(first, second, tau), abs=1e-4)


def test_nt_xent_of_orthogonal_perfect_pairs():
    # The positive scores e^2, and each of the six negatives e^0.
    assert NTXentLoss()(torch.eye(4), 3 * torch.eye(4)).item() == pytest.approx(math.log(1 + 6 / math.e**2))


def test_nt_xent_of_a_collapsed_embedding_is_chance():
    assert NTXentLoss()(torch.ones(4, 3), torch.ones(4, 3)).item() == pytest.approx(math.log(7))


def test_simsiam_compares_each_prediction_with_the_other_view():
    z1, z2, q1, q2 = torch.randn(4, 3, 5, generator=torch.Generator().manual_seed(0))
    expected = -sum(cosine(q1[i], z2[i]) + cosine(q2[i], z1[i]) for i in range(3)) / 6
    assert SimSiamLoss()(z1, z2, q1, q2).item() == pytest.approx(expected, abs=1e-6)


def test_simsiam_stops_the_gradient_of_the_projections():
    z1, z2, q1, q2 = (torch.randn(3, 5, requires_grad=True) for _ in range(4))
    SimSiamLoss()(z1, z2, q1, q2).backward()
    assert (z1.grad, z2.grad) == (None, None)
    assert q1.grad.abs().sum() > 0
    assert q2.grad.abs().sum() > 0


def test_nt_xent_without_negatives_is_refused():
    with pytest.raises(UserError, match="two B-scans"):
        NTXentLoss()(torch.ones(1, 3), torch.ones(1, 3))


def test_a_queue_adds_the_latest_views_of_earlier_calls_as_negatives():
    loss, axes = NTXentLoss(queue=6, features=8), torch.eye(8)
    # A positive scores e^2, and so does a queued copy of the view; anything orthogonal scores 1.
    assert loss(axes[:2], axes[:2]).item() == pytest.approx(math.log(1 + 2 / math.e**2))
    assert loss(axes[2:4], axes[2:4]).item() == pytest.approx(math.log(1 + 6 / math.e**2))
    # Of the first call, one copy of each view is left.
    assert loss(axes[:2], axes[:2]).item() == pytest.approx(math.log(2 + 7 / math.e**2))


def test_each_domain_has_a_queue_of_its_own_in_the_checkpoint():
    term, axes = ContrastiveTerm(loss=NTXentLoss(queue=4, features=4)), torch.eye(4)
    views = {"image": axes[:2], "image_pair": axes[:2], "target": axes[2:], "target_pair": axes[2:]}
    term(Results(projections=views))
    continued = ContrastiveTerm(loss=NTXentLoss(queue=4, features=4))
    continued.load_state_dict(term.state_dict())
    values = {domain: value.item() for domain, value in continued(Results(projections=views)).items()}
    assert values == pytest.approx(dict.fromkeys(["source", "target"], math.log(3 + 4 / math.e**2)))


@given(st.integers(2, 6), st.integers(0, 99))
def test_pair_accuracy_counts_the_views_that_are_nearest_to_their_partner(count, seed):
    first, noise = torch.randn(2, count, 3, generator=torch.Generator().manual_seed(seed))
    views = [*first, *(first + noise)]
    nearest = [max(set(range(2 * count)) - {i}, key=lambda k: cosine(view, views[k])) for i, view in enumerate(views)]
    hits = sum(abs(i - k) == count for i, k in enumerate(nearest))
    assert pair_accuracy(first, first + noise).item() == pytest.approx(hits / (2 * count))
