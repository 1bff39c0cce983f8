from statistics import fmean

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from monai_ext.classes import IGNORE
from monai_ext.losses import ClassContrastTerm, Results


def slow_cost(features, labels, means):
    """The mean over the classes that have a mean, of the mean cost of their positions."""
    costs = {}
    for feature, label in zip(features, labels, strict=True):
        if label in means:
            scores = {k: (torch.cosine_similarity(feature, mean, 0) / 0.1).exp() for k, mean in means.items()}
            costs.setdefault(label, []).append(-(scores[label] / sum(scores.values())).log().item())
    return fmean(map(fmean, costs.values()))


@given(st.integers(0, 99))
def test_it_matches_the_formula_with_ungraded_pixels_and_a_class_that_only_the_target_has(seed):
    generator, outputs = torch.Generator().manual_seed(seed), [0, 3, 1]
    features = dict(zip(("simulated", "target"), torch.randn(2, 2, 5, 3, 4, generator=generator), strict=True))
    coarse = {
        "simulated": torch.tensor([0, 1, 2, IGNORE])[torch.randint(4, (2, 1, 3, 4), generator=generator)],
        "target": torch.randint(4, (2, 1, 3, 4), generator=generator),
    }
    labels = {view: small.byte().repeat_interleave(2, 2).repeat_interleave(2, 3) for view, small in coarse.items()}
    results = Results(labels=labels, features=features, logits=dict.fromkeys(features, torch.zeros(2, 4, 6, 8)))
    found = ClassContrastTerm(view="simulated", outputs=outputs)(results)

    source, target = (features[view].movedim(1, -1).reshape(-1, 5) for view in features)
    classes = [outputs[label] if label != IGNORE else None for label in coarse["simulated"].flatten().tolist()]
    directions = functional.normalize(source, dim=1)
    means = {k: directions[[label == k for label in classes]].mean(0) for k in outputs if k in classes}
    assert found["source"].item() == pytest.approx(slow_cost(source, classes, means), rel=1e-4)
    assert found["target"].item() == pytest.approx(
        slow_cost(target, coarse["target"].flatten().tolist(), means), rel=1e-4
    )


def test_a_batch_without_a_graded_pixel_costs_nothing_and_has_finite_gradients():
    features = torch.randn(2, 1, 5, 3, 4, requires_grad=True)
    labels = {"image": torch.full((1, 1, 3, 4), IGNORE), "target": torch.zeros(1, 1, 3, 4)}
    logits = dict.fromkeys(labels, torch.zeros(1, 2, 3, 4))
    values = ClassContrastTerm(view="image")(
        Results(labels, features=dict(zip(labels, features, strict=True)), logits=logits)
    )
    sum(values.values()).backward()
    assert (values["source"], values["target"], features.grad.abs().sum()) == (0, 0, 0)
