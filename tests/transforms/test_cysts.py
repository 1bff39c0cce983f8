import pytest
import torch

from monai_ext.classes import IGNORE, Classes
from monai_ext.transforms.cysts import RandCystsd, cyst_class
from monai_ext.transforms.view import FLOOR


@pytest.fixture
def batch():
    """Retinas in rows 20 to 70, the last six bright. Half have a cyst; all, another lesion and ungraded columns."""
    image, label = torch.full((16, 1, 96, 64), FLOOR), torch.zeros(16, 1, 96, 64, dtype=torch.uint8)
    image[:, :, 20:64], image[:, :, 64:70] = 0.4, 0.8
    image[:8, :, 32:44, 20:40], label[:8, :, 32:44, 20:40] = 0.2, 2
    label[:, :, 40:50, 44:52], label[..., :8] = 1, IGNORE
    return {"image": image, "label": label}


def vary(data, labels=None, **arguments):
    return RandCystsd(labels or {"image": "label"}, axial_mm=0.008, **{"index": 2, **arguments}).set_random_state(0)(
        data
    )


def test_pasted_cysts_are_dark_lie_in_the_retina_and_replace_only_background(batch):
    result = vary(batch, contrast_prob=0, paste_prob=1)
    pasted = result["label"] != batch["label"]
    rows = pasted.nonzero()[:, 2]
    assert pasted.sum() > 200
    assert 20 + 3 <= rows.min() <= rows.max() < 70 - 12
    assert (batch["label"][pasted] == 0).all()
    assert (result["label"][pasted] == 2).all()
    assert result["image"][pasted].mean() < 0.28


def test_the_contrast_of_a_cyst_changes_and_its_label_does_not(batch):
    result = vary(batch, contrast=(0.5, 0.5), contrast_prob=1, paste_prob=0)
    assert torch.equal(result["label"], batch["label"])
    assert result["image"][0, 0, 38, 30].item() == pytest.approx(FLOOR + 0.5 * (0.2 - FLOOR))
    assert torch.equal(result["image"][8:], batch["image"][8:])


def test_the_target_gets_the_sources_outlines_once_it_has_labels(batch):
    keys, target = {"image": "label", "target": "target_label"}, batch["image"][8:]
    assert torch.equal(vary(batch | {"target": target}, keys, paste_prob=1)["target"], target)
    taught = batch | {"target": target, "target_label": torch.zeros_like(batch["label"][8:])}
    assert vary(taught, keys, paste_prob=1)["target_label"].max() == 2


def test_without_a_cyst_class_nothing_changes(batch):
    assert all(torch.equal(value, batch[key]) for key, value in vary(batch, index=None).items())


@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("IRF", 2),
        ("irc", 2),
        ("Cystoid spaces", 2),
        ("intra-retinal fluid", 2),
        ("IRF_1", 2),
        ("subretinal cyst", None),
        ("SRF", None),
        ("fluid", None),
    ],
)
def test_the_cyst_class_is_known_by_its_name(name, index):
    assert cyst_class(Classes(["background", "PED", name], [0, 1, 2])) == index
