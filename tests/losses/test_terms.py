import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from monai_ext.classes import IGNORE
from monai_ext.losses import LogDiceLoss, Results, SegmentationTerm
from monai_ext.losses.terms import merge_ungraded


@given(st.integers(0, 99), st.integers(2, 4), st.integers(0, 3))
def test_the_background_gathers_the_probability_of_all_that_is_not_graded(seed, classes, further):
    generator = torch.Generator().manual_seed(seed)
    logits = torch.randn(3, classes + further, 2, 4, generator=generator)
    labels = torch.randint(classes, (3, 1, 2, 4), generator=generator, dtype=torch.uint8)
    labels[..., 0] = IGNORE
    graded = torch.rand(3, classes, generator=generator) < 0.6
    graded[:, 0] = False
    merged, kept = merge_ungraded(logits, labels, graded)

    expected, expected_labels = torch.zeros(3, classes, 2, 4), labels.clone()
    for image in range(3):
        for output, probability in enumerate(logits[image].softmax(0)):
            goal = output if output < classes and graded[image, output] else 0
            expected[image, goal] += probability
            expected_labels[image][labels[image] == output] = goal
    torch.testing.assert_close(merged.softmax(1), expected)
    assert torch.equal(kept, expected_labels)


@pytest.mark.parametrize(("graded", "punished"), [([False, True, False], False), ([False, True, True], True)])
def test_a_lesion_in_the_background_costs_only_where_its_class_is_graded(graded, punished):
    logits = torch.zeros(1, 4, 8, 8)
    logits[:, 2] = 30
    labels = {"image": torch.zeros(1, 1, 8, 8, dtype=torch.uint8)}
    results = Results(labels=labels, logits={"image": logits}, graded={"image": torch.tensor([graded])})
    cost = SegmentationTerm(view="image", loss=LogDiceLoss(cross_entropy=1))(results).item()
    assert cost > 10 if punished else cost == pytest.approx(0, abs=1e-6)


def test_an_output_that_the_labels_do_not_know_takes_no_part():
    logits = torch.randn(2, 4, 3, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    labels = torch.arange(18).view(2, 1, 3, 3) % 3
    term = SegmentationTerm(view="simulated", loss=LogDiceLoss(cross_entropy=1), outputs=[0, 3, 2])
    cost = term(Results(labels={"simulated": labels}, logits={"simulated": logits}))
    cost.backward()
    assert cost == term.loss(logits[:, [0, 3, 2]], labels)
    assert not logits.grad[:, 1].any()
