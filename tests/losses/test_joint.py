import torch

from monai_ext.losses import JointLoss


def joint(**weights):
    """Each term is the difference of its two inputs."""
    return JointLoss(supervised=torch.sub, contrastive=torch.sub, **weights)


def worth(value):
    return torch.tensor(value + 1.0), torch.tensor(1.0)


def test_the_papers_sum():
    terms = joint()(source=worth(3), pairs={"source": worth(5), "target": worth(9)})
    assert terms == {"loss": (5 + 9) / 2 + 20 * 3, "supervised": 3, "contrastive_source": 5, "contrastive_target": 9}


def test_without_a_target_the_source_has_the_whole_contrastive_weight():
    assert joint(supervised_weight=2)(source=worth(3), pairs={"source": worth(5)})["loss"] == 5 + 2 * 3


def test_the_teacher_is_weighed_against_the_supervised_term():
    assert joint(teacher_weight=0.5)(source=worth(3), target=worth(4))["loss"] == 20 * (3 + 0.5 * 4)
