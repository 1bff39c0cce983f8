import numpy as np
import pytest

from monai_ext.classes import IGNORE
from monai_ext.networks.scouted import Sight
from monai_ext.simulation import exports
from monai_ext.simulation.section import CHOROID, VITREOUS
from monai_ext.transforms.thumbnail import THUMBNAIL


@pytest.fixture(scope="module")
def slab():
    """A retina that is a plain bright band, so that the picture tells where its label must be."""
    label = np.zeros((240, 200), np.uint8)
    label[:90], label[130:] = VITREOUS, CHOROID
    return exports.Recording.of(np.where(label == 0, 0.7, 0.1).astype(np.float32), label)


def test_a_batch_depends_on_its_generator_alone_and_shows_every_sight():
    used = exports.SimulatedExports(eyes=3)
    used.draw(4, np.random.default_rng(1))
    (images, labels), again = (
        source.draw(40, np.random.default_rng(0)) for source in (used, exports.SimulatedExports(eyes=3))
    )
    np.testing.assert_array_equal((images, labels), again)
    assert (images.shape, images.dtype, labels.dtype) == ((40, 1, *THUMBNAIL), np.uint8, np.uint8)
    assert set(np.unique(labels)) - {IGNORE} == set(Sight)


def test_the_label_lies_on_the_retina_and_is_clipped_only_at_an_edge(slab):
    clipped = 0
    for seed in range(40):
        picture, sights = exports.place(np.random.default_rng(seed), slab)
        if (sights != Sight.EMPTY).any():
            assert np.median(picture[sights != Sight.EMPTY]) > np.quantile(picture, 0.05) or sights.all(0).any()
        if ((picture > 0) & (picture < 1)).all():
            columns = (sights == Sight.CLIPPED).any(0)
            assert (sights[[0, -1]][:, columns] == Sight.CLIPPED).any(0).all()
            clipped += columns.sum()
    assert clipped


@pytest.mark.parametrize("step", [exports.add_fundus, exports.add_margins])
def test_what_is_added_around_a_bscan_is_not_labelled_as_one(step):
    rng = np.random.default_rng(0)
    picture = rng.random(exports.CANVAS, np.float32)
    for _ in range(5):
        larger, sights = step(rng, picture, np.full(picture.shape, Sight.RETINA, np.uint8))
        np.testing.assert_array_equal(larger[sights == Sight.RETINA], picture.ravel())
