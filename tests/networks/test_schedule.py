import pytest
import torch
from monai.optimizers import WarmupCosineSchedule

from monai_ext.networks.schedule import CosinePhases


def rates(kind, steps, **arguments):
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1.0)
    schedule, seen = kind(optimizer, warmup_steps=3, warmup_multiplier=0.1, t_total=steps, **arguments), []
    for _ in range(steps):
        seen.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        schedule.step()
    return seen


@pytest.mark.parametrize(("share", "phases"), [(0, [40]), (0.25, [10, 30]), (0.5, [20, 20])])
def test_each_phase_has_a_whole_schedule_of_monais(share, phases):
    wanted = [rate for steps in phases for rate in rates(WarmupCosineSchedule, steps)]
    assert rates(CosinePhases, 40, pretrain_share=share) == wanted
