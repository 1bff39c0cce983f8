import torch

from monai_ext.losses import JointLoss, Results

ONE = torch.ones(1, 1)


def joint(parts, results, **weights):
    """Each term is the difference of its two inputs."""
    loss = JointLoss(supervised=torch.sub, contrastive=torch.sub, **weights)
    return loss(results, loss.needs(parts))


def worth(segmented, contrasted):
    """Results in which the term of each view has this value."""
    return Results(
        logits={view: ONE + value for view, value in segmented.items()},
        labels=dict.fromkeys(segmented, ONE),
        projections={view: ONE + value for view, value in contrasted.items()}
        | {f"{view}_pair": ONE for view in contrasted},
    )


def test_the_papers_sum():
    terms = joint(["image", "target"], worth({"image": 3}, {"image": 5, "target": 9}))
    losses = {name: value for name, value in terms.items() if "accuracy" not in name}
    assert losses == {"loss": (5 + 9) / 2 + 20 * 3, "supervised": 3, "contrastive_source": 5, "contrastive_target": 9}


def test_without_a_target_the_source_has_the_whole_contrastive_weight():
    assert joint(["image"], worth({"image": 3}, {"image": 5}), supervised_weight=2)["loss"] == 5 + 2 * 3


def test_the_teacher_is_weighed_against_the_supervised_term():
    results = worth({"image": 3, "target": 4}, {"image": 0, "target": 0})
    assert joint(["image", "target"], results, teacher_weight=0.5)["loss"] == 20 * (3 + 0.5 * 4)
