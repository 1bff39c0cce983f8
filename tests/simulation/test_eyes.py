import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from monai_ext.errors import UserError
from monai_ext.simulation import OUTPUTS, SimulatedBands, random_eye, scan_eye
from monai_ext.simulation.diseases import DISEASES
from monai_ext.simulation.draws import Draw, Mound
from monai_ext.simulation.eye import Eye
from monai_ext.simulation.retina import Retina
from monai_ext.simulation.section import CHOROID, IRF, PED, SHRM, SRF, VITREOUS, Layer, Section, Stack
from monai_ext.simulation.subretinal import HyperreflectiveMaterial
from monai_ext.transforms import RetinaView

SEEDS = st.integers(0, 2**32)
STEP = (0.012, 0.04)


def through_focus(eye):
    return eye.section(middle=eye.focus, shape=(200, 128), step=STEP)


@given(st.lists(st.floats(0, 0.2), min_size=3, max_size=3), st.floats(0.1, 1.2))
def test_layers_are_painted_by_the_share_of_each_pixel_that_they_cover(thickness, bruch):
    lights = [0.3, 0.9, 0.5]
    layers = {str(index): Layer(*layer) for index, layer in enumerate(zip(thickness, lights, strict=True))}
    z = (np.arange(20)[:, None] + 0.5) * 0.05
    section = Section(Stack(np.zeros(1), 0.0, layers, np.array([bruch])), z, (0.05, 0.05), Draw(0))
    fine = (np.arange(20_000) + 0.5) / 20_000
    surfaces = bruch - np.array([sum(thickness[index:]) for index in range(4)])
    expected = np.array([0, *lights, 0])[np.searchsorted(surfaces, fine)].reshape(20, -1).mean(1)
    assert section.image[:, 0] == pytest.approx(expected, abs=0.002)


@given(SEEDS, st.sampled_from(sorted(DISEASES.keys() - {"hole"})))  # whose rim overhangs its floor
def test_every_column_is_in_anatomical_order(seed, disease):
    section = through_focus(random_eye(seed, disease))
    assert np.isfinite(section.image).all()
    assert (section.ilm <= section.bruch).all()
    assert (section.label[section.z < section.ilm - STEP[0]] == VITREOUS).all()
    assert (section.label[section.z > section.bruch + STEP[0]] == CHOROID).all()
    rows = np.broadcast_to(section.z, section.label.shape)
    for upper, lower in [(IRF, SRF), (SRF, SHRM), (SRF, PED), (IRF, PED)]:
        lowest = np.where(section.label == upper, rows, -np.inf).max(0)
        assert (lowest < np.where(section.label == lower, rows, np.inf).min(0)).all()


@given(SEEDS)
def test_a_healthy_eye_has_no_lesion(seed):
    assert not np.isin(through_focus(random_eye(seed, "healthy")).label, (IRF, SRF, PED, SHRM)).any()


def test_a_lesion_has_the_volume_of_its_paraboloid():
    draw = Draw(0)
    lesion = HyperreflectiveMaterial(draw, [Mound((0.3, -0.2), radius=1.5, height=0.2)], scar=False)
    lesion.coarse = lesion.fine = lambda x, y: 0
    scan = scan_eye(Eye(Retina(draw, (0, 0), 1), [lesion], (0, 0), seed=0), shape=(96, 128, 24))
    assert (scan.label == SHRM).sum() * np.prod(scan.volume.spacing) == pytest.approx(np.pi * 1.5**2 * 0.1, rel=0.03)


def test_the_stated_fovea_is_the_bottom_of_the_pit():
    eye = Eye(Retina(Draw(1), (0.6, -0.9), 1), [], (0, 0), seed=0)
    scan = scan_eye(eye, shape=(58, 32, 29), middle=(0.2, 0.1))
    thickness = (scan.bruch - scan.ilm)[20:45, 4:16]
    assert np.add(np.unravel_index(thickness.argmin(), thickness.shape), (20, 4)) == pytest.approx(scan.fovea, abs=1)


def test_treatment_shrinks_the_fluid_and_leaves_the_rest():
    eye = random_eye(2, "all lesions")
    before, half, dry = (np.bincount(through_focus(eye.treated(s)).label.ravel(), minlength=7) for s in (1, 0.5, 0))
    assert (before[[IRF, SRF]] > 1.3 * half[[IRF, SRF]]).all()
    assert half[[IRF, SRF]].all()
    assert not dry[[IRF, SRF]].any()
    assert dry[PED] == pytest.approx(before[PED], rel=0.15)


def test_an_unknown_disease_is_refused_with_the_known_ones():
    with pytest.raises(UserError, match="healthy, oedema"):
        random_eye(0, "glaucoma")


def test_training_views_depend_on_the_generator_alone_and_hold_every_output():
    def bands():
        return SimulatedBands(eyes=60, size=(64, 96), view=RetinaView(pixel_mm=(0.016, 0.04), height=64))

    used = bands()
    used.draw(8, np.random.default_rng(1))
    (images, labels), again = used.draw(48, np.random.default_rng(0)), bands().draw(48, np.random.default_rng(0))
    assert images.shape == labels.shape == (48, 1, 64, 96)
    assert torch.equal(images, again[0])
    assert torch.equal(labels, again[1])
    assert labels.unique().tolist() == list(range(len(OUTPUTS)))
    grey = [images[labels == index].float().mean() for index in (VITREOUS, IRF, 0, SHRM)]
    assert grey == sorted(grey)
