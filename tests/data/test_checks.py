import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from monai_ext.classes import IGNORE, Classes
from monai_ext.data.checks import ScanSummary, cautions, cross_check, summarise
from monai_ext.data.datalist import DataList, Entry
from monai_ext.volume import FileGrid, Spacing, Volume
from tests.data.scans import SPACING, block, speckle

CLASSES = Classes(["background", "IRF", "SRF"], [0, 1, 2])
A, B, C = (Entry(Path(f"/{name}.nii"), Path(f"/{name}_mask.nii"), subject=name) for name in "abc")
DATALIST = DataList(Path("list.json"), CLASSES, training=(A,), validation=(B,), test=(C,))


def summary(voxels, label=None, **fields):
    return summarise(Volume(voxels, Spacing(*SPACING), Path("a.nii"), FileGrid(np.eye(4)), **fields), label, CLASSES)


def summaries(*masks, names="abc"):
    return {
        entry.image: summary(speckle(name), mask) for entry, name, mask in zip((A, B, C), names, masks, strict=False)
    }


def test_only_graded_voxels_are_counted():
    label = block(2)
    label[:, :, 0] = label[20:] = IGNORE
    result = summary(speckle("a"), label)
    assert result.graded_bscans == (1, 2, 3)
    assert result.voxels == (20 * 32 * 3 - 40, 0, 40)
    assert result.nanolitres[1:] == pytest.approx((0, 0.4))


def test_volumes_follow_the_true_gaps_and_need_a_raster():
    uneven = summary(speckle("a"), block(), positions=np.array([0, 0.1, 0.4, 0.5]))
    assert uneven.nanolitres[1] == pytest.approx(20 * 0.02 * 0.005 * (0.2 + 0.2) * 1000)
    assert summary(speckle("a"), block(), pattern="radial").nanolitres == ()


@pytest.mark.parametrize("label", [None, block()])
def test_a_summary_survives_json(label):
    result = summary(speckle("a"), label)
    assert ScanSummary(**json.loads(json.dumps(asdict(result)))) == result


def test_the_digest_depends_on_the_values_alone():
    voxels = speckle("a")
    changed = voxels.copy()
    changed[-1, -1, -1] ^= 1
    assert summary(np.asfortranarray(voxels, np.float64)).digest == summary(voxels).digest != summary(changed).digest


def test_a_copy_in_a_held_out_section_is_a_problem():
    found = summaries(block(), block(), block(), names="aba")
    assert cross_check(DATALIST, found) == ["/a.nii (training) and /c.nii (test) hold the same scan. Keep one of them."]
    assert cross_check(replace(DATALIST, test=(), unlabeled=(C,)), found) == []


def test_training_and_validation_need_foreground():
    training, validation = cross_check(DATALIST, summaries(block(IGNORE), block(0), block(0)))
    assert "training masks hold no graded foreground" in training
    assert "validation masks hold no graded foreground" in validation


def test_a_missing_summary_raises_no_alarm():
    assert cross_check(replace(DATALIST, training=(A, C), test=()), summaries(block(0))) == []


def test_cautions_name_what_is_seldom_meant():
    datalist = replace(DATALIST, training=(A, B), validation=(), test=(replace(C, label=None),))
    absent, unscored, ungraded, copy = cautions(datalist, summaries(block(), block() | IGNORE, None, names="aac"))
    assert "class 'SRF'" in absent
    assert "1 of 1 test scans have no label" in unscored
    assert "b_mask.nii: nothing in it is graded" in ungraded
    assert "/a.nii and /b.nii hold the same scan" in copy
